//! What `grader` needs to know of `bash -c`.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use runner::Request;

use crate::support::tree;

/// Runs `text` as `bash -c` would. Starting bash takes longer than most tests, so it is left out where it would
/// only exec: for plain words, of which the first is a compiled program in `dir`.
pub fn request(text: &str, dir: &Path) -> Request {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " ./_-+=:,@%".contains(c);
    let words: Vec<&str> = text.split_ascii_whitespace().collect();
    match words.first().and_then(|first| first.strip_prefix("./")) {
        Some(program)
            if text.trim().chars().all(is_plain) && is_compiled(dir, Path::new(program)) =>
        {
            let mut request = Request::new(&words);
            // The variables that bash would set.
            request.env = vec![
                format!("PWD={}", dir.display()).into(),
                "SHLVL=0".into(),
                format!("_={}", words[0]).into(),
            ];
            request
        }
        _ => Request::new(["bash", "-c", text]),
    }
}

fn is_compiled(dir: &Path, program: &Path) -> bool {
    let is_executable = || {
        dir.join(program)
            .symlink_metadata()
            .is_ok_and(|file| file.mode() & 0o100 != 0)
    };
    tree::inner_path(program).is_some_and(|inner| tree::is_elf(dir, &inner).unwrap_or(false))
        && is_executable()
}
