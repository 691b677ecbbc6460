//! The GitHub token, which only the API client and git's credential helper may see.

use crate::process::program::Program;

pub const TOKEN_VARIABLE: &str = "GH_PAT";
/// Anything shorter is no real token, and could be part of any text.
const SHORTEST: usize = 8;

/// The one in use first, then the one that it overrides. It has no `Debug` or `Display` on purpose.
pub struct Token(Vec<String>);

impl Token {
    pub fn find(in_file: Option<String>) -> Self {
        let both = std::env::var(TOKEN_VARIABLE)
            .ok()
            .into_iter()
            .chain(in_file);
        Self(
            both.map(|token| token.trim().to_owned())
                .filter(|token| !token.is_empty())
                .collect(),
        )
    }

    pub fn secret(&self) -> Option<&str> {
        self.0.first().map(String::as_str)
    }

    /// For messages that quote a server or git.
    pub fn redact(&self, text: &str) -> String {
        let real = self.0.iter().filter(|token| token.len() >= SHORTEST);
        real.fold(text.into(), |text, token| text.replace(token, "[token]"))
    }

    /// Takes it out of `program`'s environment, under whatever name it is there.
    pub fn withhold(&self, program: Program) -> Program {
        program.without(|name, value| name == TOKEN_VARIABLE || self.redact(value) != value)
    }
}
