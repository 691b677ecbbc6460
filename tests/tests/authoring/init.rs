use e2e::on;

use crate::{LAPTOP, assert_refused};

/// Root could write there all the same.
#[test]
fn leaves_nothing_behind_when_it_cannot_finish() {
    on(LAPTOP, |w| {
        w.chmod(w.mkdir("hw/samples"), 0o555);
        assert_refused(w.call(&["grader", "init", "hw"]).run(), 1, &["hw/samples"]);
        assert_eq!(w.list("hw"), ["samples"]);
    });
}
