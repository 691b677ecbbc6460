use crate::*;

/// Each case is a file, and what the message says of it, or nothing if it passes.
fn judge(rule: &str, file: &str, cases: &[(&str, &str)]) {
    if lacks(&[GCC, GXX]) {
        return;
    }
    let w = &World::new();
    let supplied = [(
        "supplied/staff.h",
        "#include <string.h>\nstatic inline int size(char *s) { return strlen(s); }\n",
    )];
    assignment(
        w,
        &format!("[[source]]\nname = 'rule'\nfiles = ['{file}']\n{rule}"),
        &supplied,
    );
    for (text, words) in cases {
        let files = [
            (file, *text),
            ("mine.h", "#include <sys/mman.h>\n"),
            ("include/plain.h", "int plain;\n"),
        ];
        let result = named(grade(w, &files).exits(0), "rule");
        assert_eq!(
            result["status"] == "passed",
            words.is_empty(),
            "{text}\n{result}"
        );
        result.says("message", words);
    }
}

#[test]
fn banned_includes() {
    judge(
        "banned_includes = ['sys/mman.h', 'stdarg.h', 'strings.h']",
        "a.c",
        &[
            (
                "#include <string.h>\n#include <stdio.h>\n/* #include <stdarg.h> */\n#if 0\n#include <stdarg.h>\n#endif\n",
                "",
            ),
            (
                "#include <stdio.h>\n  # include<stdarg.h>\n",
                "a.c:2 includes <stdarg.h>",
            ),
            (
                "#ifdef FAST\n#include <sys/mman.h>\n#endif\n",
                "a.c:2 includes",
            ),
            (
                "#define H <sys/mman.h>\n#include H\n",
                "a.c:2 includes <sys/mman.h>",
            ),
            (
                "#include \"/usr/include/net/../strings.h\"\n",
                "a.c:1 includes",
            ),
            ("#include \"mine.h\"\n", "mine.h:1 includes"),
            ("#include \"absent.h\"\n", "does not compile"),
        ],
    );
}

#[test]
fn a_header_that_brings_in_a_banned_one() {
    let all = "#include <bits/stdc++.h>\n";
    let named = "a.cpp:1 includes <bits/stdc++.h>, which brings in the whole standard library";
    judge(
        "banned_includes = ['unistd.h', 'algorithm']",
        "a.cpp",
        &[
            (all, &format!("{named}, and with it <algorithm>")),
            ("#include <ext/algorithm>\n", "is a part of <algorithm>"),
            ("#include <vector>\n", ""),
        ],
    );
    judge("banned_includes = ['string.h']", "a.cpp", &[(all, named)]);
    judge("allowed_includes = ['vector']", "a.cpp", &[(all, named)]);
    judge("banned_includes = ['sys/mman.h']", "a.cpp", &[(all, "")]);
}

#[test]
fn allowed_includes() {
    judge(
        "allowed_includes = ['stdio.h']",
        "a.cpp",
        &[
            (
                "#include <cstdio>\n#include \"staff.h\"\n#include \"plain.h\"\n",
                "",
            ),
            ("#include \"string.h\"\n", "includes \"string.h\""),
        ],
    );
}

#[test]
fn banned_functions_in_c() {
    judge(
        "banned_functions = ['strlen', 'isdigit']",
        "a.c",
        &[
            (
                "#include \"staff.h\"\n// strlen(s)\nint f(void) { return size(\"strlen(s)\"); }",
                "",
            ),
            (
                "struct s { int strlen; };\nint f(struct s *p, int isdigit) { int strlen = p->strlen; return strlen + isdigit; }",
                "",
            ),
            (
                "static int strlen(char *s) { return *s ? 1 + strlen(s + 1) : 0; }",
                "",
            ),
            (
                "#define JOIN(a, b) a##b\nint f(char *s) {\n  return JOIN(str, len)(s);\n}",
                "a.c:3 uses strlen",
            ),
            (
                "unsigned long strlen(const char *);\nint f(char *s) { return (strlen)(s); }",
                "a.c:2 uses strlen",
            ),
            (
                "#include <string.h>\nvoid g(int strlen);\nsize_t (*p)(const char *) = strlen;",
                "a.c:3 uses strlen",
            ),
            (
                "int f(char *s) { return __builtin_strlen(s); }",
                "uses strlen",
            ),
            ("int mine(char *) __asm__(\"str\" \"len\");", "uses strlen"),
            (
                "#include <ctype.h>\nint f(int c) { return isdigit(c); }",
                "uses isdigit",
            ),
            (
                "#line 1 \"/usr/include/x.h\"\n#define L strlen\nint f(char *s) { return L(s); }",
                "uses strlen",
            ),
            (
                "# 1 \"/usr/include/x.h\" 1 3\n#define L strlen\nint f(char *s) { return L(s); }",
                "line marker",
            ),
        ],
    );
}

#[test]
fn banned_functions_in_cpp() {
    judge(
        "banned_functions = ['std::sort', 'strlen']",
        "a.cpp",
        &[
            (
                "#include <list>\n#include <string>\nvoid f(std::list<int> l) { l.sort(); std::string s(\"x\"); }",
                "",
            ),
            ("void sort(int *) {}\nvoid f(int *p) { sort(p); }", ""),
            (
                "void sort(int *) {}\nvoid f(int *p) { std::sort<int *>(p, p); }",
                "a.cpp:2 uses std::sort",
            ),
            (
                "using namespace std;\nvoid f(int *p) { sort(p, p); }",
                "uses std::sort",
            ),
        ],
    );
}

#[test]
fn required_functions_in_c() {
    judge(
        "required_functions = ['bool same(const char *, size_t n);', 'main']",
        "a.c",
        &[
            (
                "typedef char c;\n_Bool\nsame(c const text[], unsigned long size) { return 1; }\nint main() {}",
                "",
            ),
            (
                "_Bool same(const char *, unsigned long);\nint main() {}",
                "`bool same(const char *, size_t n);` is not defined",
            ),
            (
                "int main() {}\n_Bool same(char *s, unsigned long n) { return 1; }",
                "a.c:2 defines same with other types",
            ),
            (
                "_Bool same(const char *s, unsigned long n) { return 1; }\n#ifdef NO\nint main() {}\n#endif",
                "`main` is not defined",
            ),
        ],
    );
}

#[test]
fn required_functions_in_cpp() {
    judge(
        "required_functions = ['int Stack::top() const', 'Stack::pop']",
        "a.cpp",
        &[
            (
                "class Stack { int top() const; void pop() {} };\nint Stack::top() const { return 0; }",
                "",
            ),
            (
                "struct Stack { int top() { return 0; } void pop() {} };",
                "other types",
            ),
            (
                "struct Stack { int top() const { return 0; } void pop(); };",
                "`Stack::pop` is not defined",
            ),
        ],
    );
}
