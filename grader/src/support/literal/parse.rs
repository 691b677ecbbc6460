//! Reads a literal in one pass. What a student's process wrote comes here too, so it goes to no parser of all Python.

use std::collections::HashMap;

use super::{MOST_BYTES, MOST_DEPTH, Value};
use crate::support::text;

type Parsed<T = Value> = Result<T, String>;

/// What `ast.literal_eval` takes, and `inf`, `nan` and `frozenset` in their usual spellings.
pub fn parse(source: &str) -> Parsed {
    let value = parse_described(source)?;
    match value.first_other() {
        Some(_) => Err("`<` is out of place".into()),
        None => Ok(without_repeats(value)),
    }
}

/// Also takes `<'TYPE'>`, for an object that is no plain data. It keeps repeated keys, so its time is linear.
pub fn parse_described(source: &str) -> Parsed {
    if source.len() > MOST_BYTES {
        return Err(format!("it is longer than {} MB", MOST_BYTES >> 20));
    }
    let mut reader = Reader(source);
    let first = reader.value(0)?;
    reader.tuple(first, "", 0)
}

/// The text that is left.
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn take_while(&mut self, keeps: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.0) = (self.0).split_at(self.0.find(|c| !keeps(c)).unwrap_or(self.0.len()));
        taken
    }

    fn skip_blanks(&mut self) {
        self.0 = self.0.trim_start();
        while self.0.starts_with('#') {
            self.take_while(|c| c != '\n');
            self.0 = self.0.trim_start();
        }
    }

    fn eat_here(&mut self, token: &str) -> bool {
        let rest = self.0.strip_prefix(token);
        rest.inspect(|rest| self.0 = rest).is_some()
    }

    /// The empty token is the end of the text.
    fn eat(&mut self, token: &str) -> bool {
        self.skip_blanks();
        token.is_empty() == self.0.is_empty() && self.eat_here(token)
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        match self.eat(token) {
            true => Ok(()),
            false => Err(self.surprise()),
        }
    }

    fn surprise(&self) -> String {
        match self.0 {
            "" => "it ends too early".into(),
            rest => format!("`{}` is out of place", text::brief(rest, 20)),
        }
    }

    /// The items after `first`, up to `close`.
    fn items<T>(
        &mut self,
        first: T,
        close: &str,
        item: impl Fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = vec![first];
        while !self.eat(close) {
            self.expect(",")?;
            if self.eat(close) {
                break;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// With no comma, it is `first` itself.
    fn tuple(&mut self, first: Value, close: &str, depth: usize) -> Parsed {
        if self.eat(close) {
            return Ok(first);
        }
        (self.items(first, close, |it| it.value(depth))).map(Value::Tuple)
    }

    fn value(&mut self, depth: usize) -> Parsed {
        if depth > MOST_DEPTH {
            return Err(format!("it is nested more than {MOST_DEPTH} deep"));
        }
        let depth = depth + 1;
        if self.eat("[") {
            if self.eat("]") {
                return Ok(Value::List(Vec::new()));
            }
            let first = self.value(depth)?;
            (self.items(first, "]", |it| it.value(depth))).map(Value::List)
        } else if self.eat("(") {
            self.parenthesized(depth)
        } else if self.eat("{") {
            self.braced(depth)
        } else if self.eat("frozenset(") || self.eat("set(") {
            match self.parenthesized(depth)? {
                Value::List(items) | Value::Tuple(items) | Value::Set(items) => {
                    Ok(Value::Set(items))
                }
                _ => Err("write a set as `{1, 2}`".into()),
            }
        } else {
            self.scalar()
        }
    }

    fn parenthesized(&mut self, depth: usize) -> Parsed {
        if self.eat(")") {
            return Ok(Value::Tuple(Vec::new()));
        }
        let first = self.value(depth)?;
        self.tuple(first, ")", depth)
    }

    fn braced(&mut self, depth: usize) -> Parsed {
        if self.eat("}") {
            return Ok(Value::Dict(Vec::new()));
        }
        let first = self.value(depth)?;
        if !self.eat(":") {
            return self.items(first, "}", |it| it.value(depth)).map(Value::Set);
        }
        let first = (first, self.value(depth)?);
        let pairs = self.items(first, "}", |it| {
            let key = it.value(depth)?;
            it.expect(":")?;
            Ok((key, it.value(depth)?))
        })?;
        Ok(Value::Dict(pairs))
    }

    fn scalar(&mut self) -> Parsed {
        if self.eat("<") {
            let name = self.string()?.ok_or("`<` is out of place")?.1;
            return self.expect(">").map(|()| Value::Other(name));
        }
        if let Some((is_bytes, mut text)) = self.string()? {
            while let Some((_, more)) = self.string()? {
                text += &more;
            }
            return Ok(match is_bytes {
                true => Value::Bytes(text),
                false => Value::Text(text),
            });
        }
        for (word, value) in [
            ("None", Value::None),
            ("True", Value::Bool(true)),
            ("False", Value::Bool(false)),
        ] {
            if self.eat_here(word) {
                return Ok(value);
            }
        }
        let first = self.number()?;
        self.skip_blanks();
        if !self.0.starts_with(['+', '-']) {
            return Ok(first);
        }
        match (first.to_string().parse(), self.number()?) {
            (Ok(re), Value::Complex(_, im)) => Ok(Value::Complex(re, im)),
            _ => Err("a literal has no arithmetic".into()),
        }
    }

    fn number(&mut self) -> Parsed {
        let sign = if self.eat("-") { "-" } else { "" };
        _ = sign.is_empty() && self.eat("+");
        let float = |word: &str| word.parse::<f64>().ok();
        let signed = |number: f64| if sign.is_empty() { number } else { -number };
        if self.eat("float(") {
            let number = self.string()?.and_then(|(_, word)| float(&word));
            let number = number.ok_or("write a float as `1.5` or `float('inf')`")?;
            return self.expect(")").map(|()| Value::Float(signed(number)));
        }
        let is_in_word = |c: char| c.is_alphanumeric() || "._".contains(c);
        let written = self.take_while(is_in_word);
        if written.is_empty() {
            return Err(self.surprise());
        }
        let mut word = written.to_ascii_lowercase().replace('_', "");
        let mut radices = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter();
        let radix = radices.find(|it| word.starts_with(it.0));
        if radix.is_none() && word.ends_with('e') && self.0.starts_with(['+', '-']) {
            word += &self.0[..1];
            self.0 = &self.0[1..];
            word += self.take_while(is_in_word);
        }
        let int = |digits: &str| match digits.trim_start_matches('0') {
            "" => Value::Int("0".into()),
            digits => Value::Int(format!("{sign}{digits}")),
        };
        let value = if let Some((_, radix)) = radix {
            let number = u128::from_str_radix(&word[2..], radix).ok();
            number.map(|it| int(&it.to_string()))
        } else if word.bytes().all(|it| it.is_ascii_digit()) {
            // `1,000` is no thousand, and Python refuses `007`.
            (word.len() == 1 || word.starts_with(|c| c != '0')).then(|| int(&word))
        } else if let Some(word) = word.strip_suffix('j') {
            float(word).map(|im| Value::Complex(0.0, signed(im)))
        } else {
            float(word.trim_start_matches("math.")).map(|it| Value::Float(signed(it)))
        };
        value.ok_or_else(|| format!("`{}` is no value", text::brief(written, 20)))
    }

    /// Whether it is of bytes, and its content, if a string comes next.
    fn string(&mut self) -> Parsed<Option<(bool, String)>> {
        self.skip_blanks();
        let mut ahead = Self(self.0);
        let prefix = ahead.take_while(|c| "bBrRuU".contains(c));
        let mut marks = ["'''", "\"\"\"", "'", "\""].into_iter();
        let Some(mark) = marks.find(|mark| ahead.eat_here(mark)) else {
            return Ok(None);
        };
        let (is_bytes, mut text) = (prefix.contains(['b', 'B']), String::new());
        self.0 = ahead.0;
        while !self.eat_here(mark) {
            match self.character()? {
                '\\' if prefix.contains(['r', 'R']) => text.extend(['\\', self.character()?]),
                '\\' => self.escape(is_bytes, &mut text)?,
                other => text.push(other),
            }
        }
        if is_bytes && text.chars().any(|c| c > '\u{ff}') {
            return Err("bytes can hold only ASCII characters and escapes".into());
        }
        Ok(Some((is_bytes, text)))
    }

    fn character(&mut self) -> Parsed<char> {
        let next = self.0.chars().next().ok_or("a string is not closed")?;
        self.0 = &self.0[next.len_utf8()..];
        Ok(next)
    }

    /// What follows a backslash.
    fn escape(&mut self, is_bytes: bool, text: &mut String) -> Parsed<()> {
        let octal = (self.0.bytes().take(3)).take_while(|it| matches!(it, b'0'..=b'7'));
        let (length, radix) = match octal.count() {
            0 => match self.character()? {
                'x' => (2, 16),
                'u' if !is_bytes => (4, 16),
                'U' if !is_bytes => (8, 16),
                'N' if !is_bytes => return Err("write the character itself for `\\N`".into()),
                '\n' => return Ok(()),
                letter => {
                    match "abfnrtv\\'\"".find(letter) {
                        Some(at) => text.push(b"\x07\x08\x0c\n\r\t\x0b\\'\""[at].into()),
                        None => text.extend(['\\', letter]),
                    }
                    return Ok(());
                }
            },
            length => (length, 8),
        };
        let code = (self.0.get(..length)).and_then(|it| u32::from_str_radix(it, radix).ok());
        // Rust's text cannot hold a lone surrogate, so one of the last private characters stands for it.
        let code = code.map(|it| match it {
            0xd800..=0xdfff => it - 0xd800 + 0x10f800,
            _ => it,
        });
        text.push(
            code.and_then(char::from_u32)
                .ok_or("a string has a bad escape")?,
        );
        self.0 = &self.0[length..];
        Ok(())
    }
}

fn without_repeats(value: Value) -> Value {
    let all = |items: Vec<Value>| items.into_iter().map(without_repeats).collect();
    match value {
        Value::List(items) => Value::List(all(items)),
        Value::Tuple(items) => Value::Tuple(all(items)),
        Value::Set(items) => Value::Set(distinct(all(items), |item| item)),
        Value::Dict(pairs) => {
            let pair = |(key, value)| (without_repeats(key), without_repeats(value));
            Value::Dict(distinct(pairs.into_iter().map(pair).collect(), |it| &it.0))
        }
        scalar => scalar,
    }
}

/// Of items with equal keys, the last takes the place of the first.
fn distinct<T>(items: Vec<T>, key: fn(&T) -> &Value) -> Vec<T> {
    let (mut kept, mut places) = (Vec::new(), HashMap::new());
    for item in items {
        match *places.entry(key(&item).identity()).or_insert(kept.len()) {
            place if place < kept.len() => kept[place] = item,
            _ => kept.push(item),
        }
    }
    kept
}
