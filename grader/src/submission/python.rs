//! The files by which a submission would steer staff's Python: pytest's settings, and modules that hide a library.

use std::cell::Cell;
use std::collections::HashSet;

use super::entry::{Files, Texts};
use super::names;
use super::wanted::Wanted;

const PYTEST_SETTINGS: &str = "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini";
/// pytest and the linters read these too, but so does whatever installs the student's package.
const PROJECT_SETTINGS: &str = "pyproject.toml setup.cfg";
const INSTALLERS: &str = "pip pip3 uv poetry pdm hatch setup.py";
/// What runs the tests, or is loaded before them.
const TOOLS: &str = "_pytest doctest exceptiongroup gradescope_utils hypothesis iniconfig pluggy py pygments pytest \
    sitecustomize tomli unittest usercustomize";
/// The standard library of Python 3.8 and later, and the libraries that tests commonly use.
const LIBRARIES: &str = include_str!("python_modules.txt");
/// Finding out whether a module is the student's own means searching all of their text.
const MAX_SEARCHES: usize = 50;

pub struct Strays<'a> {
    wanted: &'a Wanted<'a>,
    runs_pytest: bool,
    /// The folders that come first in the module path of staff's Python, each with its last `/`.
    import_folders: HashSet<&'a str>,
    /// pytest is left to find the supplied tests, and would find the student's too.
    discovers_tests: bool,
    /// Staff's code names no module of the student's, but for those that are named like a library.
    tests_a_namesake: bool,
    searches: Cell<usize>,
}

impl<'a> Strays<'a> {
    pub fn new(files: &Files, wanted: &'a Wanted) -> Self {
        let is_module = |name: &&String| name.ends_with(".py");
        let supplied = || wanted.supplied.keys().filter(is_module);
        let tests = || supplied().filter(|name| is_test(name));
        let runs_pytest = wanted.knows("pytest") || wanted.runs("py.test pytest-3");
        let runs_python =
            runs_pytest || supplied().next().is_some() || wanted.commands_say("python");
        let folders = supplied().map(|name| names::split(name).0);
        let is_package = |folder: &&str| {
            wanted
                .supplied
                .contains_key(&format!("{folder}__init__.py"))
                || files.contains_key(&format!("{folder}__init__.py")) && !is_test_folder(folder)
        };
        let is_students_test = |name: &String| is_test(name) && !wanted.supplied.contains_key(name);
        let mut own = files
            .keys()
            .filter(is_module)
            .filter(|it| !wanted.supplied.contains_key(*it));
        Self {
            wanted,
            runs_pytest,
            import_folders: (folders.filter(|it| !is_package(it)).chain([""]))
                .chain(wanted.commands_say("PYTHONPATH").then_some("src/"))
                .filter(|_| runs_python)
                .collect(),
            discovers_tests: (runs_pytest || wanted.runs("unittest"))
                && tests().next().is_some()
                && !tests().any(|name| wanted.commands_say(names::stem(name)))
                && !wanted.reference.keys().any(is_students_test)
                && !wanted.patterns().any(|it| it.text.contains("test")),
            tests_a_namesake: wanted.reference.is_empty()
                && own.all(|name| {
                    names::is_among(names::stem(name), LIBRARIES)
                        || !wanted.knows(names::stem(name))
                }),
            searches: Cell::new(0),
        }
    }

    /// Whether `name` is one. `texts` gives the student's sources.
    pub fn has<'t>(&self, name: &str, texts: impl Fn() -> &'t Texts) -> bool {
        let (folder, own) = names::split(name);
        let wanted = self.wanted;
        let steers_pytest = || {
            names::is_among(own, PYTEST_SETTINGS)
                // It would register a plugin.
                || own == "entry_points.txt" && folder.ends_with("-info/")
                // It would change the folder from which the tests import.
                || own == "__init__.py" && (folder.is_empty() || is_test_folder(folder) && self.import_folders.contains(folder))
        };
        let steers_any_tool = || {
            names::is_among(own, PROJECT_SETTINGS)
                && (self.runs_pytest || wanted.runs("flake8 mypy pycodestyle pylint ruff"))
                && !wanted.runs(INSTALLERS)
        };
        self.runs_pytest && steers_pytest()
            || steers_any_tool()
            || self.discovers_tests && is_test(name)
            || self.hides_a_module(name, texts)
    }

    fn hides_a_module<'t>(&self, name: &str, texts: impl Fn() -> &'t Texts) -> bool {
        if !names::is_among(names::extension(name), "py pyc") {
            return false;
        }
        let is_package = names::stem(name) == "__init__";
        let (folder, module) = if is_package {
            names::split(names::split(name).0.trim_end_matches('/'))
        } else {
            (names::split(name).0, names::stem(name))
        };
        if !self.import_folders.contains(folder) {
            return false;
        }
        let hides_staffs = self
            .wanted
            .supplied
            .contains_key(&format!("{folder}{module}.py"));
        names::is_among(module, TOOLS)
            || is_package && hides_staffs
            || names::is_among(module, LIBRARIES) && !self.is_meant(name, module, texts())
    }

    /// A `queue.py` is the student's own work if other code uses a name that it defines.
    fn is_meant(&self, name: &str, module: &str, texts: &Texts) -> bool {
        let searches = self.searches.replace(self.searches.get() + 1);
        let Some(text) = texts.get(name).filter(|_| searches < MAX_SEARCHES) else {
            return false;
        };
        if self.tests_a_namesake && self.wanted.has_word(module) {
            return true;
        }
        let defined: HashSet<&str> = text.lines().filter_map(definition).collect();
        let staffs = self.wanted.code.iter().filter(|_| self.tests_a_namesake);
        let others = texts.iter().filter(|(other, _)| *other != name);
        let mut lines = others.chain(staffs).flat_map(|(_, text)| text.lines());
        let (import, dotted) = (format!("from {module} import "), format!("{module}."));
        lines.any(|line| {
            let imported = line.trim_start().strip_prefix(&import).unwrap_or_default();
            let mut used = (imported.split(is_separator)).chain(
                line.split(&dotted)
                    .skip(1)
                    .filter_map(|it| it.split(is_separator).next()),
            );
            imported.starts_with(['*', '(']) && !defined.is_empty()
                || used.any(|it| defined.contains(it))
        })
    }
}

fn is_separator(c: char) -> bool {
    !c.is_alphanumeric() && c != '_'
}

/// The function, class or constant that a line at the top level defines.
fn definition(line: &str) -> Option<&str> {
    let named = line.strip_prefix("def ").or(line.strip_prefix("class "));
    let name = match named {
        Some(rest) => rest.split(is_separator).next()?,
        None => line.split_once('=')?.0.trim_end(),
    };
    (!name.is_empty() && !name.contains(is_separator)).then_some(name)
}

fn is_test(name: &str) -> bool {
    name.ends_with("_test.py") || name.ends_with(".py") && names::base(name).starts_with("test_")
}

fn is_test_folder(folder: &str) -> bool {
    names::is_among(names::base(folder.trim_end_matches('/')), "test tests")
}
