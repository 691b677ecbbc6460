//! XML that was written inside the sandbox, read without recursion and within limits.

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

pub const MAX_BYTES: u64 = 16 << 20;
const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 300_000;

#[derive(Debug, Default)]
pub struct Element {
    pub name: String,
    pub text: String,
    pub children: Vec<Element>,
    attributes: Vec<(String, String)>,
}

impl Element {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name)
    }

    pub fn text_of(&self, child: &str) -> Option<&str> {
        self.child(child).map(|child| child.text.trim())
    }

    /// The elements with this name, at any depth.
    pub fn all(&self, name: &str) -> Vec<&Self> {
        if self.name == name {
            vec![self]
        } else {
            self.children
                .iter()
                .flat_map(|child| child.all(name))
                .collect()
        }
    }
}

/// A document as far as it could be read, and why not further.
pub fn parse(bytes: &[u8]) -> (Element, Option<String>) {
    let mut open = vec![Element::default()];
    let problem = read(bytes, &mut open)
        .err()
        .or((open.len() > 1).then(|| "it ends too early".into()));
    while open.len() > 1 {
        close(&mut open);
    }
    (open.remove(0), problem)
}

fn read(bytes: &[u8], open: &mut Vec<Element>) -> Result<(), String> {
    let mut reader = quick_xml::Reader::from_reader(bytes);
    reader.config_mut().expand_empty_elements = true;
    let mut nodes = 0;
    loop {
        let text = match reader.read_event().map_err(|cause| cause.to_string())? {
            Event::Start(tag) => {
                open.push(element(&tag));
                nodes += 1 + open[open.len() - 1].attributes.len();
                if nodes > MAX_NODES || open.len() > MAX_DEPTH {
                    return Err("it has too many elements, or they are nested too deeply".into());
                }
                continue;
            }
            Event::End(_) => {
                close(open);
                continue;
            }
            Event::Text(text) => String::from_utf8_lossy(&text).into_owned(),
            Event::CData(text) => String::from_utf8_lossy(&text).into_owned(),
            Event::GeneralRef(name) => unescaped(&[b"&", &*name, b";"].concat()),
            Event::Eof => return Ok(()),
            _ => continue,
        };
        open.last_mut()
            .expect("the document stays open")
            .text
            .push_str(&text);
    }
}

fn element(tag: &BytesStart) -> Element {
    let mut attributes = tag.attributes();
    let attributes = attributes.with_checks(false).take(32).flatten();
    Element {
        name: String::from_utf8_lossy(tag.local_name().as_ref()).into(),
        attributes: attributes
            .map(|it| {
                (
                    String::from_utf8_lossy(it.key.0).into(),
                    unescaped(&it.value),
                )
            })
            .collect(),
        ..Element::default()
    }
}

fn unescaped(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    unescape(&text).map_or_else(|_| text.to_string(), Into::into)
}

fn close(open: &mut Vec<Element>) {
    if let [.., parent, child] = &mut open[..] {
        parent.children.push(std::mem::take(child));
        open.pop();
    }
}
