//! JavaScript regular expressions, without flags, in the syntax of the `regex` crate.

use std::sync::LazyLock;

use regex::Regex;

type Refusal = String;

enum Piece {
    Char(char),
    /// A class, which can stand inside another too.
    Class(&'static str),
}

pub fn translate(pattern: &str) -> Result<String, Refusal> {
    static QUANTIFIER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\{[0-9]+(,[0-9]*)?\}").unwrap());
    static GROUP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\(\?(:|<[\w$]+>)").unwrap());
    let (mut out, mut rest, mut has_dot) = (String::new(), pattern, false);
    while !rest.is_empty() {
        if let Some(quantifier) = QUANTIFIER.find(rest) {
            out += quantifier.as_str();
            rest = &rest[quantifier.end()..];
        } else if let Some(group) = GROUP.find(rest) {
            out += "(?:";
            rest = &rest[group.end()..];
        } else if ["(?=", "(?!", "(?<=", "(?<!"]
            .iter()
            .any(|start| rest.starts_with(start))
        {
            return Err("it looks ahead or behind".into());
        } else if rest.starts_with("(?") {
            return Err("JavaScript has no such group, so the test could never pass".into());
        } else if eat(&mut rest, r"\b") {
            out += r"(?-u:\b)";
        } else if eat(&mut rest, r"\B") {
            out += r"(?-u:\B)";
        } else if eat(&mut rest, "[") {
            out += &class(&mut rest)?;
        } else if rest.starts_with(['^', '$', '.', '*', '+', '?', '(', ')', '|']) {
            has_dot |= rest.starts_with('.');
            out += &rest[..1];
            rest = &rest[1..];
        } else {
            out += &written(&piece(&mut rest)?, false);
        }
    }
    // In JavaScript a dot matches no carriage return either.
    let out = if has_dot { format!("(?R){out}") } else { out };
    match Regex::new(&out) {
        Ok(_) => Ok(out),
        Err(error) => Err(error
            .to_string()
            .lines()
            .last()
            .unwrap_or_default()
            .trim_start_matches("error: ")
            .into()),
    }
}

fn eat(rest: &mut &str, start: &str) -> bool {
    rest.strip_prefix(start)
        .map(|after| *rest = after)
        .is_some()
}

fn next(rest: &mut &str) -> Result<char, Refusal> {
    let first = rest
        .chars()
        .next()
        .ok_or("it ends inside brackets or after a backslash")?;
    *rest = &rest[first.len_utf8()..];
    Ok(first)
}

fn piece(rest: &mut &str) -> Result<Piece, Refusal> {
    if !eat(rest, "\\") {
        return next(rest).map(Piece::Char);
    }
    Ok(match next(rest)? {
        'd' => Piece::Class("[0-9]"),
        'D' => Piece::Class("[^0-9]"),
        'w' => Piece::Class("[[:word:]]"),
        'W' => Piece::Class("[^[:word:]]"),
        's' => Piece::Class(r"\s"),
        'S' => Piece::Class(r"\S"),
        'n' => Piece::Char('\n'),
        'r' => Piece::Char('\r'),
        't' => Piece::Char('\t'),
        'f' => Piece::Char('\x0c'),
        'v' => Piece::Char('\x0b'),
        'b' => Piece::Char('\x08'),
        '0' => Piece::Char(
            digits(rest, 2, 8)
                .or_else(|| digits(rest, 1, 8))
                .unwrap_or('\0'),
        ),
        '1'..='9' => return Err("it refers back to a group".into()),
        'k' if rest.starts_with('<') => return Err("it refers back to a group".into()),
        'c' if rest.starts_with(|c: char| c.is_ascii_alphabetic()) => {
            Piece::Char((next(rest)? as u8 % 32).into())
        }
        'c' => return Err(r"no letter follows \c".into()),
        'x' => Piece::Char(digits(rest, 2, 16).unwrap_or('x')),
        'u' if rest.starts_with(['d', 'D'])
            && rest[1..].starts_with(|c: char| c.is_ascii_hexdigit() && c > '7') =>
        {
            return Err("it names half of a surrogate pair; write the character itself".into());
        }
        'u' => Piece::Char(digits(rest, 4, 16).unwrap_or('u')),
        other => Piece::Char(other),
    })
}

/// Takes the character whose number is the next `count` digits, if there are that many.
fn digits(rest: &mut &str, count: usize, radix: u32) -> Option<char> {
    let number = rest
        .get(..count)?
        .chars()
        .try_fold(0, |sum, digit| Some(sum * radix + digit.to_digit(radix)?))?;
    *rest = &rest[count..];
    char::from_u32(number)
}

fn written(piece: &Piece, in_class: bool) -> String {
    match *piece {
        Piece::Class(class) => class.into(),
        Piece::Char('\n') => r"\n".into(),
        Piece::Char(c) if c.is_ascii_control() => format!(r"\x{:02X}", c as u32),
        Piece::Char(c @ ('#' | '&' | '-' | '~')) if !in_class => c.into(),
        Piece::Char(c) => regex::escape(&c.to_string()),
    }
}

/// What follows a `[`.
fn class(rest: &mut &str) -> Result<String, Refusal> {
    let negated = eat(rest, "^");
    if eat(rest, "]") {
        return Ok(if negated { r"[\s\S]" } else { r"[^\s\S]" }.into());
    }
    let mut out = String::from(if negated { "[^" } else { "[" });
    while !eat(rest, "]") {
        let first = piece(rest)?;
        out += &written(&first, true);
        if !rest.starts_with("-]") && eat(rest, "-") {
            let last = piece(rest)?;
            out += if matches!((&first, &last), (Piece::Char(_), Piece::Char(_))) {
                "-"
            } else {
                r"\-"
            };
            out += &written(&last, true);
        }
    }
    Ok(out + "]")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn matches_what_javascript_matches() {
        for (pattern, matching, other) in [
            (r"^\d+$", "42", "٤٢"),
            (r"^\w+\b", "caf", "é"),
            ("a.b", "a b", "a\rb"),
            ("^b$", "b", "a\nb"),
            ("a[^]b|c[]", "a\nb", "c"),
            (r"{x} a{2} ] b{,3}", "{x} aa ] b{,3}", "{x} aa ] bb"),
            (
                r"\/\a\<\p{L}\u00e9\x41\cJ\033",
                "/a<p{L}éA\n\x1b",
                "/a<xéA\n\x1b",
            ),
            (r"^[[a&&b~~\d-x\b]+$", "[&~5-x\x08", "c"),
            (r"^(?<$n>a|b)+?[^-a-c]$", "abd", "ab-"),
        ] {
            let regex = Regex::new(&translate(pattern).unwrap()).unwrap();
            assert!(
                regex.is_match(matching) && !regex.is_match(other),
                "{pattern} became {regex}"
            );
        }
    }

    #[test]
    fn refuses_what_it_cannot_say() {
        for pattern in [
            "a(?=b)",
            "(?<!a)b",
            r"(a)\1",
            r"(?<n>a)\k<n>",
            "(?i)a",
            "(a",
            "[a",
            "a\\",
            "*",
            r"\ud83d",
        ] {
            assert!(translate(pattern).is_err(), "{pattern}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_escaped_text_matches_itself_alone(text in "[ -~\né]{0,12}") {
            let escape = |c: char| if c.is_ascii_punctuation() { format!("\\{c}") } else { c.into() };
            let pattern = format!("^{}$", text.chars().map(escape).collect::<String>());
            let regex = Regex::new(&translate(&pattern).unwrap()).unwrap();
            prop_assert!(regex.is_match(&text) && !regex.is_match(&(text + "x")));
        }

        #[test]
        fn never_panics(pattern in r"[\\\[\](){}?<>^,0-2ucdxé-]{0,12}") {
            let _ = translate(&pattern);
        }
    }
}
