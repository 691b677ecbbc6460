//! Trees so deep that they could harm the kernel under the tests. Only the `qemu` suite runs these.

use e2e::{Host, json, on};

use crate::fixtures::*;

#[test]
#[ignore = "for a virtual machine only"]
fn a_tree_30_000_deep_is_measured_handed_back_and_removed() {
    on(&[Host::Landlock, Host::Privileged], |w| {
        assert!(w.native, "this is for a virtual machine only");
        let tidy = Tidy::new(w);
        // Under Landlock each level costs the command as much as its depth, so the tree is dug beforehand.
        w.sh("probe use comb 30000").ok();
        let script = if w.host.has_mounts() {
            "touch new"
        } else {
            "mv d $TMPDIR"
        };
        let report = w
            .runner_sh(&["--max-disk", "1G", "--timeout", "none"], script)
            .json();
        report.has(json!({"exit_code": 0, "warnings": []}));
        // Each level in turn is brought to the top, since no tool here could remove them all.
        while w.exists("d") {
            assert_eq!(owner(w, "d"), (w.uid, w.uid));
            std::fs::rename("d", "top").unwrap();
            let _ = std::fs::rename("top/d", "d");
            std::fs::remove_dir_all("top").unwrap();
        }
        tidy.check();
    });
}
