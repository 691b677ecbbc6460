//! What the TOML and YAML readers say of a bad value, in words for people who know no Rust.

use std::sync::LazyLock;

use regex::Regex;

/// Patterns and their replacements, in the order in which they apply.
const PLAIN_WORDS: &[(&str, &str)] = &[
    (
        r"^invalid ([uif]\d+|[ui]size|bool(ean)?)\b.*",
        "expected $1",
    ),
    (
        r"(?s)^invalid (?:type|value): (.*), expected (.*)",
        "expected $2, but found $1",
    ),
    (
        r"(?s)^unknown variant (.*), expected (.*)",
        "expected $2, but found $1",
    ),
    (r"^invalid length \d+, (expected struct .*)", "$1"),
    (r"^missing field (.*)", "the key $1 is missing"),
    (r"^unknown field\b", "unknown key"),
    (
        r"^expected sequence start",
        "expected a list: start each item with `- `, or write [a, b]",
    ),
    (
        r"^expected mapping start",
        "expected keys of its own here, as in `{key: value}`, and not a single value",
    ),
    (
        r"^mapping values are not allowed in this context",
        "a colon is out of place: put a value that has one in quotes, and check this line's indentation",
    ),
    (
        r"^expected a nonzero u(\d+|size)\b",
        "expected a whole number of 1 or more",
    ),
    (r"^expected u8\b", "expected a whole number from 0 to 255"),
    (
        r"^expected u16\b",
        "expected a whole number from 0 to 65535",
    ),
    (
        r"^expected u(\d+|size)$",
        "expected a whole number, without quotes",
    ),
    (
        r"^expected u(\d+|size)\b",
        "expected a whole number of 0 or more",
    ),
    (r"^expected i(\d+|size)\b", "expected a whole number"),
    (r"^expected f\d+\b", "expected a number"),
    (r"^expected (a )?bool(ean)?\b", "expected true or false"),
    (r"^expected a sequence\b", "expected a [list]"),
    (
        r"^expected (a map|struct \w+( with \d+ elements?)?)",
        "expected a table of keys",
    ),
    (r"^expected (a|path) string\b", "expected text in quotes"),
    (r"^expected string scalar\b", "expected text"),
    (
        r"^(wanted string or table|wanted exactly 1 element.*|externally tagged enum.*|expected string or (map|table)|expected map with a single key)",
        "expected one of this key's choices, as text",
    ),
    (r", but found string\b", ", but found the text"),
    (
        r", but found (integer|floating point)\b",
        ", but found the number",
    ),
    (r", but found boolean\b", ", but found"),
    (r", but found sequence$", ", but found a list"),
    (r", but found map$", ", but found a table"),
];

pub fn in_plain_words(message: &str) -> String {
    static RULES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let compiled =
            |&(jargon, plain)| (Regex::new(jargon).expect("the patterns are valid"), plain);
        PLAIN_WORDS.iter().map(compiled).collect()
    });
    RULES.iter().fold(message.into(), |said, (jargon, plain)| {
        jargon.replace(&said, *plain).into_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_own_text_is_left_alone() {
        assert_eq!(
            in_plain_words("invalid type: string \"f64 or u8\", expected f64"),
            "expected a number, but found the text \"f64 or u8\""
        );
    }
}
