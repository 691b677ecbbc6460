//! What an earlier build left in a submission, which must not take the place of the source.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use super::entry::Files;
use super::names;
use super::wanted::Wanted;

/// Compilers' outputs, which are stale where a source has the same stem.
const COMPILED: &str = "beam cma cmi cmo cmx cmxa dyn_hi dyn_o elc gcda gcno hi lo o pcm pyc pyo";
/// A precompiled header is used in place of the header, however old it is.
const ALWAYS_COMPILED: &str = "gch pch tsbuildinfo";
/// These hold the paths and the compiler of the student's machine.
const BUILD_STATE: &str = "CMakeCache.txt CMakeFiles cmake_install.cmake .ninja_deps .ninja_log";
/// Sources from which a tool generates other sources.
const GENERATORS: &str = "l lex mll mly ts tsx y";

/// ELF, an archive of objects, or the usual program of macOS or Windows.
pub fn is_common_binary(start: &[u8]) -> bool {
    let magics: [&[u8]; 5] = [
        b"\x7fELF",
        b"!<arch>\n",
        b"\xcf\xfa\xed\xfe",
        b"\xca\xfe\xba\xbe\0\0\0\x02",
        b"MZ\x90\0",
    ];
    magics.iter().any(|magic| start.starts_with(magic))
}

pub struct Products<'a> {
    wanted: &'a Wanted<'a>,
    /// The own names of the student's and the supplied sources.
    sources: HashSet<&'a str>,
    stems: HashSet<&'a str>,
    generator_stems: HashSet<&'a str>,
    has_fortran: bool,
    long_ago: SystemTime,
}

impl<'a> Products<'a> {
    pub fn new(files: &'a Files, wanted: &'a Wanted) -> Self {
        let all = files.keys().chain(wanted.supplied.keys());
        let sources: HashSet<&str> = (all.filter(|name| names::is_source(name)))
            .map(|name| names::base(name))
            .collect();
        let with_extension = |list: &'static str| {
            let sources = sources.iter().copied();
            sources.filter(move |name| names::is_among(names::extension(name), list))
        };
        Self {
            wanted,
            stems: sources.iter().map(|name| first_stem(name)).collect(),
            generator_stems: with_extension(GENERATORS).map(first_stem).collect(),
            has_fortran: with_extension("f f90 F90 f95 f03").next().is_some(),
            long_ago: SystemTime::now() - Duration::from_secs(3600),
            sources,
        }
    }

    /// Whether the file that begins with `start` is left out.
    pub fn is_stale(&self, name: &str, start: &[u8]) -> bool {
        let wanted = self.wanted;
        if is_common_binary(start) {
            return !wanted.rules.required.iter().any(|it| it.text == name);
        }
        let extension = names::extension(name);
        let has_source = self.stems.contains(first_stem(name));
        let is_product = match extension {
            "class" => self.is_class_rebuilt(name, start),
            "obj" => is_coff(start),
            // Unless it is the language D, it lists the headers of the student's machine for make.
            "d" => is_dependency_list(start),
            "mod" | "smod" => self.has_fortran && start.contains(&0),
            _ => {
                names::is_among(extension, ALWAYS_COMPILED)
                    || has_source && names::is_among(extension, COMPILED)
                    || extension == "o" && is_coff(start)
                    || is_rare_binary(start)
                    || name
                        .split('/')
                        .any(|it| names::is_among(it, BUILD_STATE) || it.ends_with(".gch"))
            }
        };
        is_product && !wanted.lists_kind_of(name)
    }

    /// The time of a file that a tool may have made: older than any source, so that `make` and its kin make it again.
    pub fn backdated(&self, name: &str) -> Option<SystemTime> {
        let is_generated = self.generator_stems.contains(first_stem(name))
            && !names::is_among(names::extension(name), GENERATORS);
        (is_generated || !names::is_work(name)).then_some(self.long_ago)
    }

    /// A class with no source is a library, and an assignment that compiles nothing needs its classes.
    fn is_class_rebuilt(&self, name: &str, class: &[u8]) -> bool {
        let wanted = self.wanted;
        let compiles =
            wanted.has_build || wanted.runs("javac make") || wanted.commands_say(".java");
        if !compiles && wanted.runs("java") {
            return false;
        }
        let outer = names::stem(name).split('$').next().unwrap_or_default();
        // A class names its source file, after the two bytes of that name's length.
        let names_its_source = |end: usize| {
            let start = class[..end]
                .iter()
                .rev()
                .take(256)
                .position(|byte| *byte == 0);
            let own = start.and_then(|back| class.get(end - back + 1..end + ".java".len()));
            own.is_some_and(|own| self.sources.contains(&*String::from_utf8_lossy(own)))
        };
        ["java", "kt", "scala", "groovy"]
            .iter()
            .any(|language| self.sources.contains(&*format!("{outer}.{language}")))
            || memchr::memmem::find_iter(class, ".java")
                .take(100)
                .any(names_its_source)
    }
}

/// `a` for `src/a.tab.c` and `a.c.o`.
fn first_stem(name: &str) -> &str {
    names::base(name).split('.').next().unwrap_or_default()
}

/// An object file for Windows starts with its machine: x86-64, x86 or ARM64, or the mark of a large object.
fn is_coff(start: &[u8]) -> bool {
    matches!(
        start,
        [0x64, 0x86, _, 0, ..]
            | [0x4c, 0x01, _, 0, ..]
            | [0x64, 0xaa, _, 0, ..]
            | [0, 0, 0xff, 0xff, ..]
    )
}

fn is_rare_binary(start: &[u8]) -> bool {
    let is_windows_program = || {
        let header = u32::from_le_bytes(start.get(0x3c..0x40)?.try_into().ok()?);
        Some(start.get(header as usize..)?.starts_with(b"PE\0\0"))
    };
    match start {
        [b'M', b'Z', ..] => is_windows_program() == Some(true),
        [0xce, 0xfa, 0xed, 0xfe, ..] | [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..] => true,
        // A Java class starts alike, but has a version of 45 or more here.
        [0xca, 0xfe, 0xba, 0xbe | 0xbf, 0, 0, 0, architectures, ..] => *architectures < 45,
        _ => start.starts_with(b"!<thin>\n"),
    }
}

fn is_dependency_list(start: &[u8]) -> bool {
    let mut words = start.split(u8::is_ascii_whitespace).take(2);
    words.any(|word| word.ends_with(b".o:") || word.ends_with(b".d:"))
}
