//! Names and patterns of files.

use std::path::Path;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobMatcher};
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use crate::support::tree::inner_path;

const WILD: [char; 6] = ['*', '?', '[', ']', '{', '}'];
const MOST_ALTERNATIVES: usize = 256;

/// One form for names that differ only in letter case, or in how their accents are stored.
pub fn folded(name: &str) -> String {
    if name.is_ascii() {
        name.to_ascii_lowercase()
    } else {
        name.to_lowercase().nfc().collect()
    }
}

/// `*` stops at `/`, and `**` does not. A folder's plain name stands for everything in it.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub text: String,
    /// The matcher, and the one that ignores letter case. A plain name needs neither.
    globs: Option<(GlobMatcher, GlobMatcher)>,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, String> {
        let inner = inner_path(Path::new(text))
            .ok_or_else(|| format!("`{text}` must be a relative path, without `..`"))?;
        let text = inner.display().to_string();
        // To globset, `**` is special only as a whole component.
        let spelt_out = text.split('/').map(|part| match part.split_once("**") {
            Some((before, after)) if part != "**" => {
                format!("{{{before}*{after},{before}*/**/*{after}}}")
            }
            _ => part.into(),
        });
        let spelt_out = spelt_out.collect::<Vec<_>>().join("/");
        let glob = |any_case| {
            let glob = GlobBuilder::new(&spelt_out)
                .literal_separator(true)
                .case_insensitive(any_case)
                .build();
            glob.map(|glob| glob.compile_matcher())
                .map_err(|cause| format!("`{text}` is no pattern: {}", cause.kind()))
        };
        let globs = if text.contains(WILD) {
            Some((glob(false)?, glob(true)?))
        } else {
            None
        };
        Ok(Self { text, globs })
    }

    /// Whether it is a name, of a file or a folder.
    pub fn is_plain(&self) -> bool {
        self.globs.is_none()
    }

    /// The patterns without braces that it stands for, unless they are too many.
    pub fn alternatives(&self) -> Option<Vec<String>> {
        if self.is_plain() {
            return Some(vec![self.text.clone()]);
        }
        let (mut found, mut waiting) = (Vec::new(), vec![pieces(&self.text)]);
        while let Some(pattern) = waiting.pop() {
            let is = |at: usize, sign| pattern[at] == Piece::Sign(sign);
            // The last brace that opens has none inside it.
            let open = (0..pattern.len()).rfind(|at| is(*at, '{'));
            match open.and_then(|open| Some((open, (open..pattern.len()).find(|at| is(*at, '}'))?)))
            {
                Some((open, close)) => {
                    let choices = pattern[open + 1..close].rsplit(|it| *it == Piece::Sign(','));
                    let spell = |choice| [&pattern[..open], choice, &pattern[close + 1..]].concat();
                    waiting.extend(choices.map(spell));
                }
                None => found.push(pattern.iter().map(Piece::written).collect()),
            }
            if found.len() + waiting.len() > MOST_ALTERNATIVES {
                return None;
            }
        }
        Some(found)
    }

    /// The deepest folder that holds all that can match.
    pub fn folder(&self) -> &str {
        let plain = self.text.split(WILD).next().unwrap_or_default();
        plain.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// How far below that folder a match can be, if there is a limit.
    pub fn depth(&self) -> Option<usize> {
        let rest = self.text[self.folder().len()..].trim_start_matches('/');
        (self.globs.is_some() && !rest.contains("**")).then(|| rest.split('/').count())
    }

    pub fn matches(&self, name: &str) -> bool {
        match &self.globs {
            Some((exact, _)) => exact.is_match(name),
            None => name
                .strip_prefix(&self.text)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
        }
    }

    /// `name` as the pattern spells it, if it matches in any letter case or Unicode form.
    pub fn spelling(&self, name: &str) -> Option<String> {
        let Some((exact, any_case)) = &self.globs else {
            let mut ends = name.match_indices('/').map(|(at, _)| at);
            let end = ends.nth(self.text.matches('/').count());
            let (start, rest) = name.split_at(end.unwrap_or(name.len()));
            return (folded(start) == folded(&self.text)).then(|| format!("{}{rest}", self.text));
        };
        if exact.is_match(name) {
            return Some(name.into());
        }
        let name: &str = &if self.text.is_ascii() {
            name.to_owned()
        } else if unicode_normalization::is_nfc(&self.text) {
            name.nfc().collect()
        } else {
            name.nfd().collect()
        };
        let (start, end) = (
            self.text.split(WILD).next()?,
            self.text.rsplit(WILD).next()?.trim_start_matches('/'),
        );
        let middle = name.get(start.len()..name.len().checked_sub(end.len())?)?;
        any_case
            .is_match(name)
            .then(|| format!("{start}{middle}{end}"))
    }
}

