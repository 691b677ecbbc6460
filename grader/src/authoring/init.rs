//! A small working assignment to start from.

use std::path::Path;

use super::tree::Tree;
use crate::support::error::Result;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Language {
    C,
    #[value(alias = "c++")]
    Cpp,
    #[value(alias = "py")]
    Python,
    Java,
}

struct Starter {
    file: &'static str,
    solution: &'static str,
    /// A piece of the solution, and the usual mistake that takes its place in the sample submission.
    mistake: (&'static str, &'static str),
    build: &'static str,
    run: &'static str,
    packages: &'static str,
    extras: &'static str,
}

const NATIVE_EXTRAS: &str = include_str!("../../starters/native.toml");

impl Language {
    fn starter(self) -> Starter {
        match self {
            Self::C => Starter {
                file: "largest.c",
                solution: include_str!("../../starters/largest.c"),
                mistake: ("largest = INT_MIN", "largest = 0"),
                build: "gcc -Wall -g -o largest largest.c",
                run: "./largest",
                packages: r#"["gcc"]"#,
                extras: NATIVE_EXTRAS,
            },
            Self::Cpp => Starter {
                file: "largest.cpp",
                solution: include_str!("../../starters/largest.cpp"),
                mistake: ("largest = INT_MIN", "largest = 0"),
                build: "g++ -Wall -g -o largest largest.cpp",
                run: "./largest",
                packages: r#"["g++"]"#,
                extras: NATIVE_EXTRAS,
            },
            Self::Python => Starter {
                file: "largest.py",
                solution: include_str!("../../starters/largest.py"),
                mistake: ("max(numbers)", "max(0, *numbers)"),
                build: "python3 -m py_compile largest.py",
                run: "python3 largest.py",
                packages: r#"["python3"]"#,
                extras: include_str!("../../starters/python.toml"),
            },
            Self::Java => Starter {
                file: "Largest.java",
                solution: include_str!("../../starters/Largest.java"),
                mistake: ("largest = Integer.MIN_VALUE", "largest = 0"),
                build: "javac Largest.java",
                run: "java Largest",
                packages: r#"["default-jdk-headless"]"#,
                extras: "",
            },
        }
    }
}

pub fn init(folder: &Path, language: Language) -> Result<()> {
    let starter = language.starter();
    let assignment = include_str!("../../starters/assignment.toml")
        .replace("@EXTRAS@\n", starter.extras)
        .replace("@FILE@", starter.file)
        .replace("@BUILD@", starter.build)
        .replace("@RUN@", starter.run)
        .replace("@PACKAGES@", starter.packages);
    let (right, wrong) = starter.mistake;
    let mut tree = Tree::default();
    tree.text("assignment.toml", assignment);
    tree.text(Path::new("reference").join(starter.file), starter.solution);
    tree.text(
        Path::new("samples/starts-at-zero").join(starter.file),
        starter.solution.replace(right, wrong),
    );
    tree.create(folder)
}
