//! What `grader` needs to know of `bash -c`.

use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use runner::Request;

use crate::tree;

/// Runs `text` as `bash -c` would. Starting bash takes longer than most tests, so it is left out where it would
/// only exec: for plain words, of which the first is a compiled program in `dir`.
pub fn request(text: &str, dir: &Path) -> Request {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " ./_-+=:,@%".contains(c);
    let words: Vec<&str> = text.split_ascii_whitespace().collect();
    match words.first().and_then(|first| first.strip_prefix("./")) {
        Some(program) if text.trim().chars().all(is_plain) && is_compiled(dir, Path::new(program)) => {
            let mut request = Request::new(&words);
            // The variables that bash would set.
            request.env =
                vec![format!("PWD={}", dir.display()).into(), "SHLVL=0".into(), format!("_={}", words[0]).into()];
            request
        }
        _ => Request::new(["bash", "-c", text]),
    }
}

fn is_compiled(dir: &Path, program: &Path) -> bool {
    let Some(Ok(mut file)) = tree::inner_path(program).map(|inner| tree::open_regular(dir, &inner)) else {
        return false;
    };
    let mut magic = [0; 4];
    file.read_exact(&mut magic).is_ok()
        && magic == *b"\x7fELF"
        && file.metadata().is_ok_and(|it| it.mode() & 0o100 != 0)
}
