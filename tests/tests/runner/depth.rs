//! Trees so deep that they could harm the kernel under the tests. Only the `qemu` suite runs these.

use e2e::{Host, WORK, json, on};

use crate::fixtures::*;

#[test]
#[ignore = "for a virtual machine only"]
fn a_tree_30_000_deep_is_handed_back_and_removed() {
    on(Host::WORKING, |w| {
        assert!(w.native, "this is for a virtual machine only");
        let before = w.list("/tmp");
        // Landlock makes each level cost the command as much as its depth, so the trees are dug beforehand.
        w.sh("mkdir kept doomed; (cd kept; probe use depth 30000); cd doomed; probe use comb 30000").ok();
        let report =
            w.runner_sh(&["--max-disk", "1G", "--timeout", "none"], "mv doomed $TMPDIR || mv doomed kept").json();
        report.has(json!({"exit_code": 0, "warnings": []}));
        assert_eq!((w.list("/tmp"), owner(w, WORK)), (before, (w.uid, w.uid)));
    });
}
