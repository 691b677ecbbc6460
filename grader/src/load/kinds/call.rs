//! `module`, `call`, `returns` and `raises`.

use std::path::Path;

use crate::load::Finder;
use crate::load::place::Place;
use crate::load::schema::TestKeys;
use crate::model::call::{Call, DRIVER, Expected, FOLDER};
use crate::model::dialogue::Then;
use crate::model::test::Mode;
use crate::support::error::Result;
use crate::support::files::without_byte_order_mark;
use crate::support::tree::inner_path;
use crate::support::{literal, shell, text};

const OUTCOMES: [&str; 3] = ["returns", "returns_file", "raises"];
const CLASHES: [&str; 8] = [
    "run",
    "exit_code",
    "memcheck_points",
    "serve",
    "framework",
    "results",
    "checker",
    "interactor",
];

/// Takes the call out of `keys`, and leaves those of a plain test whose command makes it.
pub(in crate::load) fn take(
    keys: &mut TestKeys,
    place: &Place,
    finder: &mut Finder,
) -> Result<Option<Call>> {
    let source = keys.call.take();
    let Some(source) = source.filter(|_| keys.run.is_none() || place.has("call")) else {
        return drop_inherited(keys, place).map(|()| None);
    };
    if let Some(key) = CLASHES.iter().find(|key| place.has(key)) {
        let problem = format!("`{key}` cannot be used with `call`");
        return Err(place.error(key, problem, "put it in a test of its own"));
    }
    let (module, expected) = (module(keys, place)?, expected(keys, place, finder)?);
    let (set_up, last, has_value) =
        split(&source).map_err(|problem| place.error("call", problem, ""))?;
    let wants_value = matches!(
        expected,
        Expected::Returns(_) | Expected::Unrecorded { raises: false, .. }
    );
    if wants_value && !has_value {
        let fix = "end it with an expression, such as a call or a variable";
        return Err(place.error("call", "the last line of `call` has no value", fix));
    }
    if keys.then == Some(Then::Asks) && !matches!(expected, Expected::AnyValue) {
        let problem = "a call that asks again neither returns nor raises";
        return Err(place.error("then", problem, "compare `stdout` alone"));
    }

    let tolerance = keys.common.tolerance.map(|it| it.0);
    (keys.common.tolerance).take_if(|_| keys.common.compare != Some(Mode::Tokens));
    let python = keys.common.interpreter.take().filter(|it| !it.is_empty());
    keys.run = Some(format!(
        "{} {FOLDER}/{DRIVER} {}",
        python.as_deref().unwrap_or("python3"),
        shell::quoted(&module)
    ));
    // What [defaults] give is not meant for a call.
    (keys.memcheck_points, keys.serve, keys.framework) = (None, None, None);
    (keys.results, keys.checker, keys.interactor) = (None, None, None);
    Ok(Some(Call {
        module,
        set_up,
        last,
        expected,
        tolerance,
    }))
}

/// For a test with no call, what [defaults] give to those that have one.
fn drop_inherited(keys: &mut TestKeys, place: &Place) -> Result<()> {
    if let Some(key) = (OUTCOMES.iter().chain(&["module"])).find(|key| place.has(key)) {
        let problem = format!("`{key}` needs a call");
        return Err(place.error(key, problem, "add call = \"f(1)\", in place of `run`"));
    }
    if keys.module.is_some() {
        if let Some(record) = keys.record.as_mut().filter(|_| !place.has("record")) {
            record.retain(|item| !OUTCOMES.contains(&item.as_str()));
        }
        (keys.common.tolerance)
            .take_if(|_| keys.common.compare.is_none() && !place.has("tolerance"));
    }
    Ok(())
}

fn module(keys: &TestKeys, place: &Place) -> Result<String> {
    let Some(name) = &keys.module else {
        let fix = "add module = \"NAME.py\", here or in [defaults]";
        return Err(place.error("call", "`call` needs the student's file", fix));
    };
    let is_python = |path: &Path| {
        path.extension()
            .is_some_and(|it| it == "py" || it == "ipynb")
    };
    let path = inner_path(Path::new(name)).filter(|it| is_python(it) && !name.contains('\0'));
    path.map(|it| it.display().to_string()).ok_or_else(|| {
        let fix = "give its path in the submission, such as \"stats.py\" or \"hw.ipynb\"";
        place.error("module", "this is no Python file or notebook", fix)
    })
}

