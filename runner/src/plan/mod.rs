//! A pure function from a request and a host to a plan that keeps every promise, or to a refusal.

pub mod environment;
pub mod files;
pub mod layout;
pub mod rules;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use runner::{Isolation, Layer, Net, Request};

use self::environment::Variables;
use self::files::{Edit, Files};
use self::rules::Rules;
use crate::failure::{Result, refuse};
use crate::host::Host;
use crate::host::account::{Identity, Kind};
use crate::host::places::{Places, Role};

/// All that a plan depends on.
pub struct Situation<'a> {
    pub request: &'a Request,
    pub host: Host,
    pub identity: Identity,
    pub places: Places,
    /// The caller's environment.
    pub variables: Variables,
    /// Makes the name of the scratch directory unique.
    pub random: u64,
}

impl Situation<'_> {
    pub fn paths(&self, role: Role) -> impl Iterator<Item = &Path> {
        self.places
            .roles
            .iter()
            .filter(move |(its, _)| *its == role)
            .map(|(_, path)| path.as_path())
    }

    /// Whether Landlock closes abstract sockets outside the run. MPI ranks wake each other through those.
    pub fn scopes_sockets(&self) -> bool {
        self.host.landlock_has_scopes() && !self.request.mpi
    }

    /// Whether the run has an IPC namespace. MPI ranks share memory through the host's.
    pub fn has_own_ipc(&self) -> bool {
        self.host.namespaces && !self.request.mpi
    }

    pub fn workdir(&self) -> &Path {
        self.paths(Role::Workdir).next().unwrap_or(Path::new("/"))
    }

    fn is(&self, path: &Path, kind: libc::mode_t) -> bool {
        self.places
            .facts
            .get(path)
            .is_some_and(|facts| facts.is(kind))
    }

    fn is_directory(&self, path: &Path) -> bool {
        self.is(path, libc::S_IFDIR)
    }

    /// Whether a directory is closed to the uid that the command changes to. Search permission alone does not
    /// count as open, because an overlapping run may have added it, and will take it back.
    fn is_private(&self, directory: &Path) -> bool {
        let is_closed = |mode, owner| mode & 0o005 != 0o005 && owner != self.identity.uid;
        self.identity.kind != Kind::Caller
            && self
                .places
                .facts
                .get(directory)
                .is_some_and(|facts| is_closed(facts.mode, facts.owner))
    }
}

/// What seccomp does with a group of calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// Another layer keeps them inside the run.
    Open,
    /// The supervisor looks at each.
    Checked,
    Denied,
}

#[derive(Clone, Copy, Debug)]
pub struct Syscalls {
    pub internet: bool,
    pub unix_streams: Guard,
    pub unix_datagrams: Guard,
    pub datagram_pairs: Guard,
    pub signals: Guard,
    /// Changing a process's limits, priority or processors.
    pub tuning: Guard,
    /// Changing a file's mode, group, times or attributes.
    pub metadata: Guard,
    pub truncation: Guard,
    /// Landlock hides files with no mounts behind it, so the calls that slip past it must fail.
    pub landlock_alone: bool,
    /// System V objects.
    pub ipc: Guard,
    /// POSIX message queues.
    pub queues: Guard,
}

impl Syscalls {
    pub fn need_listener(&self) -> bool {
        let Self {
            unix_streams,
            datagram_pairs,
            signals,
            tuning,
            metadata,
            truncation,
            ipc,
            queues,
            ..
        } = *self;
        [
            unix_streams,
            datagram_pairs,
            signals,
            tuning,
            metadata,
            truncation,
            ipc,
            queues,
        ]
        .contains(&Guard::Checked)
    }
}

#[derive(Debug)]
pub struct Plan {
    pub rules: Rules,
    pub files: Files,
    pub syscalls: Syscalls,
    /// `$HOME` and `$TMPDIR`.
    pub scratch: PathBuf,
    pub workdir: PathBuf,
    pub environment: Variables,
    pub isolation: Isolation,
    pub warnings: Vec<String>,
}

/// A network namespace is the slowest to make, so it is tried only where seccomp and Landlock cannot do its job.
pub fn wants_network_namespace(request: &Request, host: &Host) -> bool {
    !request.mpi
        && (request.net == Net::Loopback || request.net == Net::None && !host.landlock_has_scopes())
}

