//! The tools that some tests need, each as a command that succeeds where it is installed.

use std::io::Write;

use crate::World;

pub const CARGO: &str = "cargo --version";
pub const CATCH2: &str = "test -d /usr/include/catch2";
pub const CMAKE: &str = "cmake --version";
pub const GTEST: &str = "test -e /usr/include/gtest/gtest.h";
pub const GCC: &str = "gcc --version";
pub const GO: &str = "go version";
pub const GROFF: &str = "groff -man -Tascii";
pub const GXX: &str = "g++ --version";
pub const JDK: &str = "command -v javac";
pub const JUNIT: &str = "test -e /usr/share/java/junit-platform-console.jar";
pub const JUNIT4: &str = "test -e /usr/share/java/junit4.jar";
pub const MAKE: &str = "make --version";
pub const PYTEST: &str = "python3 -c 'import pytest'";
pub const PYTHON: &str = "python3 --version";
pub const SANITIZER: &str = "test -e $(gcc -print-file-name=libasan.so || echo none)";
pub const THREAD_SANITIZER: &str = "echo 'int main(){}' | gcc -fsanitize=thread -xc - && ./a.out";
pub const VALGRIND: &str = "command -v valgrind";

/// Whether the test must be skipped. With `CI=true` it fails instead.
#[track_caller]
pub fn lacks(tools: &[&str]) -> bool {
    let w = World::new();
    let Some(tool) = tools.iter().find(|tool| w.sh(tool).run().code != 0) else {
        return false;
    };
    let why = format!("a tool is missing, since `{tool}` fails");
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{why}");
    let name = std::thread::current().name().unwrap_or_default().to_owned();
    // The harness would swallow eprintln!.
    _ = writeln!(std::io::stderr(), "SKIPPED {name}: {why}");
    true
}
