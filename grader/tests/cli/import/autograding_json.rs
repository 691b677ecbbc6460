use super::courses::autograding_json::{SOLUTION, tests};
use super::grade;
use crate::*;

fn import(w: &World, document: &Value) -> String {
    w.write(
        "old/.github/classroom/autograding.json",
        format!("\u{feff}{document:#}"),
    );
    w.call(&["grader", "import", "old", "hw"]).ok().stdout
}

#[test]
fn scores_as_classroom_did() {
    let w = &World::new();
    assert_mentions(
        &import(w, &tests()),
        &["`sudo -H pip3 install pytest` moved to [package]"],
    );
    assert_mentions(
        &w.read("hw/assignment.toml"),
        &["timeout = \"600s\"", "timeout = \"60s\""],
    );
    assert_mentions(&w.read("hw/assignment.toml"), &["pip = [\"pytest\"]"]);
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
    grade(w, &[("other.sh", SOLUTION)]).has(json!({"score": 0, "tests": [{}, {}, {}, {}, failed]}));
}

#[test]
fn lists_what_it_cannot_carry_over() {
    let w = &World::new();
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
}

#[test]
fn names_the_place_of_a_mistake() {
    let w = &World::new();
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
}
