//! Each host is what its name says.

use e2e::{Host, on_emulated};

#[test]
fn emulated_hosts_offer_what_they_stand_for() {
    on_emulated(Host::ALL, |w| {
        assert_eq!(w.sh("id -u").ok().stdout.trim() == "0", w.host.is_root());
        let user = if w.host.is_root() { "" } else { "--map-root-user" };
        let mounted = w.sh(&format!("unshare {user} --mount mount -t tmpfs none /tmp")).run();
        assert_eq!(mounted.code == 0, w.host.has_mounts(), "{mounted}");
        assert_eq!(w.sh("unshare --user true").run().code == 0, w.host.has_mounts() || w.host == Host::Ubuntu);
        assert_ne!(w.call_as_root(&["touch", "/usr/changed"]).run().code, 0);
        assert!(w.processes().is_empty());
    });
}
