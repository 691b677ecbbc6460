//! Courses as other tools kept them. The end-to-end tests of the guides import them too.

pub mod autograding_json {
    use serde_json::{Value, json};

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
}

pub mod diff_engine {
    pub const SOLUTION: &str =
        "read n; echo $((n * $(cat factor))); echo done >log.txt; [ $n -gt 0 ]\n";

    pub const COURSE: &[(&str, &str)] = &[
        (
            "grade.sh",
            "#!/bin/sh\nEXPECTED_FILES=\"twice.sh \\\n    factor\"\nMAKE_TARGET=\"twice\"\ntouch $HOME/was-run\n\
         cd MAKE-STUDENT-OUTPUT\ncopy_files_from_dir_if_it_exists ../EXECUTION-FILES\n\
         copy_files_from_dir_if_it_exists ../BUILD-FILES\nmake clean\nmake $MAKE_TARGET\n\
         ../tools/grade-diffs.py ../diffs.sh\n../unit-tests.sh\n",
        ),
        (
            "diffs.sh",
            "#!/usr/bin/env bash\n#@test{\"stdout\": 1}\ncat input.txt\n#@test{\"stdout\": 10}\n./twice < input.txt\n\
         #@test{\"return\": 100, \"stdin\": \"0\"}\n./twice\n#@test{\"filename\": \"log.txt\", \"points\": 0.5}\ntrue\n",
        ),
        (
            "BUILD-FILES/Makefile",
            "twice: twice.sh\n\tsh -n twice.sh && cp twice.sh twice && chmod +x twice\n",
        ),
        ("EXECUTION-FILES/input.txt", "21\n"),
        ("EXECUTION-FILES/factor", "2\n"),
        ("REFERENCE-SOLUTION/twice.sh", SOLUTION),
        ("REFERENCE-SOLUTION/factor", "2\n"),
        ("SAMPLE-SOLUTION-1/twice.sh", "echo 0\n"),
        (
            "apt-get.sh",
            "#apt-get install -y old\napt-get install -y make\n",
        ),
    ];
}

pub mod tritongrader {
    pub const SOLUTION: &str = "read n || exit 3; echo $((n * 2))\n";

    pub const SCRIPT: &str = r#"import os
from tritongrader.autograder import Autograder

open(os.environ["HOME"] + "/was-run", "w")
SOURCE = "twice.sh"
ag = Autograder("Twice", "/autograder/submission/", "/autograder/source/tests/", required_files=[SOURCE],
                supplied_files=["build.sh"], build_command=f"sh build.sh {SOURCE}", compile_points=1)
ag.add_test(BasicTestCase("./twice </dev/null", name="no input", point_value=10, expected_retcode=3))
ag.add_test(CustomTestCase(count_lines, "style", point_value=4))
loader = ag.io_tests_bulk_loader(prefix="IO ", default_timeout=20, commands_prefix="cmd", test_input_prefix="test",
                                 expected_stdout_prefix="out", expected_stderr_prefix="err")
loader.add("1", 100).add_list([(str(n), 1000) for n in range(2, 4)], prefix="secret ", hidden=True)
GradescopeResultsFormatter(src=ag, message="Good luck", hidden_tests_setting="after_published").export()
"#;

    pub const COURSE: &[(&str, &str)] = &[
        ("grade.py", SCRIPT),
        (
            "tests/build.sh",
            "sh -n $1 && cp $1 twice && chmod +x twice\n",
        ),
        ("tests/in/cmd1", "./twice"),
        ("tests/in/test1", "1\n"),
        ("tests/exp/out1", "2\n"),
        ("tests/exp/err1", ""),
        ("tests/in/cmd2", "#!/bin/bash\n./twice <<< 4 | tee kept\n"),
        ("tests/exp/out2", "8\n"),
        ("tests/exp/err2", ""),
        ("tests/in/cmd3", "cat kept"),
        ("tests/exp/out3", "8\n"),
        ("tests/exp/err3", ""),
        ("tests/exp/status-3", "0\n"),
        ("tests/in/cmd4", "echo the script does not list this one"),
        ("tests/exp/out4", ""),
    ];
}
