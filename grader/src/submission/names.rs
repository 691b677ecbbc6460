//! What a file's name says about it.

use std::sync::LazyLock;

use regex::Regex;

const SOURCE_EXTENSIONS: &str = "adb ads asm bash c c++ cc cjs clj cpp cs cu cxx dart erl ex exs f f03 f90 f95 go groovy h hh \
    hpp hs hxx inl ipynb java jl js jsx kt kts l lex lhs lisp lua m mjs ml mli mll mly nim pas php pl py r rb rkt rs s scala scm sh \
    sml sql sv swift tex tpp ts tsx v vhd vhdl y zig";

/// Each tool, and the file that it reads without being told to.
pub const BUILD_FILES: [(&str, &str); 9] = [
    ("make", "Makefile"),
    ("make", "makefile"),
    ("make", "GNUmakefile"),
    ("cmake", "CMakeLists.txt"),
    ("cargo", "Cargo.toml"),
    ("go", "go.mod"),
    ("gradle", "build.gradle"),
    ("mvn", "pom.xml"),
    ("npm", "package.json"),
];

/// The folder with its last `/`, and the file's own name.
pub fn split(name: &str) -> (&str, &str) {
    name.split_at(name.rfind('/').map_or(0, |at| at + 1))
}

pub fn base(name: &str) -> &str {
    split(name).1
}

/// The file's own name, less its last extension.
pub fn stem(name: &str) -> &str {
    let base = base(name);
    base.rsplit_once('.').map_or(base, |(stem, _)| stem)
}

pub fn extension(name: &str) -> &str {
    base(name).rsplit_once('.').map_or("", |(_, end)| end)
}

/// Whether `word` is one of `list`, which has spaces between them.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|other| other == word)
}

pub fn is_source(name: &str) -> bool {
    static EXTENSIONS: LazyLock<Vec<&str>> =
        LazyLock::new(|| SOURCE_EXTENSIONS.split_ascii_whitespace().collect());
    let extension = extension(name);
    EXTENSIONS
        .iter()
        .any(|other| other.eq_ignore_ascii_case(extension))
}

pub fn is_makefile(name: &str) -> bool {
    extension(name) == "mk"
        || ["makefile", "gnumakefile"]
            .iter()
            .any(|other| other.eq_ignore_ascii_case(base(name)))
}

pub fn is_build_file(name: &str) -> bool {
    is_makefile(name) || BUILD_FILES.iter().any(|(_, file)| *file == base(name))
}

/// Text that a person wrote for a compiler, an interpreter or a build tool.
pub fn is_work(name: &str) -> bool {
    is_source(name) || is_build_file(name)
}

/// A name that a file may have had before a browser, a file manager, an editor or a course's site changed it.
pub struct Original {
    pub name: String,
    /// Nobody chooses a name such as `main (1).c`, but `part-1.c` may be meant.
    pub is_sure: bool,
}

/// Nearest first: `a-1 (2).c` was `a-1.c`, which may have been `a.c`.
pub fn originals(name: &str) -> Vec<Original> {
    static MARKS: LazyLock<[(Regex, bool); 5]> = LazyLock::new(|| {
        let before_extension = |mark| format!(r"^(.+?)(?:{mark})((?:\.[0-9A-Za-z+]+)*)$");
        let uuid = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";
        let whole = |text: &str| Regex::new(text).expect("the pattern is valid");
        [
            (whole(&before_extension(r" ?\([0-9]{1,3}\)")), true),
            (whole(&before_extension(" - Copy| copy| copy [0-9]+")), true),
            (whole("^Copy of (.+)()$"), true),
            (
                whole(&before_extension(&format!("[- ][0-9]{{1,2}}|-{uuid}"))),
                false,
            ),
            (whole(r"^(.+\.[0-9A-Za-z]+|[Mm]akefile)\.txt()$"), false),
        ]
    });
    let (folder, own) = split(name);
    // Most names have no mark, and then no pattern need be compiled.
    if !own.contains([' ', '(', '-']) && !own.ends_with(".txt") {
        return Vec::new();
    }
    let unmark = |(own, was_sure): &(String, bool)| {
        MARKS.iter().find_map(|(mark, is_sure)| {
            let [start, end] = mark.captures(own)?.extract().1;
            Some((format!("{start}{end}"), *was_sure && *is_sure))
        })
    };
    std::iter::successors(Some((own.to_owned(), true)), unmark)
        .skip(1)
        .take(3)
        .filter(|(own, _)| own != "." && own != "..")
        .map(|(own, is_sure)| Original {
            name: format!("{folder}{own}"),
            is_sure,
        })
        .collect()
}
