//! Reading staff's YAML files.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_saphyr::{MessageFormatter, UserMessageFormatter};

use crate::support::error::{Error, Result};
use crate::support::files::read_staff_text;
use crate::support::jargon::in_plain_words;

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse(path, &read_staff_text(path)?)
}

/// An error names the place but quotes no line, since these files hold tokens and passwords.
pub fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    serde_saphyr::from_str(text).map_err(|error| {
        if text.trim().is_empty() {
            return Error::Invalid(format!("{}: the file is empty", path.display()));
        }
        let error = error.without_snippet();
        let line = error.location().map_or(1, |location| location.line());
        let said = in_plain_words(&UserMessageFormatter.format_message(error));
        let mut message = format!("{}:{line}: {said}", path.display());
        if let serde_saphyr::Error::SerdeUnknownField {
            field, expected, ..
        } = error
            && let Some(key) = likely_key(field, expected)
        {
            message += &format!("; did you mean {key}?");
        }
        if let Some(index) = text.lines().position(|line| line.contains('\u{a0}')) {
            message += &format!(
                "; line {} has a no-break space, which YAML does not count as a space",
                index + 1
            );
        }
        Error::Invalid(message)
    })
}

/// The known key that `written` is probably a misspelling of.
pub fn likely_key<'a>(written: &str, known: &[&'a str]) -> Option<&'a str> {
    let written = written.to_lowercase();
    let scored = known
        .iter()
        .map(|key| (strsim::normalized_damerau_levenshtein(&written, key), *key));
    scored
        .filter(|(likeness, _)| *likeness >= 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, key)| key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Settings {
        #[serde(rename = "token")]
        _token: String,
        #[serde(rename = "timeout")]
        _timeout: u32,
    }

    #[test]
    fn an_error_names_the_line_and_the_fix_but_no_secret() {
        let error = parse::<Settings>(Path::new("c.yml"), "token: hunter2\ntimeuot: 3\n")
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("c.yml:2: ") && error.ends_with("did you mean timeout?"),
            "{error}"
        );
        assert!(!error.contains("hunter2"), "{error}");
    }

    #[test]
    fn a_cause_that_cannot_be_seen_is_named() {
        for (text, cause) in [
            ("token: a\ntimeout:\u{a0}3\n", "line 2 has a no-break space"),
            ("\n", "is empty"),
        ] {
            let error = parse::<Settings>(Path::new("c.yml"), text)
                .unwrap_err()
                .to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
