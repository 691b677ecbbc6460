//! The commands in a page of the manual.

/// Its blocks of shell commands that use Docker, or those that do not.
pub fn commands(page: &str, with_docker: bool) -> String {
    let blocks = page
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    let commands: String = blocks
        .filter(|block| block.contains("docker ") == with_docker)
        .collect();
    assert!(!commands.is_empty(), "the page has no such commands");
    commands
}
