use e2e::on;

use crate::*;

#[test]
fn links_and_pipes_in_a_folder_are_left_out() {
    on(USUAL, |w| {
        assignment(
            w,
            &tests(&[("t", "run = 'ls'\nstdout = \"plain\\n\"")]),
            &[],
        );
        fill(w, HAND_IN, &[("plain", "")]);
        w.sh(
            "mkfifo fifo; ln -s /srv/hw/assignment.toml answer; ln -s /srv/hw folder; ln -s . loop",
        )
        .cwd(HAND_IN)
        .ok();
        all_are(&run(w, &["--format", "json"]).json(), "passed");
    });
}