/// One element of a pattern.
#[derive(Clone, PartialEq)]
pub enum Piece<'a> {
    /// A character that stands for itself.
    Letter(char),
    /// A wildcard, a brace or a comma.
    Sign(char),
    /// With its brackets.
    Class(&'a str),
}

impl Piece<'_> {
    /// The character that it stands for outside braces, if it is only one.
    pub fn letter(&self) -> Option<char> {
        match self {
            Self::Letter(letter) | Self::Sign(letter @ ',') => Some(*letter),
            _ => None,
        }
    }

    fn written(&self) -> String {
        match self {
            Self::Letter(letter) if WILD.contains(letter) || *letter == '\\' => {
                format!("\\{letter}")
            }
            Self::Letter(letter) | Self::Sign(letter) => letter.to_string(),
            Self::Class(class) => (*class).into(),
        }
    }
}

/// A pattern as globset reads it.
pub fn pieces(pattern: &str) -> Vec<Piece<'_>> {
    static PIECE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\[[!^]?.[^\]]*\]|\\?.").expect("the pattern is valid"));
    let piece = |text| {
        let mut letters = str::chars(text);
        match (letters.next().unwrap_or_default(), letters.next()) {
            ('[', Some(_)) => Piece::Class(text),
            (sign @ ('*' | '?' | '{' | '}' | ','), None) => Piece::Sign(sign),
            (_, Some(letter)) | (letter, None) => Piece::Letter(letter),
        }
    };
    PIECE
        .find_iter(pattern)
        .map(|it| piece(it.as_str()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_star_stops_at_a_slash() {
        let matches = |pattern: &str| {
            ["a.c", "src/a.c", "src/x/a.c", "srcs/a.c"]
                .map(|name| Pattern::new(pattern).unwrap().matches(name))
        };
        assert_eq!(matches("*.c"), [true, false, false, false]);
        assert_eq!(matches("**/*.c"), [true; 4]);
        assert_eq!(matches("**.c"), [true; 4]);
        assert_eq!(matches("./src/"), [false, true, true, false]);
        assert_eq!(matches("src/**"), [false, true, true, false]);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn alternatives_match_what_the_braces_do(
            text in r"x(a|\?|\\\{|\[\^a\]|\[,\{\]|\{a,b\}|\{b\?,\{a,\\,\}\}){1,3}",
            name in "x[ab,{]{1,3}",
        ) {
            let pattern = Pattern::new(&text).unwrap();
            let alternatives = pattern.alternatives().unwrap();
            let matches = |text: &String| Pattern::new(text).unwrap().matches(&name);
            assert_eq!(alternatives.iter().any(matches), pattern.matches(&name));
            assert!(!alternatives.iter().any(|it| pieces(it).contains(&Piece::Sign('{'))));
        }
    }

    #[test]
    fn only_the_plain_part_is_respelt() {
        let spelling = |pattern, name| Pattern::new(pattern).unwrap().spelling(name);
        assert_eq!(
            spelling("src/*.java", "SRC/Main.JAVA").unwrap(),
            "src/Main.java"
        );
        assert_eq!(spelling("main.c", "Main.C").unwrap(), "main.c");
        assert_eq!(spelling("main.c", "main.cc"), None);
        assert_eq!(spelling("é/a", "E\u{301}/a/b").unwrap(), "é/a/b");
        assert_eq!(spelling("é*.c", "e\u{301}1.c").unwrap(), "é1.c");
        assert_eq!(spelling("e\u{301}*.c", "é1.c").unwrap(), "e\u{301}1.c");
    }
}
