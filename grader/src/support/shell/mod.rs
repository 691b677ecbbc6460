//! The one reader of shell syntax. It finds the commands in a text, and never runs or expands anything.

mod pasteable;
mod quoting;
#[cfg(test)]
mod tests;
mod wrappers;

use std::ops::Range;

pub use pasteable::pasteable;
pub use quoting::Quoting;
use tree_sitter::{Node, Parser, Tree};
pub use wrappers::{Target, launcher};

#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    /// Without its quotes. What the shell would expand stays as it is written.
    pub text: String,
    /// Nothing in it is expanded.
    pub is_literal: bool,
}

/// One simple command.
#[derive(Debug)]
pub struct Call {
    /// The program and its arguments. Never empty.
    pub words: Vec<Word>,
    /// Where each of them is written.
    pub spans: Vec<Range<usize>>,
    /// Where the program's word starts.
    pub start: usize,
    /// Where the command ends, before any redirections that follow it.
    pub end: usize,
    /// It comes before any text that could not be read, so it is what it seems.
    pub is_sure: bool,
    /// It runs only if some test, or the failure of another command, says so.
    pub is_conditional: bool,
    /// It is inside `$(...)` or backquotes.
    is_substituted: bool,
}

#[derive(Debug, Default)]
pub struct Script {
    /// In the order of the text, with those inside other commands.
    pub calls: Vec<Call>,
    /// Each variable that is set anywhere, with the value.
    pub assignments: Vec<(String, Word)>,
    pub functions: Vec<String>,
    /// The stretches of text that are at the top level, and that no line break or comment separates.
    pub statements: Vec<Range<usize>>,
    pub has_error: bool,
}

impl Script {
    /// Where the first program's word starts, after any comments and variables.
    pub fn first_program(&self) -> usize {
        self.calls
            .iter()
            .find(|call| !call.is_substituted)
            .map_or(0, |call| call.start)
    }
}

impl Call {
    pub fn program(&self) -> &str {
        &self.words[0].text
    }

    pub fn texts(&self) -> Vec<&str> {
        self.words.iter().map(|word| word.text.as_str()).collect()
    }
}

/// Whether a file is a shell script: its `#!` line names a shell, or it has none.
pub fn is_script(text: &str) -> bool {
    let first_line = text.lines().next().unwrap_or_default();
    let is_shell = |word| ["sh", "bash", "dash", "ksh", "zsh"].contains(&word);
    !first_line.starts_with("#!") || first_line.split([' ', '/']).any(is_shell)
}

/// A path or a word as a shell reads it.
pub fn quoted(word: impl AsRef<std::ffi::OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    shlex::Quoter::new()
        .allow_nul(true)
        .quote(&word)
        .expect("only NUL cannot be quoted")
        .into_owned()
}

pub fn read(text: &str) -> Script {
    let tree = parse(text);
    let (mut script, mut first_error) = (Script::default(), usize::MAX);
    let mut waiting = vec![(tree.root_node(), false, false)];
    while let Some((node, is_substituted, is_conditional)) = waiting.pop() {
        let field = |name| node.child_by_field_name(name);
        let source = |name| {
            field(name)
                .map_or("", |child| &text[child.byte_range()])
                .to_owned()
        };
        if node.is_error() || node.is_missing() {
            first_error = first_error.min(node.start_byte());
        }
        match node.kind() {
            "command" => script.calls.extend(
                field("name")
                    .filter(|name| name.end_byte() > name.start_byte())
                    .map(|name| Call {
                        words: words_of(node, name)
                            .into_iter()
                            .map(|node| word(node, text))
                            .collect(),
                        spans: words_of(node, name).iter().map(Node::byte_range).collect(),
                        start: name.start_byte(),
                        end: node.end_byte(),
                        is_sure: true,
                        is_conditional,
                        is_substituted,
                    }),
            ),
            "variable_assignment" => {
                let nothing = Word {
                    text: String::new(),
                    is_literal: true,
                };
                script.assignments.push((
                    source("name"),
                    field("value").map_or(nothing, |value| word(value, text)),
                ));
            }
            "function_definition" => script.functions.push(source("name")),
            _ => (),
        }
        let is_inside = is_substituted || node.kind() == "command_substitution";
        waiting.extend(node.children(&mut node.walk()).map(|child| {
            (
                child,
                is_inside,
                is_conditional || is_branch(node, child, text),
            )
        }));
    }
    script.calls.sort_by_key(|call| call.start);
    script
        .calls
        .iter_mut()
        .for_each(|call| call.is_sure = call.start < first_error);
    for node in tree
        .root_node()
        .children(&mut tree.walk())
        .filter(|node| node.kind() != "comment")
    {
        match script.statements.last_mut() {
            Some(last) if !text[last.end..node.start_byte()].contains('\n') => {
                last.end = node.end_byte()
            }
            _ => script.statements.push(node.byte_range()),
        }
    }
    Script {
        has_error: first_error != usize::MAX,
        ..script
    }
}

/// What follows `&&` is no branch after an ordinary command, since it is meant to run.
fn is_branch(parent: Node, child: Node, text: &str) -> bool {
    const TESTS: [&str; 8] = [
        "[", "!", "((", "test ", "command ", "which ", "type ", "hash ",
    ];
    let before = text[parent.start_byte()..child.start_byte()].trim_end();
    match parent.kind() {
        "case_item" | "function_definition" => true,
        "if_statement" | "while_statement" => parent.named_child(0) != Some(child),
        "list" => {
            before.ends_with("||")
                || before.ends_with("&&") && TESTS.iter().any(|it| before.starts_with(it))
        }
        _ => false,
    }
}

fn parse(text: &str) -> Tree {
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .expect("the grammar fits the library");
    parser
        .parse(text, None)
        .expect("nothing cancels the parser")
}

/// The grammar gives the words that follow a redirection to that redirection.
fn words_of<'t>(command: Node<'t>, name: Node<'t>) -> Vec<Node<'t>> {
    let field = |node: Node<'t>, name| {
        node.children_by_field_name(name, &mut node.walk())
            .collect::<Vec<_>>()
    };
    let mut words = [vec![name], field(command, "argument")].concat();
    let ends_with_it = |node: &Node| node.end_byte() == command.end_byte();
    let outermost = std::iter::successors(Some(command), |node| node.parent().filter(ends_with_it))
        .take(8)
        .last();
    let statement = outermost
        .and_then(|node| node.parent())
        .filter(|node| node.kind() == "redirected_statement");
    for redirection in statement
        .map(|node| field(node, "redirect"))
        .unwrap_or_default()
    {
        let is_outside = redirection.start_byte() >= command.end_byte();
        words.extend(
            field(redirection, "destination")
                .into_iter()
                .skip(1)
                .filter(|_| is_outside),
        );
    }
    words
}

fn word(node: Node, text: &str) -> Word {
    let written = &text[node.byte_range()];
    let (mut waiting, mut is_literal) = (vec![node], true);
    while let Some(part) = waiting.pop().filter(|_| is_literal) {
        const PLAIN: [&str; 7] = [
            "command_name",
            "concatenation",
            "number",
            "raw_string",
            "string",
            "string_content",
            "word",
        ];
        is_literal = PLAIN.contains(&part.kind());
        waiting.extend(part.named_children(&mut part.walk()));
    }
    let unquoted = shlex::split(written)
        .filter(|pieces| pieces.len() == 1)
        .map(|pieces| pieces.concat());
    Word {
        text: unquoted.unwrap_or_else(|| written.into()),
        is_literal,
    }
}
