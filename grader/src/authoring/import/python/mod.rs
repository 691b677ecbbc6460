//! Lists the calls that a Python script would make, without running it.
//!
//! Constants, variables, loops over lists and the script's own functions are followed. All else is `Unknown`.

mod value;

use std::collections::HashMap;
use std::rc::Rc;

use tree_sitter::{Node, Parser};

use value::built_in;
pub use value::{GAP, Value};

/// Each expression, and each item or 64 bytes of a value, is a step.
const MAX_STEPS: usize = 2_000_000;
const MAX_DEPTH: usize = 200;

pub struct Call {
    /// The last part of a dotted name.
    pub name: String,
    pub receiver: Value,
    pub positional: Vec<Value>,
    pub named: Vec<(String, Value)>,
    pub line: usize,
    /// False under a condition that is unknown, and with `*` or `**` arguments.
    pub is_certain: bool,
}

pub fn calls(source: &str) -> Result<Vec<Call>, String> {
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_python::LANGUAGE.into())
        .expect("the grammar fits the library");
    let tree = parser
        .parse(source, None)
        .expect("parsing is never cancelled");
    if let Some(broken) = children(tree.root_node()).into_iter().find(Node::has_error) {
        return Err(format!(
            "the statement that starts on line {} is not valid Python",
            broken.start_position().row + 1
        ));
    }
    let variables = HashMap::from([("__name__", Value::from_text("__main__"))]);
    let mut reader = Reader {
        source,
        variables,
        ..Reader::default()
    };
    reader.value(tree.root_node());
    if reader.steps > MAX_STEPS {
        return Err(format!(
            "it takes more than {MAX_STEPS} steps to read, or nests deeper than {MAX_DEPTH}"
        ));
    }
    Ok(reader.calls)
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk())
        .filter(|child| child.kind() != "comment")
        .collect()
}