/// Ranks in PID namespaces of their own cannot use UCX's shared memory, and over TCP MPICH 4.0 sometimes hangs in
/// `MPI_Finalize`. So a user's rank that speaks MPICH's protocol does without, where Landlock alone keeps the promises.
pub fn wants_namespaces(situation: &Situation) -> bool {
    let speaks_pmi =
        situation.request.mpi && environment::number(&situation.variables, "PMI_FD").is_some();
    !(speaks_pmi && situation.identity.kind == Kind::Caller && Plan::make(situation).is_ok())
}

impl Plan {
    pub fn make(situation: &Situation) -> Result<Self> {
        check_host(situation)?;
        let scratch = match &situation.places.scratch_parent {
            _ if situation.host.namespaces => layout::MOUNTED_HOME.into(),
            Some(parent) => parent.join(format!("runner-{:016x}", situation.random)),
            None => refuse!(
                "There is no writable temporary directory. Make /tmp writable, for example with docker run --tmpfs /tmp."
            ),
        };
        let (rules, workdir) = Rules::decide(situation, &scratch)?;
        let files = Files::plan(situation, &rules)?;
        let syscalls = syscalls(situation, &rules);
        Ok(Self {
            environment: environment::for_command(situation, &rules, &scratch),
            isolation: isolation(situation, &files, &syscalls),
            warnings: warnings(situation, &rules, &files, workdir.is_none()),
            workdir: workdir.unwrap_or_else(|| scratch.join("work")),
            rules,
            files,
            syscalls,
            scratch,
        })
    }
}

fn check_host(situation: &Situation) -> Result<()> {
    let Situation {
        host,
        request,
        identity,
        ..
    } = situation;
    if !host.seccomp {
        refuse!(
            "This host has no seccomp filters, so nothing could keep the command off the network. Use a kernel with CONFIG_SECCOMP_FILTER."
        );
    }
    if identity.kind == Kind::Caller && !host.namespaces {
        if !host.has_landlock() {
            refuse!(
                "Nothing on this host can hide your files from the command: it has neither user namespaces that can mount, nor \
                 Landlock (ABI 2, Linux 5.19). Start runner as root, or ask the administrator to turn on one of them \
                 (sysctl user.max_user_namespaces, or landlock in the kernel's lsm= list)."
            );
        }
        if !host.listener {
            refuse!(
                "Landlock alone would let the command change the modes of your files, and this host has no seccomp \
                 notification to stop that. Start runner as root, or ask the administrator to turn on user namespaces."
            );
        }
    }
    // gVisor also empties a file on a read-only mount that is opened with O_TRUNC, so namespaces would not fix it.
    if !host.guards_environments {
        refuse!(
            "This host's /proc is missing, or lets anyone read every process's environment, as gVisor's does. Mount /proc, or \
             use a container runtime that runs on the Linux kernel itself, such as runc."
        );
    }
    if request.net == Net::Loopback && !host.network_namespace && !host.offline {
        refuse!(
            "--net loopback cannot be ensured here: the command can have no network namespace of its own, and this host \
             has another interface. Use --net host if it may reach the whole network, or turn the container's network off."
        );
    }
    Ok(())
}

fn syscalls(situation: &Situation, rules: &Rules) -> Syscalls {
    let Situation {
        host,
        request,
        identity,
        ..
    } = situation;
    let checked_if = |needed: bool| if needed { Guard::Checked } else { Guard::Open };
    // Other processes and files have the command's uid, and no namespace puts them out of sight.
    let shares_uid = identity.kind != Kind::Random && !host.namespaces && host.listener;
    let tells_sockets_apart = (host.namespaces || host.landlock_covers_socket_paths())
        && (host.network_namespace || situation.scopes_sockets());
    let unix_streams = match identity.kind {
        Kind::Caller if !tells_sockets_apart && shares_uid && host.copies_descriptors => {
            Guard::Checked
        }
        Kind::Caller if !tells_sockets_apart => Guard::Denied,
        _ => Guard::Open,
    };
    // A datagram names its address in memory, where no check is safe. UCX cannot start without such a socket.
    let unix_datagrams = if request.mpi || unix_streams == Guard::Open {
        Guard::Open
    } else {
        Guard::Denied
    };
    let landlock_alone = host.has_landlock() && !host.namespaces;
    let truncation = match landlock_alone && !host.landlock_covers_truncation() {
        true if !host.listener => Guard::Denied,
        needed => checked_if(needed),
    };
    Syscalls {
        internet: request.net != Net::None || request.mpi,
        unix_streams,
        unix_datagrams,
        datagram_pairs: checked_if(shares_uid && unix_datagrams == Guard::Denied),
        signals: checked_if(shares_uid && !host.landlock_has_scopes()),
        tuning: checked_if(shares_uid),
        metadata: checked_if(shares_uid && host.has_landlock()),
        truncation,
        landlock_alone,
        ipc: checked_if(shares_uid && identity.kind == Kind::Caller && !request.mpi),
        queues: checked_if(
            landlock_alone && host.listener && rules.is_closed(Path::new(layout::QUEUES)),
        ),
    }
}

