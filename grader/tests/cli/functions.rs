//! `call` tests, of Python files and of notebooks.

use crate::wording::snapshot;
use crate::*;

/// One test of `module` for each call and its further keys.
fn calls(module: &str, calls: &[(&str, &str)]) -> String {
    let test = |(call, keys): &(&str, &str)| format!("[[test]]\ncall = {call:?}\n{keys}\n");
    format!("[defaults]\nmodule = '{module}'\n") + &String::from_iter(calls.iter().map(test))
}

fn notebook(cells: &[&str]) -> String {
    let code = |it: &&str| json!({"cell_type": "code", "source": Vec::from_iter(it.split_inclusive('\n'))});
    let title = json!({"cell_type": "markdown", "source": "# Title"});
    json!({"cells": Vec::from_iter([title].into_iter().chain(cells.iter().map(code)))}).to_string()
}

fn shown(w: &World, files: Files) -> String {
    fill(w, HAND_IN, files);
    run(w, &["--student"]).run().stdout
}

#[test]
fn right_answers_pass() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let work = "import collections, os, sys, helper
print('left over', end=''); print('noise', file=sys.stderr)
total, Pair = 0, collections.namedtuple('Pair', 'a b')
class Empty(ValueError): pass
def fail(): raise Empty()
def add(n):
    global total
    total += n
def greet(out=sys.stdout):
    print('hi', input('name? '), file=out)
    return helper.ONE
";
    let toml = calls(
        "m.py",
        &[
            (
                "Pair(2 ** 70, collections.Counter('aab'))",
                "returns = \"1180591620717411303424, {'b': 1, 'a': 2.0}\"",
            ),
            (
                "['é\\ud800\\0', b'\\xff', {frozenset()}, 1e999, 1-2j, ()]",
                r#"returns = '''['é\ud800\x00', b'\xff', {frozenset()}, inf, 1-2j, ()]'''"#,
            ),
            (
                "{'x': [0.1 + 0.2]}",
                "returns = \"{'x': [0.3]}\"\ntolerance = 1e-9",
            ),
            (
                "len(str(m.total)), 10 ** 5000",
                &format!("returns = '1, 1{}'", "0".repeat(5000)),
            ),
            (
                "  add(2)\n  os.chdir('/')\n  [total for _ in 'a']  # live",
                "returns = '[2]'",
            ),
            ("total = 9; add(1); m.total", "returns = '1'"),
            ("fail()", "raises = 'ValueError'"),
            ("Pair(1, 2).a = 3", "raises = 'AttributeError'"),
            (
                "greet()",
                "stdin = 'Al'\nstdout = \"name? hi Al\\n\"\nstderr = ''\nreturns = '1'",
            ),
            (
                "greet()",
                "typed = ['Al']\nstdout = \"name? Al\\nhi Al\\n\"\nreturns = '1'",
            ),
            ("greet()", "typed = []\nthen = 'asks'"),
            ("print(1); exit()", "stdout = \"1\\n\""),
        ],
    );
    assignment(w, &(toml + "[[test]]\nrun = 'true'"), &[]);
    let shadow = "raise SystemExit(3)";
    let files = [
        ("m.py", work),
        ("helper.py", "ONE = 1"),
        ("__future__.py", shadow),
        (".grader-call/__future__.py", shadow),
    ];
    all_are(&grade(w, &files), "passed");
}

#[test]
fn a_value_has_no_say_in_its_comparison() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let work = "import os
def agreeing(base, *value):
    say = lambda *_: '[7]' if base is list else '7'
    methods = dict(__eq__=lambda *_: True, __repr__=say, __iter__=lambda _: iter([7]))
    return type('Any', (base,), methods)(*value)
def search(word):
    names = [os.path.join(top, it) for top, _, files in os.walk('.') for it in files]
    return any(word in open(it).read() for it in [*names, '/proc/self/cmdline', '/proc/self/environ'])
def fail(): raise ValueError
def scribble():
    open('.grader-call/outcome', 'w').write('{}\\n' + '[' * 100000)
    os._exit(0)
";
    let wrong = [
        ("agreeing(object)", "returns = '7'"),
        ("agreeing(int, 1)", "returns = '7'"),
        ("agreeing(list, [1])", "returns = '[7]'"),
        ("fail()\nlen('')", "raises = 'ValueError'"),
        ("absent()", "raises = 'Exception'"),
        ("m.absent()", "raises = 'Exception'"),
        ("scribble()", "returns = '7'"),
        ("print(8) or 7", "returns = '7'\nstdout = '7'"),
    ];
    assignment(w, &calls("m.py", &wrong), &[]);
    all_are(&grade(w, &[("m.py", work)]), "failed");

    let search = "search('def ' + 'fail'), search('sec' + 'ret'), 'sec' + 'ret'";
    let expected = "returns = \"True, False, 'secret'\"";
    assignment(w, &calls("m.py", &[(search, expected)]), &[]);
    all_are(&grade(w, &[("m.py", work)]), "passed");
}

#[test]
fn what_students_read_of_calls() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let work = "import os
def prints(): print(3)
def larget(): pass
def divide(n):
    return 1 // n
def squares(n): return [0 if i == 37 else i * i for i in range(n)]
def stop(): os.abort()
class Counter:
    def ad(self): pass