#[derive(Default)]
struct Reader<'a> {
    source: &'a str,
    variables: HashMap<&'a str, Value>,
    functions: HashMap<&'a str, Node<'a>>,
    calls: Vec<Call>,
    returned: Option<Value>,
    is_doubtful: bool,
    steps: usize,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn text(&self, node: Node) -> &'a str {
        &self.source[node.byte_range()]
    }

    fn field(&mut self, node: Node<'a>, name: &str) -> Value {
        node.child_by_field_name(name)
            .map_or(Value::Unknown, |child| self.value(child))
    }

    fn value(&mut self, node: Node<'a>) -> Value {
        self.steps += if self.depth < MAX_DEPTH { 1 } else { MAX_STEPS };
        if self.steps > MAX_STEPS || self.returned.is_some() {
            return Value::Unknown;
        }
        self.depth += 1;
        let value = self
            .statement(node)
            .map(|()| Value::Unknown)
            .or_else(|| self.expression(node));
        self.depth -= 1;
        self.steps += match &value {
            Some(Value::List(items)) => items.len(),
            Some(Value::Text(text)) => text.len() / 64,
            _ => 0,
        };
        value.unwrap_or(Value::Unknown)
    }

    fn each(&mut self, node: Node<'a>) -> Vec<Value> {
        children(node)
            .into_iter()
            .map(|child| self.value(child))
            .collect()
    }

    fn doubting<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.is_doubtful, true);
        let result = read(self);
        self.is_doubtful = before;
        result
    }

    /// `None` if `node` is no statement.
    fn statement(&mut self, node: Node<'a>) -> Option<()> {
        let child = |name| node.child_by_field_name(name);
        match node.kind() {
            "module" | "block" | "expression_statement" | "with_statement" | "try_statement" => {
                drop(self.each(node))
            }
            "function_definition" => drop(self.functions.insert(self.text(child("name")?), node)),
            "return_statement" => {
                self.returned = self.each(node).pop().filter(|_| !self.is_doubtful)
            }
            "assignment" => {
                let value = self.field(node, "right");
                self.assign(child("left")?, value);
            }
            "augmented_assignment" => {
                let operator = self.text(child("operator")?).trim_end_matches('=');
                let value = self
                    .field(node, "left")
                    .combined(operator, &self.field(node, "right"));
                self.assign(child("left")?, value);
            }
            "if_statement" => self.branches(node),
            "for_statement" => drop(self.for_each(node, child("body")?)),
            "while_statement" | "except_clause" | "class_definition" | "match_statement"
            | "case_clause" => {
                self.doubting(|reader| reader.each(node));
            }
            _ => return None,
        }
        Some(())
    }

    fn branches(&mut self, node: Node<'a>) {
        let before = self.is_doubtful;
        let alternatives: Vec<_> = node
            .children_by_field_name("alternative", &mut node.walk())
            .collect();
        for branch in [node].into_iter().chain(alternatives) {
            let is_else = branch.kind() == "else_clause";
            let holds = if is_else {
                Some(true)
            } else {
                self.field(branch, "condition").truth()
            };
            self.is_doubtful |= holds.is_none();
            if holds != Some(false) {
                self.field(branch, if is_else { "body" } else { "consequence" });
            }
            if holds == Some(true) {
                break;
            }
        }
        self.is_doubtful = before;
    }

    /// The values of `body` for each item of a `for` clause.
    fn for_each(&mut self, clause: Node<'a>, body: Node<'a>) -> Option<Vec<Value>> {
        let (target, list) = (
            clause.child_by_field_name("left")?,
            self.field(clause, "right"),
        );
        let jumps = self.text(body).lines().any(|line| {
            ["break", "continue"]
                .iter()
                .any(|it| line.trim().ends_with(it))
        });
        let visit = |reader: &mut Self, item: Value| {
            reader.assign(target, item);
            reader.value(body)
        };
        match list.items().filter(|_| !jumps) {
            Some(items) => Some(items.iter().map(|item| visit(self, item.clone())).collect()),
            None => {
                self.doubting(|reader| visit(reader, Value::Unknown));
                None
            }
        }
    }

    fn assign(&mut self, target: Node<'a>, value: Value) {
        let names = if target.kind() == "identifier" {
            vec![target]
        } else {
            children(target)
        };
        let is_unpacked =
            ["pattern_list", "tuple_pattern", "list_pattern"].contains(&target.kind());
        for (index, name) in names.into_iter().enumerate() {
            let value = match target.kind() {
                _ if self.is_doubtful && !matches!(value, Value::Returned(_)) => None,
                "identifier" => Some(value.clone()),
                _ if is_unpacked => value.items().and_then(|items| items.get(index)).cloned(),
                // An item or an attribute changes, so its owner is no longer what we know.
                _ if index == 0
                    && self
                        .variables
                        .get(self.text(name))
                        .is_some_and(|it| it.items().is_some()) =>
                {
                    None
                }
                _ => continue,
            };
            self.variables
                .insert(self.text(name), value.unwrap_or(Value::Unknown));
        }
    }

    fn expression(&mut self, node: Node<'a>) -> Option<Value> {
        let child = |name| node.child_by_field_name(name);
        Some(match node.kind() {
            "none" => Value::None,
            "true" | "false" => Value::Bool(node.kind() == "true"),
            "integer" | "float" | "unary_operator" => {
                Value::Number(self.text(node).replace('_', "").parse().ok()?)
            }
            "identifier" => self.variables.get(self.text(node))?.clone(),
            "string" => self.string(node),
            "concatenated_string" => {
                Value::from_text(&self.each(node).iter().map(Value::shown).collect::<String>())
            }
            "list" | "tuple" | "set" | "expression_list" => Value::from_items(self.each(node)),
            "parenthesized_expression" => self.each(node).pop()?,
            "binary_operator" | "comparison_operator" => match &self.each(node)[..] {
                [left, right] => {
                    left.combined(self.text(child("operator").or(child("operators"))?), right)
                }
                _ => return None,
            },
            "list_comprehension" | "set_comprehension" | "generator_expression" => {
                match children(node)[..] {
                    [body, clause] => Value::from_items(self.for_each(clause, body)?),
                    _ => return None,
                }
            }
            "call" => self.call(node, child("function")?, child("arguments")?),
            _ => return None,
        })
    }

    fn string(&mut self, node: Node<'a>) -> Value {
        let (mut text, mut is_raw) = (String::new(), false);
        for part in children(node) {
            match part.kind() {
                "string_start" => is_raw = self.text(part).contains(['r', 'R']),
                "string_content" => {
                    let mut position = part.start_byte();
                    for escape in children(part).into_iter().filter(|_| !is_raw) {
                        text += &self.source[position..escape.start_byte()];
                        text += &unescaped(self.text(escape));
                        position = escape.end_byte();
                    }
                    text += &self.source[position..part.end_byte()];
                }
                "interpolation" => {
                    let specification = part
                        .child_by_field_name("format_specifier")
                        .map_or("", |it| self.text(it));
                    text += &self
                        .field(part, "expression")
                        .formatted(specification.trim_start_matches(':'));
                }
                _ => {}
            }
        }
        Value::from_text(&text)
    }

    fn call(&mut self, node: Node<'a>, function: Node<'a>, arguments: Node<'a>) -> Value {
        let name = function
            .child_by_field_name("attribute")
            .unwrap_or(function);
        let mut call = Call {
            name: if name.kind() == "identifier" {
                self.text(name).into()
            } else {
                String::new()
            },
            receiver: self.field(function, "object"),
            positional: Vec::new(),
            named: Vec::new(),
            line: name.start_position().row + 1,
            is_certain: !self.is_doubtful,
        };
        for argument in if arguments.kind() == "argument_list" {
            children(arguments)
        } else {
            vec![arguments]
        } {
            call.is_certain &= !argument.kind().ends_with("splat");
            match argument
                .child_by_field_name("name")
                .filter(|_| argument.kind() == "keyword_argument")
            {
                Some(name) => call
                    .named
                    .push((self.text(name).into(), self.field(argument, "value"))),
                None => call.positional.push(self.value(argument)),
            }
        }
        if let Some(&definition) = self.functions.get(self.text(function)) {
            return self.enter(definition, call);
        }
        if let (Value::List(_), Some(list)) =
            (&call.receiver, function.child_by_field_name("object"))
        {
            let more = match (call.name.as_str(), &call.positional[..]) {
                ("append" | "add", [item]) => Value::from_items([item.clone()]),
                ("extend", [items]) => items.clone(),
                _ => Value::Unknown,
            };
            self.assign(list, call.receiver.combined("+", &more));
        }
        if let (Value::Text(glue), "join", [Value::List(items)]) =
            (&call.receiver, &*call.name, &call.positional[..])
        {
            self.steps += items.len() * glue.len() / 64;
            let texts = items.iter().take_while(|item| {
                self.steps += item.shown().len() / 64;
                self.steps <= MAX_STEPS
            });
            return Value::from_text(&texts.map(Value::shown).collect::<Vec<_>>().join(glue));
        }
        built_in(self.text(function), &call.positional).unwrap_or_else(|| {
            self.steps += node.byte_range().len().min(16);
            self.calls.push(call);
            Value::Returned(self.calls.len() - 1)
        })
    }

    /// Reads one of the script's own functions where it is called.
    fn enter(&mut self, definition: Node<'a>, call: Call) -> Value {
        self.steps += self.variables.len();
        let outer = self.variables.clone();
        let parameters = definition
            .child_by_field_name("parameters")
            .map(children)
            .unwrap_or_default();
        for (index, parameter) in parameters.into_iter().enumerate() {
            let name = self.text(children(parameter).first().copied().unwrap_or(parameter));
            let given = call
                .named
                .iter()
                .find(|(key, _)| key == name)
                .map(|(_, value)| value);
            let value = given
                .or(call.positional.get(index))
                .cloned()
                .unwrap_or_else(|| self.field(parameter, "value"));
            self.variables.insert(name, value);
        }
        match call.is_certain {
            true => self.field(definition, "body"),
            false => self.doubting(|reader| reader.field(definition, "body")),
        };
        // A list may have been changed in there, or only hidden by a local one.
        let inner = std::mem::replace(&mut self.variables, outer);
        for (name, value) in &mut self.variables {
            if matches!((&*value, inner.get(name)), (Value::List(a), Some(Value::List(b))) if !Rc::ptr_eq(a, b))
            {
                *value = Value::Unknown;
            }
        }
        self.returned.take().unwrap_or(Value::Unknown)
    }
}

