use e2e::{Value, World, json, on};

use crate::{LAPTOP, assert_mentions, assert_refused, grade};

pub const SOLUTION: &str = "read name; printf '\\n Hello,\\r\\n%s 42  \\n\\n' \"$name\"\n";

pub fn tests() -> Value {
    json!({"tests": [
        {"name": "exact", "setup": "sudo -H pip3 install pytest; cat; echo noise; cp greet.sh built", "run": "sh built",
         "input": "Ada", "output": "Hello,\nAda 42\n", "comparison": "exact", "timeout": 10, "points": 1},
        {"name": "included", "setup": "", "run": "echo 'Bo\\nCy' | sh built", "input": "", "output": " Bo 42\n",
         "comparison": "included", "timeout": null, "points": "10"},
        {"name": "regex", "run": "sh built", "input": "{x}", "output": "^Hello,[^]{x} \\d+$", "comparison": "regex", "points": 100},
        {"name": "status", "run": "sh built </dev/null", "input": "", "output": "", "comparison": "exact", "points": 1000},
        {"name": "no points", "setup": "test -e greet.sh", "run": "true", "points": null},
    ]})
}

fn import(w: &World, document: &Value) -> String {
    w.write(
        "old/.github/classroom/autograding.json",
        format!("\u{feff}{document:#}"),
    );
    w.call(&["grader", "import", "old", "hw"]).ok().stdout
}

#[test]
fn scores_as_classroom_did() {
    on(LAPTOP, |w| {
        assert_mentions(
            &import(w, &tests()),
            &["`sudo -H pip3 install pytest` moved to [package]"],
        );
        assert_mentions(
            &w.read("hw/assignment.toml"),
            &["timeout = \"600s\"", "timeout = \"60s\""],
        );
        assert_mentions(&w.read("hw/install.sh"), &["pip3 install pytest"]);
        for (program, score) in [
            (SOLUTION.into(), 1111),
            (SOLUTION.replace("Hello,", "Hello, "), 1010),
            (SOLUTION.replace("42", "٤٢"), 1000),
            (format!("{SOLUTION}echo more"), 1010),
            (format!("{SOLUTION}exit 1"), 0),
        ] {
            grade(w, &[("greet.sh", &program)]).has(json!({"score": score, "max_score": 1111}));
        }
        let failed = json!({"status": "failed"});
        grade(w, &[("other.sh", SOLUTION)])
            .has(json!({"score": 0, "tests": [{}, {}, {}, {}, failed]}));
    });
}

#[test]
fn lists_what_it_cannot_carry_over() {
    on(LAPTOP, |w| {
        let document = json!({"tests": [
            {"name": "ahead\n[x]", "run": "echo a", "output": "(?=a)", "comparison": "regex"},
            {"name": "node", "setup": "npm install || true", "run": "echo \"'''\"", "output": "'", "comparison": "Exact", "hint": 1},
        ]});
        assert_mentions(
            &import(w, &document),
            &[
                "(?=a)",
                "npm install",
                "\"Exact\"",
                "\"hint\"",
                "No test had points",
            ],
        );
        w.sh("sed -i 's/^npm install/true/' hw/assignment.toml")
            .ok();
        grade(w, &[("a", "")]).has(json!({"score": 1, "max_score": 1}));
    });
}

#[test]
fn names_the_place_of_a_mistake() {
    on(LAPTOP, |w| {
        for (text, cause) in [
            ("{\"tests\": [\n{\"run\": \"a\"},]}", "line 2"),
            ("{\"tests\": []}", "\"tests\""),
            (
                "{\"tests\": [{\"run\": \"a\"}, {\"name\": \"b\"}]}",
                "test 2",
            ),
            (
                "{\"tests\": [{\"run\": \"a\", \"points\": \"1,5\"}]}",
                "\"points\"",
            ),
            (&"[".repeat(100_000), "recursion"),
        ] {
            w.write("autograding.json", text);
            assert_refused(
                w.call(&["grader", "import", "autograding.json", "hw"])
                    .run(),
                2,
                &["autograding.json", cause],
            );
            assert!(!w.exists("hw"));
        }
    });
}
