//! What a C or C++ text defines, includes and refers to.

use tree_sitter::{Node, Parser};

/// A name, and the line that it is on, from 0.
pub type Named = (String, usize);

#[derive(Debug, Default)]
pub struct Outline {
    /// Functions with a body, as they are written: `push` or `Stack::push`.
    pub definitions: Vec<Named>,
    pub macros: Vec<String>,
    /// With their quotes or brackets.
    pub includes: Vec<Named>,
    pub references: Vec<Reference>,
}

/// A name that is used, and is no variable or member of the text's own.
#[derive(Debug)]
pub struct Reference {
    /// With its namespace, if that is written.
    pub name: String,
    pub row: usize,
    pub is_call: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Declared {
    /// A prototype, or `extern`: the library's, after all.
    Elsewhere,
    /// `T name;`, which may be a prototype too, if `T` is a function's type.
    Bare,
    Variable,
}

struct Walk<'a> {
    text: &'a str,
    scope: Vec<(&'a str, Declared)>,
    /// The classes and namespaces around this place.
    within: Vec<&'a str>,
    outline: Outline,
}

pub fn outline(text: &str, is_cpp: bool) -> Outline {
    let mut parser = Parser::new();
    let language = if is_cpp {
        tree_sitter_cpp::LANGUAGE
    } else {
        tree_sitter_c::LANGUAGE
    };
    parser
        .set_language(&language.into())
        .expect("the grammar fits the library");
    let tree = parser
        .parse(text, None)
        .expect("parsing has a language and no time limit");
    let mut walk = Walk {
        text,
        scope: Vec::new(),
        within: Vec::new(),
        outline: Outline::default(),
    };
    walk.visit(tree.root_node(), &mut Vec::new());
    walk.outline
}

/// The last part of `a::b::c`.
pub fn base_name(name: &str) -> &str {
    name.rsplit("::").next().unwrap_or(name)
}

impl<'a> Walk<'a> {
    fn text_of(&self, node: Node) -> &'a str {
        &self.text[node.byte_range()]
    }

    /// `above` are the node's ancestors. Recursion that goes too deep ends only the sandboxed process.
    fn visit<'tree>(&mut self, node: Node<'tree>, above: &mut Vec<Node<'tree>>) {
        let field = |name| node.child_by_field_name(name);
        let row = node.start_position().row;
        let (scope, within) = (self.scope.len(), self.within.len());
        match node.kind() {
            "preproc_if"
                if field("condition").is_some_and(|condition| self.text_of(condition) == "0") =>
            {
                return field("alternative")
                    .into_iter()
                    .for_each(|other| self.visit(other, above));
            }
            "preproc_include" => {
                return self
                    .outline
                    .includes
                    .extend(field("path").map(|path| (self.text[path.byte_range()].into(), row)));
            }
            "preproc_def" | "preproc_function_def" => {
                return self
                    .outline
                    .macros
                    .extend(field("name").map(|name| self.text[name.byte_range()].into()));
            }
            // `int mine(void) asm("theirs");` is another name for theirs.
            "gnu_asm_expression" => {
                let text = self.text_of(node).replace("\"\"", "").replace("\" \"", "");
                let words = text
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .filter(|word| !word.is_empty());
                return self.outline.references.extend(words.map(|word| Reference {
                    name: word.into(),
                    row,
                    is_call: false,
                }));
            }
            "identifier"
            | "qualified_identifier"
            | "field_identifier"
            | "destructor_name"
            | "operator_name" => {
                return self.name(node, above);
            }
            // `(strlen)(text)` reads as a cast.
            "type_identifier"
                if above
                    .iter()
                    .rev()
                    .nth(1)
                    .is_some_and(|it| it.kind() == "cast_expression") =>
            {
                return self.name(node, above);
            }
            "class_specifier" | "struct_specifier" | "namespace_definition" => self
                .within
                .extend(field("name").map(|name| &self.text[name.byte_range()])),
            _ => {}
        }
        above.push(node);
        for child in node.named_children(&mut node.walk()) {
            self.visit(child, above);
        }
        above.pop();
        self.within.truncate(within);
        let owner = || {
            above
                .iter()
                .rev()
                .find(|it| !it.kind().ends_with("_declarator"))
                .map(Node::kind)
        };
        let ends_scope = match node.kind() {
            "parameter_list" => !matches!(
                owner(),
                Some("function_definition" | "lambda_expression" | "catch_clause")
            ),
            kind => [
                "compound_statement",
                "function_definition",
                "for_statement",
                "for_range_loop",
                "lambda_expression",
            ]
            .contains(&kind),
        };
        if ends_scope {
            self.scope.truncate(scope);
        }
    }

    fn name(&mut self, node: Node, above: &[Node]) {
        let (written, row) = (self.text_of(node), node.start_position().row);
        let Some(parent) = above.last() else { return };
        let is_declared = [
            "parenthesized_declarator",
            "reference_declarator",
            "structured_binding_declarator",
        ]
        .contains(&parent.kind())
            || parent
                .children_by_field_name("declarator", &mut parent.walk())
                .any(|it| it == node)
            || (parent.kind() == "enumerator" && parent.child_by_field_name("name") == Some(node));
        if is_declared {
            let wrapper = above
                .iter()
                .rev()
                .map(Node::kind)
                .find(|kind| *kind != "parenthesized_declarator");
            let owner = above
                .iter()
                .rev()
                .find(|it| !it.kind().ends_with("_declarator"));
            let declared = match (wrapper, owner) {
                (Some("function_declarator"), Some(owner))
                    if owner.kind() == "function_definition" =>
                {
                    let full: Vec<_> = self.within.iter().copied().chain([written]).collect();
                    return self
                        .outline
                        .definitions
                        .push((plain(&full.join("::")), row));
                }
                (Some("function_declarator"), _) => Declared::Elsewhere,
                (_, Some(owner)) if self.text_of(*owner).starts_with("extern") => {
                    Declared::Elsewhere
                }
                (Some("declaration"), _) => Declared::Bare,
                _ => Declared::Variable,
            };
            return self
                .scope
                .extend((node.kind() == "identifier").then_some((written, declared)));
        }
        let callee = above
            .iter()
            .rev()
            .find(|it| it.kind() != "template_function");
        let is_call = callee.is_some_and(|it| it.kind() == "call_expression");
        let is_own = match self.scope.iter().rfind(|(name, _)| *name == written) {
            Some((_, Declared::Variable)) => true,
            Some((_, Declared::Bare)) => !is_call,
            _ => node.kind() == "field_identifier",
        };
        if !is_own {
            self.outline.references.push(Reference {
                name: plain(written),
                row,
                is_call,
            });
        }
    }
}

/// A name without spaces and template arguments.
fn plain(name: &str) -> String {
    let (name, operator) = name.split_at(name.find("operator").unwrap_or(name.len()));
    let mut depth = 0;
    let outside = |c: &char| {
        depth += i32::from(*c == '<') - i32::from(*c == '>');
        depth == 0 && *c != '>'
    };
    name.chars()
        .filter(outside)
        .chain(operator.chars())
        .filter(|c| !c.is_whitespace())
        .collect()
}
