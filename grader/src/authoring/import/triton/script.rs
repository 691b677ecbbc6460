//! What a grading script tells tritongrader, from the calls that it makes.

use std::collections::{BTreeMap, HashMap};

use crate::authoring::import::python::{Call, Value};

const AUTOGRADER: &str = "name submission_path tests_path required_files source_files supplied_files verbose_rubric \
                          build_command banned_includes compile_points missing_files_check compile_timeout";
const UPSTREAM_AUTOGRADER: &str = "name submission_path tests_path required_files supplied_files verbose_rubric \
                                   build_command compile_points missing_files_check arm";
const LOADER: &str = "prefix default_timeout binary_io commands_path test_input_path expected_stdout_path \
                      expected_stderr_path expected_exit_status_path commands_prefix test_input_prefix \
                      expected_stdout_prefix expected_stderr_prefix";
const ADD: &str = "name point_value valgrind_point_value hidden timeout binary_io prefix no_prefix";
const UPSTREAM_ADD: &str = "name point_value hidden timeout binary_io prefix no_prefix";
const ADD_LIST: &str = "test_list prefix hidden timeout binary_io";
const BASIC_TEST: &str =
    "command name point_value expected_retcode timeout student binary_io hidden";
const IO_TEST: &str = "command_path input_path exp_stdout_path exp_stderr_path exp_exit_status name point_value \
                       valgrind_point_value timeout student binary_io hidden";
const FORMATTER: &str = "src message visibility stdout_visibility hidden_tests_setting hide_points";

/// A call's arguments, by name.
#[derive(Clone, Default)]
pub struct Arguments {
    pub line: usize,
    values: BTreeMap<String, Value>,
}

impl Arguments {
    fn new(call: &Call, parameters: &str) -> Self {
        let positional = parameters
            .split(' ')
            .map(String::from)
            .zip(call.positional.iter().cloned());
        // Early versions of tritongrader took times in milliseconds.
        let named = call
            .named
            .iter()
            .map(|(name, value)| match name.strip_suffix("_ms") {
                Some(name) => (name.into(), value.combined("/", &Value::Number(1000.0))),
                None => (name.clone(), value.clone()),
            });
        Self {
            line: call.line,
            values: positional.chain(named).collect(),
        }
    }

    /// The names that no version of tritongrader that we know has.
    pub fn unknown(&self) -> impl Iterator<Item = &String> {
        let known = [
            AUTOGRADER,
            LOADER,
            ADD,
            BASIC_TEST,
            IO_TEST,
            "arm interpreter sandbox_customname",
        ];
        self.values.keys().filter(move |name| {
            !known
                .iter()
                .flat_map(|list| list.split(' '))
                .any(|it| it == *name)
        })
    }

    /// An argument that is given, and is not `None`.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.values.get(name).filter(|value| **value != Value::None)
    }
}

pub struct Autograder {
    pub arguments: Arguments,
    pub tests: Vec<Test>,
}

pub enum Test {
    /// `loader` is an index into `Script::loaders`.
    Bulk {
        loader: usize,
        arguments: Arguments,
    },
    Basic(Arguments),
    Io(Arguments),
}

#[derive(Default)]
pub struct Script {
    pub autograders: Vec<Autograder>,
    pub loaders: Vec<Arguments>,
    pub formatter: Arguments,
    /// Lines whose tests could not be read, and why.
    pub lost: Vec<(usize, String)>,
}

#[derive(Clone, Copy)]
enum Object {
    Autograder(usize),
    Loader { autograder: usize, loader: usize },
}

impl Script {
    pub fn new(calls: &[Call]) -> Self {
        let (mut script, mut objects) = (Self::default(), HashMap::new());
        for (index, call) in calls.iter().enumerate() {
            let receiver = if let Value::Returned(from) = call.receiver {
                objects.get(&from).copied()
            } else {
                None
            };
            objects.extend(
                script
                    .follow(call, receiver, calls)
                    .map(|object| (index, object)),
            );
        }
        script
    }