fn unescaped(escape: &str) -> String {
    match escape {
        "\\\n" => "".into(),
        r"\n" => "\n".into(),
        r"\t" => "\t".into(),
        r"\\" | r"\'" | "\\\"" | "{{" | "}}" => escape[1..].into(),
        _ => GAP.into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The first argument of each certain call of `see`.
    fn seen(script: &str) -> Vec<String> {
        let calls = calls(script)
            .unwrap()
            .into_iter()
            .filter(|call| call.name == "see" && call.is_certain);
        let show = |value: &Value| {
            value
                .items()
                .map_or(value.shown(), |_| value.texts().unwrap().join(","))
        };
        calls
            .map(|call| show(&call.positional[0]).replace(GAP, "?"))
            .collect()
    }

    #[test]
    fn follows_constants_loops_and_functions() {
        let script = r#"
FILES = ["a.c"]
FILES.append('b' '.c')
def name(number, start="t"):
    return f"{start}{number:02d}"
def main():
    see(f"gcc {' '.join(FILES)} \"x\" {{}}" + r"\n")
    for text, points in [("p", 1), ("q", 2.5)]:  # a comment
        if points > 2:
            see(points * 2)
        else:
            see(text)
    see([name(i) for i in range(9, 11)])
    see(os.path.join(os.path.dirname(__file__), "tests"))
if __name__ == "__main__":
    main()
"#;
        assert_eq!(
            seen(script),
            [r#"gcc a.c b.c "x" {}\n"#, "p", "5", "t09,t10", "?/tests"]
        );
    }

    #[test]
    fn guesses_at_nothing_that_depends_on_the_run() {
        assert_eq!(
            seen("n = 1\nif late():\n    n = 2\n    see('a')\nsee(n)"),
            ["?"]
        );
        assert_eq!(
            seen("a = ['x', 'y']\na.pop()\nb = ['x']\nb[0] = 'y'\nsee(a)\nsee(b)"),
            ["?", "?"]
        );
        assert!(
            seen("for f in listdir():\n    see('a')\nsee(*rest)\nfor i in [1]:\n    break\n    see('b')").is_empty()
        );
    }

    #[test]
    fn gives_up_on_scripts_without_end() {
        let nested = format!("x = {}1{}", "(".repeat(5000), ")".repeat(5000));
        for script in [
            "def f():\n    f()\nf()",
            "for a in range(99999):\n  for b in range(99999):\n    x = b",
            &nested,
        ] {
            assert!(calls(script).is_err());
        }
        assert_eq!(
            seen("s = 'x'\nfor i in range(99):\n    s += s\nsee(range(1e18))"),
            ["?"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn reads_back_any_text(text in "[ -~é\n\t]{0,20}") {
            prop_assert_eq!(seen(&format!("see({text:?})")), [text]);
        }
    }
}
