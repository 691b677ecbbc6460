//! Making an assignment: starting, importing and packaging one.

pub mod import;
pub mod init;
pub mod package;
mod tree;

/// A path or a word as a shell reads it.
pub fn quoted(word: impl AsRef<std::ffi::OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    shlex::Quoter::new()
        .allow_nul(true)
        .quote(&word)
        .expect("only NUL cannot be quoted")
        .into_owned()
}
