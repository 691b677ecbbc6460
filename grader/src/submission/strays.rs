//! Files that would steer staff's tools, or stand in for the program's work. Unless staff ask for them, they are left out.

use std::cell::LazyCell;

use super::entry::{Files, Texts, texts};
use super::wanted::Wanted;
use super::{names, note_on, python};

/// The words by which a command runs a tool, and the files that the tool reads unasked. `*` stands for any start or ending.
const SETTINGS: [(&str, &str); 18] = [
    ("mocha", ".mocharc*"),
    ("jest", "jest.config.*"),
    ("vitest", "vitest.config.* vitest.workspace.*"),
    ("npm npx", ".npmrc"),
    ("eslint", ".eslintrc* .eslintignore eslint.config.*"),
    ("flake8", ".flake8 tox.ini"),
    ("pycodestyle", "tox.ini"),
    ("pylint", ".pylintrc pylintrc"),
    ("mypy", "mypy.ini .mypy.ini"),
    ("ruff", "ruff.toml .ruff.toml"),
    ("coverage --cov", ".coveragerc"),
    (
        "clang-format",
        ".clang-format _clang-format .clang-format-ignore",
    ),
    ("clang-tidy", ".clang-tidy"),
    ("cpplint", "CPPLINT.cfg"),
    ("shellcheck", ".shellcheckrc"),
    ("go", "*_test.go"),
    ("rspec", ".rspec"),
    ("R Rscript", ".Rprofile .Renviron"),
];

/// `grader` runs valgrind itself, and JUnit is started in too many ways to tell.
const ALWAYS_READ: &str = ".valgrindrc junit-platform.properties org.junit.*";

/// A supplied build file, and the files or folders beside it that override or extend it.
const OVERRIDES: [(&str, &str); 8] = [
    ("Makefile", "makefile GNUmakefile"),
    ("makefile", "GNUmakefile"),
    (
        "Cargo.toml",
        ".cargo build.rs rust-toolchain rust-toolchain.toml",
    ),
    ("pom.xml", ".mvn"),
    (
        "build.gradle",
        "buildSrc gradle.properties settings.gradle*",
    ),
    (
        "build.gradle.kts",
        "build.gradle buildSrc gradle.properties settings.gradle*",
    ),
    ("go.mod", "go.work"),
    ("CMakeLists.txt", "CMakeUserPresets.json"),
];

/// With `-I.`, a file of such a name is what a supplied test gets for `#include <assert.h>`.
const STANDARD_HEADERS: &str = "assert.h ctype.h errno.h limits.h math.h signal.h stdbool.h stddef.h stdint.h stdio.h \
    stdlib.h string.h time.h unistd.h algorithm cassert cmath cstdio cstdlib cstring iostream map sstream string vector";

/// Takes them out of `files`. Returns their names, and the notes.
pub fn remove(files: &mut Files, wanted: &Wanted) -> (Vec<String>, Vec<String>) {
    let is_output = |name: &str| {
        let mut folders = name.match_indices('/').map(|(at, _)| &name[..at]);
        !wanted.lists(name)
            && (wanted.outputs.contains(name) || folders.any(|it| wanted.outputs.contains(it)))
    };
    let texts = LazyCell::new(|| texts(&*files));
    let python = python::Strays::new(files, wanted);
    let read_by_tools = SETTINGS.iter().filter(|(tool, _)| wanted.runs(tool));
    let settings: Vec<&str> = (read_by_tools.map(|(_, files)| *files))
        .chain([ALWAYS_READ])
        .collect();
    let (mut outputs, mut makefiles, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for name in files.keys() {
        if is_output(name) {
            outputs.push(name.clone());
        } else if wanted.asks_for(name) || wanted.always_supplied.contains(name) {
            continue;
        } else if overrides_a_build_file(name, wanted) {
            let kind = if names::is_makefile(name) {
                &mut makefiles
            } else {
                &mut others
            };
            kind.push(name.clone());
        } else if settings.iter().any(|it| is_named(names::base(name), it))
            || is_unexpected_module(name, wanted)
            || shadows_a_header(name, wanted, || &texts)
            || python.has(name, || &texts)
        {
            others.push(name.clone());
        }
    }
    let notes = [
        note_on(
            "Your program must write these files itself, so the copies that you handed in were left out",
            &outputs,
        ),
        note_on(
            "The course's own Makefile was used, so these were left out",
            &makefiles,
        ),
        note_on(
            "These files were not asked for and would change how the course's tools run, so they were left out",
            &others,
        ),
    ];
    let removed = [outputs, makefiles, others].concat();
    removed.iter().for_each(|name| drop(files.remove(name)));
    (removed, notes.into_iter().flatten().collect())
}

fn is_named(own: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|it| {
        it.split_once('*').map_or(own == it, |(start, end)| {
            own.starts_with(start) && own.ends_with(end)
        })
    })
}

fn overrides_a_build_file(name: &str, wanted: &Wanted) -> bool {
    // A build may need the student's file, if only some test gets staff's.
    let is_supplied = |name: &String| {
        wanted.always_supplied.contains(name)
            || !wanted.has_build && wanted.supplied.contains_key(name)
    };
    let starts = name.match_indices('/').map(|(at, _)| at + 1);
    !wanted.rules.replaces_supplied
        && [0].into_iter().chain(starts).any(|at| {
            let (folder, rest) = name.split_at(at);
            let own = rest.split('/').next().unwrap_or(rest);
            OVERRIDES.iter().any(|(staffs, others)| {
                is_named(own, others) && is_supplied(&format!("{folder}{staffs}"))
            })
        })
}

/// Eclipse makes one for each project, and with it `javac *.java` refuses classes that have no package.
fn is_unexpected_module(name: &str, wanted: &Wanted) -> bool {
    names::base(name) == "module-info.java"
        && wanted.runs("javac")
        && !wanted.commands_say("--module")
        && !wanted.runs("-m")
}

/// A header that somebody includes in quotes is the student's own.
fn shadows_a_header<'a>(name: &str, wanted: &Wanted, texts: impl Fn() -> &'a Texts) -> bool {
    let own = names::base(name);
    let has = |texts: &Texts, words: String| texts.values().any(|text| text.contains(&words));
    let is_own = |texts| has(texts, format!("\"{name}\"")) || has(texts, format!("\"{own}\""));
    ["", "inc/", "include/", "src/"].contains(&names::split(name).0)
        && names::is_among(own, STANDARD_HEADERS)
        && has(&wanted.code, format!("<{own}>"))
        && !is_own(&wanted.code)
        && !is_own(texts())
}