fn isolation(situation: &Situation, files: &Files, syscalls: &Syscalls) -> Isolation {
    let host = situation.host;
    let applied = |layers: &[(Layer, bool)]| {
        layers
            .iter()
            .filter(|(_, applied)| *applied)
            .map(|(layer, _)| *layer)
            .collect()
    };
    let uid = (Layer::Uid, situation.identity.kind != Kind::Caller);
    let landlock = (Layer::Landlock, host.has_landlock());
    let closes = files
        .edits
        .iter()
        .any(|edit| matches!(edit, Edit::Close(_) | Edit::Passage { .. }));
    let mut isolation = Isolation::default();
    isolation.files = applied(&[
        uid,
        (
            Layer::Permissions,
            closes || !host.namespaces && !host.has_landlock(),
        ),
        (Layer::Mounts, host.namespaces),
        landlock,
        (Layer::Seccomp, syscalls.metadata == Guard::Checked),
    ]);
    isolation.network = applied(&[
        (Layer::Seccomp, true),
        (
            Layer::Landlock,
            situation.identity.kind == Kind::Caller && situation.scopes_sockets(),
        ),
        (Layer::Namespace, host.network_namespace),
    ]);
    isolation.processes = applied(&[
        uid,
        landlock,
        (Layer::Seccomp, syscalls.tuning == Guard::Checked),
        (Layer::Namespace, host.namespaces),
        (Layer::Subreaper, !host.namespaces),
    ]);
    isolation
}

fn warnings(
    situation: &Situation,
    rules: &Rules,
    files: &Files,
    workdir_is_unfit: bool,
) -> Vec<String> {
    let Situation {
        request,
        variables,
        identity,
        ..
    } = situation;
    let mut warnings = Vec::new();
    if workdir_is_unfit {
        warnings.push(format!(
            "{} is a home, temporary or system directory, so the command ran in an empty directory instead. Put the \
             student's files in a folder of their own, and start runner there or give that folder to --workdir.",
            situation.workdir().display()
        ));
    }
    if !workdir_is_unfit && situation.places.workdir_is_noexec {
        warnings.push(format!(
            "{} is on a file system that is mounted noexec, so a program or script that is built or kept there fails \
             with \"Permission denied\". Use a work directory on another file system.",
            situation.workdir().display()
        ));
    }
    for grant in files.grants.iter().filter(|grant| {
        rules
            .get(&grant.path)
            .is_some_and(|rule| rule.role == Role::ReadOnly)
    }) {
        if let Some(hidden) = grant
            .except
            .iter()
            .find(|hidden| situation.is_directory(hidden))
        {
            let (top, hidden) = (grant.path.display(), hidden.display());
            warnings.push(format!("On this host the command can read files in {top} but not list it, because {hidden} is hidden inside it."));
        }
    }
    let tasks = environment::slurm_tasks(variables);
    if request.mpi {
        warnings.push(
            "--mpi opens the network (TCP, UDP and Unix datagrams), /dev/shm, the MPI launcher and the network cards' devices to the command."
                .into(),
        );
        if identity.kind == Kind::Random {
            warnings.push("Each rank has a uid of its own, so ranks cannot share memory. Add --user, or start runner as an ordinary user.".into());
        }
    } else if tasks > 1 {
        warnings.push(format!(
            "This SLURM step has {tasks} tasks, and without --mpi each runs alone. Add --mpi if they are the ranks of one MPI program."
        ));
    }
    if tasks > 1
        && request
            .report
            .as_ref()
            .is_some_and(|path| !path.to_string_lossy().contains("%t"))
    {
        warnings.push(
            "All tasks of this SLURM step may write this one report. Put %t in its name.".into(),
        );
    }
    if request.gpu && !situation.paths(Role::Equipment).any(layout::is_gpu) {
        warnings.push("--gpu found no GPU device in /dev.".into());
    }
    warnings
}
