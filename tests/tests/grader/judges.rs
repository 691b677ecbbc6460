use e2e::{json, on};

use crate::*;

#[test]
fn a_checker_gets_the_report_and_only_regular_files() {
    on(USUAL, |w| {
        let checker = "import json, os, sys\nreport = json.load(sys.stdin)\nprint('noise')\n\
            print(json.dumps({'passed': False, 'score': 0.25, 'output': report['stdout'] + str(sorted(os.listdir(os.environ['GRADER_WORKDIR'])))}))";
        let list = [
            (
                "run",
                "run = 'echo hi; touch made; mkfifo fifo; ln -s /srv/hw/check.py link'\npoints = 4",
            ),
            ("no run", ""),
            (
                "failed first",
                "run = 'false'\nchecker = 'touch /srv/work/ran'",
            ),
        ];
        assignment(
            w,
            &("[defaults]\nchecker = 'python3 check.py'\n".to_owned() + &tests(&list)),
            &[("check.py", checker)],
        );
        let results = grade(w, &[("given", "")]);
        named(results.exits(0), "run")
            .has(json!({"score": 1.0, "status": "failed", "message": "hi"}))
            .says("output", "['given', 'made']");
        named(&results, "no run").says("output", "['given']");
        assert!(!w.exists("ran"));
    });
}

#[test]
fn valgrind_reports_from_a_throwaway_user() {
    on(&[Host::Gradescope], |w| {
        let toml = "[build]\nrun = 'gcc -g -o p p.c'\n".to_owned()
            + &tests(&[("t", "run = './p | cat'\nmemcheck_points = 1")]);
        assignment(w, &toml, &[]);
        let results = grade(
            w,
            &[(
                "p.c",
                "#include <stdlib.h>\nint main(void) { return !malloc(8); }",
            )],
        );
        named(results.exits(0), "t (memory)").says("message", "8 bytes, allocated at p.c:2");
    });
}
