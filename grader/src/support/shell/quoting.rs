//! Puts text into a command, at a place that may already be inside quotes.

use tree_sitter::{Node, Tree};

use super::{parse, quoted};

pub struct Quoting {
    command: String,
    tree: Tree,
}

impl Quoting {
    pub fn of(command: &str) -> Self {
        Self {
            command: command.into(),
            tree: parse(command),
        }
    }

    /// What to write at the offset `at`, so that the shell reads `text` there. `text` is one line.
    pub fn protect(&self, text: &str, at: usize) -> String {
        let word = quoted(text);
        if word == text {
            return word;
        }
        let innermost = self.tree.root_node().descendant_for_byte_range(at, at + 1);
        for node in std::iter::successors(innermost, Node::parent) {
            match node.kind() {
                "raw_string" => return format!("'{word}'"),
                "ansi_c_string" => return format!("'{word}$'"),
                "string" => return format!("\"{word}\""),
                "heredoc_body" if self.is_literal(node) => return text.into(),
                "heredoc_body" => {
                    return text
                        .replace('\\', r"\\")
                        .replace('$', r"\$")
                        .replace('`', r"\`");
                }
                "command_substitution" => break,
                _ => {}
            }
        }
        word
    }

    /// Nothing is expanded in a here-document whose delimiter is quoted.
    fn is_literal(&self, body: Node) -> bool {
        std::iter::successors(Some(body), Node::prev_sibling)
            .find(|node| node.kind() == "heredoc_start")
            .is_some_and(|start| self.command[start.byte_range()].contains(['\'', '"', '\\']))
    }
}