/// What the test spells out itself wins over a `record` that it inherits, and the reverse.
fn expected(keys: &mut TestKeys, place: &Place, finder: &mut Finder) -> Result<Expected> {
    let mut records = |item: &str| {
        let lists = keys.record.iter_mut();
        lists
            .flat_map(|list| Vec::from_iter(list.extract_if(.., |it| it == item)))
            .count()
            > 0
    };
    let (returns, raises) = (records("returns"), records("raises"));
    if records("exit_code") && place.has("record") {
        return Err(place.error("record", "a call has no exit code", "record \"returns\""));
    }
    let given = [
        keys.returns.is_some(),
        keys.returns_file.is_some(),
        keys.raises.is_some(),
    ];
    let mut given = OUTCOMES.iter().zip(given).filter(|it| it.1).map(|it| it.0);
    match (given.next(), given.next()) {
        (Some(one), Some(other)) => {
            let problem = format!("both `{one}` and `{other}` are given");
            return Err(place.error(other, problem, "keep one"));
        }
        (Some(key), _) if place.has(key) && place.has("record") && (returns || raises) => {
            let problem = format!("both `record` and `{key}` say what the call does");
            return Err(place.error("record", problem, "keep one"));
        }
        (Some(key), _) if place.has(key) => {}
        _ if returns || raises => return Ok(Expected::Unrecorded { returns, raises }),
        _ => {}
    }
    let value = |key: &str, source: &str| {
        let fix = "write a value such as \"3\", \"[1, None]\" or \"True\"; a string needs quotes of its own: \"'text'\"";
        literal::parse(source)
            .map(Expected::Returns)
            .map_err(|why| place.error(key, format_args!("this is no Python literal: {why}"), fix))
    };
    if let Some(source) = &keys.returns {
        return value("returns", source);
    } else if let Some(path) = &keys.returns_file {
        let content = finder.content(place, "returns_file", path)?;
        let saved = content.bytes()?;
        let source = without_byte_order_mark(&saved).map_or(saved.to_vec(), Into::into);
        return value("returns_file", &String::from_utf8_lossy(&source));
    } else if let Some(name) = &keys.raises {
        return exception(name.trim(), place);
    }
    let compares = keys.stdout.is_some()
        || keys.stdout_file.is_some()
        || keys.stderr.is_some()
        || keys.stderr_file.is_some()
        || keys.output_files.is_some()
        || keys.typed.is_some()
        || keys.record.iter().flatten().next().is_some();
    compares.then_some(Expected::AnyValue).ok_or_else(|| {
        let fix = "add `returns`, `raises` or `stdout`, or record = [\"returns\"]";
        place.error("call", "this test expects nothing of the call", fix)
    })
}

fn exception(name: &str, place: &Place) -> Result<Expected> {
    let is_name = |word: &str| {
        word.starts_with(|c: char| !c.is_numeric())
            && word.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    if !name.split('.').all(is_name) {
        let fix = "give the class alone, such as \"ValueError\"";
        return Err(place.error("raises", "this is no name of an exception", fix));
    }
    Ok(Expected::Raises(match name.rsplit('.').next() {
        Some("IOError" | "EnvironmentError") => "OSError".into(),
        class => class.unwrap_or(name).into(),
    }))
}

/// The statements before the last, the last, and whether that is an expression.
fn split(source: &str) -> Result<(String, String, bool), String> {
    let first = source.lines().find(|line| !line.trim().is_empty());
    let margin = first.map_or("", |line| &line[..line.len() - line.trim_start().len()]);
    let lines = source
        .lines()
        .map(|it| it.strip_prefix(margin).unwrap_or(it));
    let source = Vec::from_iter(lines).join("\n");
    let source = source.trim();

    let mut parser = tree_sitter::Parser::new();
    (parser.set_language(&tree_sitter_python::LANGUAGE.into())).expect("the grammar is built in");
    let tree = parser.parse(source, None).expect("it has a language");
    let mut cursor = tree.walk();
    let statements = tree.root_node().named_children(&mut cursor);
    let statements = Vec::from_iter(statements.filter(|it| it.kind() != "comment"));
    // The grammar is more forgiving than Python of these.
    let is_misplaced = |node: &tree_sitter::Node| {
        let before = &source[node.start_byte() - node.start_position().column..node.start_byte()];
        ["print_statement", "return_statement"].contains(&node.kind())
            || !before.is_empty() && before.trim().is_empty()
    };
    let bad = (statements.iter().copied()).find(|it| it.has_error() || is_misplaced(it));
    if let Some(node) = bad.or(Some(tree.root_node()).filter(|it| it.has_error())) {
        let line = source.lines().nth(node.start_position().row);
        let line = text::brief(line.unwrap_or_default(), 60);
        return Err(format!("this is not valid Python, at `{line}`"));
    }
    let last = statements.last().ok_or("`call` is empty")?;
    let has_value = last.kind() == "expression_statement"
        && last
            .child(0)
            .is_some_and(|it| !it.kind().ends_with("assignment"));
    let (set_up, own) = (&source[..last.start_byte()], &source[last.byte_range()]);
    Ok((set_up.into(), own.into(), has_value))
}
