//! What stays open on a host, given the layers that runs get there.

use caps::{CapSet, Capability};
use runner::{Isolation, Layer};

use super::Promise::{self, Files, Limits, Network, Processes};
use crate::host::Host;

pub fn on_this_host(isolation: &Isolation, host: &Host) -> Vec<(Promise, &'static str)> {
    let has = |layer| isolation.files.contains(&layer);
    let (uid, mounts, landlock) = (has(Layer::Uid), has(Layer::Mounts), has(Layer::Landlock));
    let sees_abstract_sockets =
        !host.landlock_has_scopes() && !isolation.network.contains(&Layer::Namespace);
    let cannot_check_sockets = if mounts {
        sees_abstract_sockets
    } else {
        !host.copies_descriptors && !host.landlock_covers_socket_paths()
    };
    let locks_oom_score = uid
        && caps::has_cap(None, CapSet::Effective, Capability::CAP_SYS_RESOURCE).unwrap_or(false);
    let openings = [
        (
            Files,
            !mounts,
            "the names and sizes of hidden files can be looked up, but not listed",
        ),
        (Files, !mounts, "/dev/shm is shared with the host"),
        (
            Files,
            !mounts,
            "--hide and --ro inside a writable directory are refused",
        ),
        (
            Files,
            !mounts && landlock,
            "inotify is off, because it would reveal hidden names",
        ),
        (
            Files,
            !mounts && !uid,
            "what the command leaves in /dev/shm is not removed",
        ),
        (
            Files,
            !mounts && uid,
            "/tmp and /var/tmp are shared with the host, and the command's uid has no entry in /etc/passwd",
        ),
        (
            Files,
            !mounts && !uid,
            "/tmp and /var/tmp are closed, so programs that ignore $TMPDIR need --rw /tmp",
        ),
        (
            Files,
            !mounts && !uid,
            "the command cannot make terminals of its own, or set extended attributes",
        ),
        (
            Files,
            !mounts && !landlock,
            "what is not hidden is as open as it is to any stranger",
        ),
        (
            Files,
            !mounts && !landlock,
            "what is created beside the work directory after the start is as readable as its mode says",
        ),
        (
            Network,
            !mounts && !host.offline,
            "--net loopback is refused, because this host has another interface",
        ),
        (
            Network,
            uid && (sees_abstract_sockets || !mounts && !host.landlock_covers_socket_paths()),
            "Unix sockets that are open to every user can be reached",
        ),
        (
            Network,
            !uid && cannot_check_sockets,
            "the command cannot have Unix sockets of its own, other than socketpair",
        ),
        (
            Processes,
            !mounts,
            "the command lines of other processes can be read",
        ),
        (
            Processes,
            !mounts && !uid,
            "the oom_score_adj of the caller's other processes can be raised",
        ),
        (
            Processes,
            !mounts && uid,
            "killing both of runner's own processes at once leaves survivors, until the next run",
        ),
        (
            Processes,
            !mounts && !uid,
            "killing both of runner's own processes at once leaves survivors",
        ),
        (
            Limits,
            true,
            "--cpu, --memory and --max-disk are sampled, and can miss what a program takes pains to hide",
        ),
        (
            Limits,
            !uid,
            "between samples, a fork storm can pass --max-processes",
        ),
        (
            Limits,
            !locks_oom_score,
            "between samples, the command can lower its oom_score_adj",
        ),
    ];
    openings
        .into_iter()
        .filter(|(_, applies, _)| *applies)
        .map(|(promise, _, text)| (promise, text))
        .collect()
}