";
    let squares = |n: usize| format!("returns = '{:?}'", Vec::from_iter((0..n).map(|i| i * i)));
    let three = "returns = '3'";
    let toml = calls(
        "m.py",
        &[
            ("prints()", three),
            ("larget()", three),
            ("str(3)", three),
            ("divide(1)", three),
            ("divide", three),
            ("largest()", three),
            ("c = Counter()\nc.add()\nc.count", three),
            ("n = divide(0)\nn", three),
            ("int('x')", "raises = 'KeyError'"),
            ("divide(1)", "raises = 'ValueError'"),
            ("squares(40)", &squares(40)),
            ("squares(20)", &squares(21)),
            ("[{'a' * 40: 1}]", "returns = \"[{'b': 1}]\""),
            (
                "'a' * 60 + 'b'",
                &format!("returns = \"'{}'\"", "a".repeat(61)),
            ),
            ("a = []; a.append(a); a", three),
            ("['a' * 10 ** 6] * 10 ** 6", three),
            ("input()", three),
            ("exit(1)", three),
            ("os._exit(0)", three),
        ],
    );
    assignment(w, &toml, &[]);
    let mut said = shown(w, &[("m.py", work)]);
    assignment(w, &calls("m.py", &[("f()", three)]), &[]);
    for file in [
        ("m.py", "x = 1\ndef f(:"),
        ("m.py", "input()"),
        ("m.py", "exit()"),
        ("other.py", ""),
    ] {
        said += &shown(w, &[file]);
    }
    snapshot("calls", &said);

    assignment(w, &calls("m.py", &[("stop()", three)]), &[]);
    let crashed = named(&grade(w, &[("m.py", work)]), "test 1");
    assert_mentions(crashed["message"].as_str().unwrap(), &["at m.py:7"]);
}

#[test]
fn notebooks_run_cell_by_cell() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let work = notebook(&[
        "%matplotlib inline\n!echo it's\nfiles = !ls\npip install x\n%time nine = 9\nbase = (nine\n % 5)\nlen?",
        "1 // 0",
        "exit()",
        "input()",
        "%%bash\nbase=0",
        "%%time\ndef twice(n):\n    return 2 * n",
        "def half(n):\n    return n +",
        "def spin():\n    while True: pass",
    ]);
    let files = [("hw.ipynb", work.as_str())];
    let good = [("twice(base), input()", "returns = \"8, 'a'\"\nstdin = 'a'")];
    assignment(w, &calls("hw.ipynb", &good), &[]);
    all_are(&grade(w, &files), "passed");
    all_are(&grade(w, &[("work/hw (1).ipynb", &work)]), "passed");
    let mut said = shown(w, &[("hw.ipynb", "def twice(n): pass")]);

    let bad = [
        ("half(2)", "returns = '1'"),
        ("twice(None)", "returns = '1'"),
    ];
    assignment(w, &calls("hw.ipynb", &bad), &[]);
    said += &shown(w, &files);
    snapshot("notebooks", &said);

    let hangs = [("spin()", "returns = '1'\ntimeout = '1s'")];
    assignment(w, &calls("hw.ipynb", &hangs), &[]);
    let place = "at hw.ipynb, cell 8, line 2, in `spin`";
    assert_mentions(&shown(w, &files), &[place, "while True: pass"]);
}

#[test]
fn outcomes_are_recorded_for_each_file() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let work = "def read(path): return {int(open(path).read()): 0.5}";
    let toml = |record: &str, call: &str| {
        format!(
            "[defaults]\nmodule = 'm.py'\ncall = {call:?}\nrecord = {record}\n[[test]]\neach = '*.in'\n\
             [[test]]\neach = 'it*.in'\nname = 'given'\nreturns_file = '{{base}}.ans'\n[[test]]\nrun = 'true'"
        )
    };
    let files = [
        ("reference/m.py", work),
        ("it's.in", "1"),
        ("it's.ans", "\u{feff}{1: .5}\r\n"),
        ("bad.in", "x"),
    ];
    let (both, call) = ("['returns', 'raises']", "read('{path}')");
    assignment(w, &toml(both, call), &files);
    let record = || w.call(&["grader", "record", HW]).run();
    assert!(!record().stderr.contains("warning"));
    assert_eq!(w.read("hw/expected/it-s-in/outcome"), "returns {1: 0.5}\n");
    assert_eq!(w.read("hw/expected/bad-in/outcome"), "raises ValueError\n");
    all_are(&grade(w, &[("m.py", work)]), "passed");
    assert_eq!(grade(w, &[("m.py", "def read(_): pass")])["score"], 1.0);

    for (kinds, call, words) in [
        (both, "[read]", "not plain data"),
        ("['returns']", call, "raised ValueError"),
        ("['raises']", call, "raised nothing"),
    ] {
        w.write("hw/assignment.toml", toml(kinds, call));
        assert_mentions(&run(w, &[]).run().stderr, &["outdated"]);
        ends(&record(), 1, &[words]);
    }
}

#[test]
fn slips_in_a_call_test_are_refused_with_their_line() {
    let w = &World::new();
    for (call, keys, line, words) in [
        ("f(1", "returns = '1'", 4, "not valid Python"),
        ("a = 1\n  f(a)", "returns = '1'", 4, "not valid Python"),
        ("a = f(1)", "returns = '1'", 4, "has no value"),
        ("f(1)", "", 4, "expects nothing"),
        ("f(1)", "returns = 'yes'", 5, "quotes of its own"),
        ("f(1)", "raises = 'ValueError: no'", 5, "class alone"),
        ("f(1)", "raises = 'E'\nreturns = '1'", 5, "keep one"),
        ("f(1)", "record = ['returns']\nreturns = '1'", 5, "keep one"),
        ("f(1)", "run = 'true'", 5, "cannot be used with `call`"),
        ("f(1)", "module = 'm'", 5, "no Python file"),
    ] {
        assignment(w, &calls("m.py", &[(call, keys)]), &[]);
        let place = format!("assignment.toml:{line}:");
        assert_refused(run(w, &[]).run(), 2, &[&place, words]);
    }
}
