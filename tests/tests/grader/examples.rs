use e2e::{REPO, on};

use crate::*;

fn is_fit(host: Host, name: &str, sample: &str, feedback: &[&str]) {
    on(&[host], |w| {
        w.copy(format!("{REPO}/examples/{name}"), HW);
        ends(
            &w.call(&["grader", "check", HW]).run(),
            0,
            &["is fit to release"],
        );
        ends(
            &w.call(&["grader", "run", HW, &format!("{HW}/samples/{sample}")])
                .run(),
            0,
            feedback,
        );
    });
}

#[test]
fn the_c_example() {
    is_fit(
        Host::Gradescope,
        "c",
        "sloppy",
        &[
            "`abca: yes`, but should be `abca: no`",
            "palindrome.c:11",
            "Score: 4/10",
        ],
    );
}

#[test]
fn the_python_example_with_pytest() {
    is_fit(
        Host::Docker,
        "python",
        "upper-median",
        &["test_median_of_an_even_count", "assert 4 == 3"],
    );
}
