//! Whether staff's own text builds without debug information.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::checks::ending::pattern;
use crate::model::assignment::{Part, staff_files};
use crate::support::files::read_staff_text;
use crate::support::shell;

/// For `grader check`.
pub fn advice(part: &Part) -> Option<&'static str> {
    static COMPILER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)(?:^|[\s=/-])(?:gcc|g\+\+|cc|c\+\+|clang(?:\+\+)?|rustc)(?:-[0-9]+)?(?:\s|$)|\$[({](?:CC|CXX)[)}]|CFLAGS|CXXFLAGS|add_executable|cargo .*--release",
        )
    });
    static FLAG: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"[\s="'(]-g(?:[1-3]|gdb[1-3]?|dwarf(?:-[0-9])?|line-tables-only)?(?:[\s"');]|$)|debuginfo|\bDebug\b|RelWithDebInfo|\bdebug *= *(?:true|[12"])|_DEBUG=(?:true|[12])"#,
        )
    });
    let commands = part
        .steps()
        .filter_map(|step| Some(step.command.as_ref()?.text()));
    let mut text =
        Vec::from_iter(part.build.iter().map(|it| it.run.as_str()).chain(commands)).join("\n");
    let words: Vec<String> = shell::read(&text)
        .calls
        .into_iter()
        .flat_map(|it| it.words)
        .map(|it| it.text)
        .collect();
    let is_used = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let tool = match &*name {
            "Makefile" | "makefile" | "GNUmakefile" => "make",
            "CMakeLists.txt" => "cmake",
            "Cargo.toml" => "cargo",
            _ if name.ends_with(".mk") => "make",
            _ if name.ends_with(".sh") => &name,
            _ => return false,
        };
        words
            .iter()
            .any(|word| word.rsplit('/').next() == Some(tool))
    };
    let supplied = staff_files(&part.supplied)
        .ok()?
        .into_iter()
        .map(|(_, from)| from);
    let of_reference = part
        .reference
        .iter()
        .flat_map(walkdir::WalkDir::new)
        .flatten()
        .map(|it| it.into_path());
    for path in supplied.chain(of_reference).filter(|path| is_used(path)) {
        text += "\n";
        text += &read_staff_text(&path).unwrap_or_default();
    }
    (COMPILER.is_match(&text) && !FLAG.is_match(&text)).then_some(
        "the program is compiled without -g, so a crash or a timeout names only a function: add -g, and students see their own line",
    )
}
