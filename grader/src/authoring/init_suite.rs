//! A small working assignment whose tests are a framework's suite.

use std::path::Path;

use super::init::Language;
use super::tree::Tree;
use crate::model::suite::Tool;
use crate::support::error::{Error, Result};

/// A path in the submission, and the file's text.
type File = (&'static str, &'static str);

macro_rules! file_at {
    ($path:literal) => {
        file_at!($path, $path)
    };
    ($path:literal, $source:literal) => {
        (
            $path,
            include_str!(concat!("../../starters/suites/", $source)),
        )
    };
}

const APART: &str = "student_modules = [\"largest\"] # It runs apart from the tests, so it can neither read nor fool them.\n";
const SAME_PROCESS: &str = "# A determined student can cheat here: their code runs inside the test framework, so it can read the tests and forge\n\
    # a pass. Where that matters, compare output, as the assignment from `grader init --language` does.\n#\n";

struct Starter {
    /// If `--language` has a name for it.
    language: Option<Language>,
    solution: File,
    supplied: &'static [File],
    build: &'static str,
    run: &'static str,
    packages: &'static [&'static str],
}

fn starter(tool: Tool) -> Starter {
    let python = |supplied, run, packages| Starter {
        language: Some(Language::Python),
        solution: file_at!("largest.py"),
        supplied,
        build: "python3 -m py_compile largest.py",
        run,
        packages,
    };
    let cpp = |supplied, build, packages| Starter {
        language: Some(Language::Cpp),
        solution: file_at!("largest.cpp"),
        supplied,
        build,
        run: "./tests",
        packages,
    };
    match tool {
        Tool::Pytest => python(
            &[file_at!("test_largest.py", "with_pytest.py")],
            "python3 -m pytest test_largest.py",
            &["python3-pytest"],
        ),
        Tool::Unittest => python(
            &[file_at!("test_largest.py", "with_unittest.py")],
            "python3 -m unittest test_largest",
            &["python3"],
        ),
        Tool::Gtest => cpp(
            &[file_at!("tests.cpp", "with_gtest.cpp")],
            "g++ -Wall -g -o tests tests.cpp largest.cpp -lgtest_main -lgtest -pthread",
            &["g++", "libgtest-dev"],
        ),
        Tool::Catch2 => cpp(
            &[file_at!("tests.cpp", "with_catch2.cpp")],
            "g++ -Wall -g -o tests tests.cpp largest.cpp $([ -e /usr/include/catch2/catch.hpp ] && echo -lCatch2WithMain || echo -lCatch2Main -lCatch2)",
            &["g++", "catch2"],
        ),
        Tool::Ctest => Starter {
            language: Some(Language::C),
            solution: file_at!("largest.c"),
            supplied: &[file_at!("CMakeLists.txt"), file_at!("check.c")],
            build: "cmake -B build -DCMAKE_BUILD_TYPE=Debug && cmake --build build",
            run: "ctest --test-dir build",
            packages: &["gcc", "libc6-dev", "make", "cmake"],
        },
        Tool::Junit => Starter {
            language: Some(Language::Java),
            solution: file_at!("Largest.java"),
            supplied: &[file_at!("LargestTest.java")],
            build: "javac -cp /usr/share/java/junit-jupiter-api.jar:/usr/share/java/apiguardian-api.jar *.java",
            run: "java -jar /usr/share/java/junit-platform-console-standalone.jar -cp . -c LargestTest",
            packages: &["default-jdk-headless", "junit5"],
        },
        Tool::Cargo => Starter {
            language: None,
            solution: file_at!("src/lib.rs", "largest.rs"),
            supplied: &[
                file_at!("Cargo.toml", "cargo.toml"),
                file_at!("tests/largest.rs", "with_cargo.rs"),
            ],
            build: "cargo test --offline --no-run",
            run: "cargo test --offline --test largest",
            packages: &["cargo"],
        },
        Tool::Go => Starter {
            language: None,
            solution: file_at!("largest.go"),
            supplied: &[file_at!("go.mod"), file_at!("largest_test.go")],
            build: "gofmt -e largest.go > /dev/null",
            run: "go test ./...",
            packages: &["golang-go"],
        },
    }
}

pub fn init_suite(folder: &Path, tool: Tool, language: Option<Language>) -> Result<()> {
    let starter = starter(tool);
    if language.is_some() && language != starter.language {
        return Err(Error::Invalid(format!(
            "the assignment for {} is in another language: leave out --language",
            tool.name()
        )));
    }
    let (file, solution) = starter.solution;
    let (warning, apart) = match starter.language {
        Some(Language::Python) => ("", APART),
        _ => (SAME_PROCESS, ""),
    };
    let assignment = include_str!("../../starters/suites/assignment.toml")
        .replace("@WARNING@\n", warning)
        .replace("@APART@\n", apart)
        .replace("@FILE@", file)
        .replace("@BUILD@", starter.build)
        .replace("@FRAMEWORK@", tool.name())
        .replace("@RUN@", starter.run)
        .replace("@PACKAGES@", &format!("{:?}", starter.packages));
    let mut tree = Tree::default();
    tree.text("assignment.toml", assignment);
    tree.text(Path::new("reference").join(file), solution);
    tree.text(
        Path::new("samples/starts-at-zero").join(file),
        solution.replace("numbers[0]", "0"),
    );
    for (name, text) in starter.supplied {
        tree.text(Path::new("supplied").join(name), *text);
    }
    tree.create(folder)
}