    /// Returns what the call returns, if it is an object of tritongrader's.
    fn follow(&mut self, call: &Call, receiver: Option<Object>, calls: &[Call]) -> Option<Object> {
        let adds_tests = matches!(call.name.as_str(), "add_test" | "add_list")
            || (call.name == "add" && receiver.is_some());
        match (receiver, call.name.as_str()) {
            _ if adds_tests && (!call.is_certain || receiver.is_none()) => {
                self.lost.push((
                    call.line,
                    "only running the script would tell which tests this adds".into(),
                ));
            }
            (_, "Autograder") => {
                if !call.is_certain {
                    self.lost.push((
                        call.line,
                        "only running the script would tell all of these settings".into(),
                    ));
                }
                let is_upstream = call.named.iter().any(|(name, _)| name == "arm")
                    || call
                        .positional
                        .get(5)
                        .is_some_and(|sixth| sixth.truth().is_some());
                let arguments = Arguments::new(
                    call,
                    if is_upstream {
                        UPSTREAM_AUTOGRADER
                    } else {
                        AUTOGRADER
                    },
                );
                self.autograders.push(Autograder {
                    arguments,
                    tests: Vec::new(),
                });
                return Some(Object::Autograder(self.autograders.len() - 1));
            }
            (_, "GradescopeResultsFormatter") => self.formatter = Arguments::new(call, FORMATTER),
            (Some(Object::Autograder(autograder)), "io_tests_bulk_loader") => {
                self.loaders.push(Arguments::new(call, LOADER));
                return Some(Object::Loader {
                    autograder,
                    loader: self.loaders.len() - 1,
                });
            }
            (Some(Object::Autograder(autograder)), "add_test") => match single_test(call, calls) {
                Ok(test) => self.autograders[autograder].tests.push(test),
                Err(why) => self.lost.push((call.line, why)),
            },
            (Some(Object::Loader { autograder, loader }), "add" | "add_list") => {
                match bulk_tests(call) {
                    Some(tests) => {
                        let tests = tests
                            .into_iter()
                            .map(|arguments| Test::Bulk { loader, arguments });
                        self.autograders[autograder].tests.extend(tests);
                    }
                    None => self.lost.push((
                        call.line,
                        "only running the script would tell this list of tests".into(),
                    )),
                }
            }
            _ => {}
        }
        receiver.filter(|_| adds_tests)
    }
}

fn single_test(call: &Call, calls: &[Call]) -> Result<Test, String> {
    let made = match Arguments::new(call, "test_case").get("test_case") {
        Some(&Value::Returned(index)) if calls[index].is_certain => &calls[index],
        _ => return Err("only running the script would tell which test this adds".into()),
    };
    match made.name.as_str() {
        "BasicTestCase" => Ok(Test::Basic(Arguments::new(made, BASIC_TEST))),
        "IOTestCase" => Ok(Test::Io(Arguments::new(made, IO_TEST))),
        other => {
            let arguments = Arguments::new(made, "func name point_value");
            let points = arguments
                .get("point_value")
                .and_then(Value::number)
                .map(|points| format!(" ({points} points)"));
            Err(format!(
                "this {other}{} is Python code; rewrite it as a checker",
                points.unwrap_or_default()
            ))
        }
    }
}

fn bulk_tests(call: &Call) -> Option<Vec<Arguments>> {
    if call.name == "add" {
        let is_upstream = call
            .positional
            .get(2)
            .is_some_and(|third| third.truth().is_some());
        return Some(vec![Arguments::new(
            call,
            if is_upstream { UPSTREAM_ADD } else { ADD },
        )]);
    }
    let mut shared = Arguments::new(call, ADD_LIST);
    let list = shared.values.remove("test_list")?;
    let test = |item: &Value| {
        let mut arguments = shared.clone();
        arguments.values.extend(
            ADD.split(' ')
                .take(3)
                .map(String::from)
                .zip(item.items()?.iter().cloned()),
        );
        Some(arguments)
    };
    list.items()?.iter().map(test).collect()
}
