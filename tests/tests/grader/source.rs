use e2e::{json, on};

use crate::*;

#[test]
fn a_gate_sees_the_file_as_handed_in_and_keeps_the_builds_points() {
    on(Host::WORKING, |w| {
        let toml =
            "[build]\nrun = 'sh make.sh -DFAST'\npoints = 5\n[[source]]\nbanned_functions = ['gets']\ngate = true\n"
                .to_owned();
        assignment(w, &(toml + &tests(&[("t", "run = 'true'")])), &[]);
        let source = "#include \"made.h\"\n#ifdef FAST\n#define GET gets\n#endif\nvoid f(char *s) { GET(s); }";
        let results = grade(
            w,
            &[("a.c", source), ("make.sh", "touch made.h; echo > a.c")],
        );
        results
            .exits(0)
            .has(json!({"score": 5.0, "tests": [{}, {"status": "failed"}, {"status": "skipped", "max_score": 1.0}]}));
        named(&results, "source rules").says("message", "a.c:5 uses gets");
    });
}
