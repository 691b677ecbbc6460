//! Judges plans against a model of each layer, which knows nothing of how the planner shares out the work.

use nix::unistd::{Gid, Uid};
use proptest::prelude::*;
use proptest::sample::select;

use super::rules::Access;
use super::*;
use crate::host::places::Facts;

const DIRECTORIES: [&str; 20] = [
    "/autograder",
    "/autograder/source",
    "/autograder/source/tests",
    "/autograder/submission",
    "/dev/shm",
    "/dev/shm/a",
    "/home",
    "/home/staff",
    "/home/staff/hw",
    "/home/staff/hw/key",
    "/opt",
    "/opt/course",
    "/opt/course/key",
    "/srv",
    "/srv/a",
    "/srv/a/b",
    "/srv/a/b/c",
    "/tmp",
    "/tmp/a",
    "/tmp/a/b",
];

#[derive(Clone, Debug)]
struct Case {
    request: Request,
    host: Host,
    kind: Kind,
    roles: Vec<(Role, &'static str)>,
    private: Vec<&'static str>,
}

prop_compose! {
    fn cases()(
        [seccomp, listener, copies_descriptors, guards_environments] in prop::array::uniform4(prop::bool::weighted(0.9)),
        [namespaces, network_namespace, offline] in any::<[bool; 3]>(),
        landlock in select(vec![0, 0, 1, 2, 3, 5, 6, 9]),
        kind in select(vec![Kind::Random, Kind::Named, Kind::Caller]),
        net in select(vec![Net::None, Net::None, Net::Loopback, Net::Host]),
        mpi in prop::bool::weighted(0.1),
        workdir in select(&DIRECTORIES[..]),
        asked in prop::collection::vec((select(vec![Role::Hide, Role::ReadOnly, Role::ReadWrite, Role::Software]), select(&DIRECTORIES[..])), 0..4),
        private in prop::collection::vec(select(&DIRECTORIES[..]).prop_filter("open on any host", |path| !["/opt", "/tmp", "/dev/shm"].contains(path)), 0..3),
    ) -> Case {
        let mut request = Request::new(["true"]);
        (request.net, request.mpi) = (net, mpi);
        let mut host = Host { seccomp, guards_environments, listener, copies_descriptors, landlock, namespaces, network_namespace: false, offline };
        host.network_namespace = namespaces && network_namespace && wants_network_namespace(&request, &host);
        let mut roles = vec![
            (Role::Workdir, workdir), (Role::System, "/opt"), (Role::Tmp, "/tmp"), (Role::SharedMemory, "/dev/shm"),
            (Role::Secret, "/autograder"), (Role::Secret, "/autograder/source"), (Role::Home, "/home/staff"),
        ];
        roles.extend(asked);
        Case { request, host, kind, roles, private }
    }
}

impl Case {
    fn situation(&self) -> Situation<'_> {
        let facts = |path| Facts {
            mode: libc::S_IFDIR
                | if self.private.contains(&path) {
                    0o700
                } else {
                    0o755
                },
            owner: Uid::from_raw(0),
        };
        let mut places = Places {
            roles: self
                .roles
                .iter()
                .map(|(role, path)| (*role, path.into()))
                .collect(),
            scratch_parent: Some("/tmp".into()),
            ..Places::default()
        };
        places.facts.extend(
            DIRECTORIES
                .into_iter()
                .chain(["/", "/dev"])
                .map(|path| (path.into(), facts(path))),
        );
        let identity = Identity {
            kind: self.kind,
            uid: Uid::from_raw(1600),
            gid: Gid::from_raw(1600),
            name: "student".into(),
            has_account: true,
        };
        let variables = [
            ("GH_PAT", "secret"),
            ("SLURM_JWT", "secret"),
            ("SLURM_PROCID", "0"),
        ]
        .map(|(name, value)| (name.into(), value.into()));
        Situation {
            request: &self.request,
            host: self.host,
            identity,
            places,
            variables: variables.into(),
            random: 0,
        }
    }

    /// The most specific of the paths that were asked for or are hidden by default.
    fn promised(&self, path: &Path, plan: &Plan) -> Option<Role> {
        let counts = |role: Role, top: &Path| match role {
            Role::Workdir => plan.workdir == top,
            _ => matches!(
                role,
                Role::Hide | Role::Secret | Role::Home | Role::ReadOnly | Role::ReadWrite
            ),
        };
        let roles_of = |top: &Path| {
            self.roles
                .iter()
                .filter(|(role, its)| Path::new(its) == top && counts(*role, top))
                .map(|(role, _)| *role)
                .max()
        };
        path.ancestors().find_map(roles_of)
    }

    /// Whether the layers, as planned, let the command list the directory `path`, and whether they let it write there.
    fn allowed(&self, path: &Path, plan: &Plan) -> (bool, bool) {
        let files = &plan.files;
        let writes = |access| matches!(access, Access::Write | Access::Shared | Access::Fresh);
        let (mut read, mut write) = (true, true);
        if self.host.namespaces {
            let mount = files
                .mounts
                .iter()
                .rfind(|(top, _)| path.starts_with(top))
                .map(|(_, rule)| rule.access);
            read &= mount.is_some_and(|access| access != Access::Hidden && access != Access::Fresh);
            write &= mount.is_some_and(writes);
        }
        if self.host.has_landlock() {
            let grants = || {
                files.grants.iter().filter(|grant| {
                    path.starts_with(&grant.path)
                        && !grant.except.iter().any(|gap| path.starts_with(gap))
                })
            };
            read &= grants().next().is_some();
            write &= grants().any(|grant| writes(grant.access));
        }
        if self.kind != Kind::Caller {
            let lent = |path: &Path| files.lent.iter().any(|top| path.starts_with(top));
            let passes = |directory: &Path| {
                files.edits.iter().any(
                    |edit| matches!(edit, Edit::Search(it) | Edit::Passage { directory: it, .. } if it == directory),
                )
            };
            let closed = files.edits.iter().any(|edit| match edit {
                Edit::Close(top) => path.starts_with(top) && !lent(top),
                Edit::Passage {
                    directory,
                    open,
                    lent: own,
                } => {
                    path.starts_with(directory)
                        && !open.iter().chain(own).any(|entry| path.starts_with(entry))
                }
                _ => false,
            });
            let opened = |directory: &Path| {
                files.edits.iter().any(|edit| matches!(edit, Edit::Read { path: top, .. } if directory.starts_with(top) && self.is_private(top)))
            };
            let is_real = |directory: &Path| {
                let mount = files
                    .mounts
                    .iter()
                    .rfind(|(top, _)| directory.starts_with(top));
                !self.host.namespaces
                    || mount.is_some_and(|(_, rule)| {
                        !matches!(rule.access, Access::Hidden | Access::Fresh)
                    })
            };
            let barred = path.ancestors().any(|it| {
                self.is_private(it) && is_real(it) && !lent(it) && !passes(it) && !opened(it)
            });
            read &= !closed && !barred;
            write &= lent(path) || layout::is_temporary(path);
        }
        (read, read && write)
    }

    fn is_private(&self, path: &Path) -> bool {
        self.private
            .iter()
            .any(|private| Path::new(private) == path)
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, max_shrink_iters: 500, max_local_rejects: 1 << 20, ..crate::seeded() })]

    #[test]
    fn a_plan_keeps_every_promise_or_is_refused(case in cases()) {
        let Ok(plan) = Plan::make(&case.situation()) else { return Ok(()) };
        let (host, calls) = (case.host, plan.syscalls);
        for path in DIRECTORIES.map(Path::new) {
            let (read, write) = case.allowed(path, &plan);
            let is_temporary = layout::is_temporary(path);
            let is_named = case.roles.iter().any(|(role, its)| Path::new(its) == path && Some(*role) == case.promised(path, &plan));
            match case.promised(path, &plan) {
                Some(Role::Hide | Role::Secret | Role::Home) => prop_assert!(!read, "{path:?} is not hidden: {plan:#?}"),
                Some(Role::ReadOnly) => prop_assert!((!write || is_temporary) && (read || !is_named), "{path:?} is not read-only: {plan:#?}"),
                Some(_) => prop_assert!(write || !is_named || is_temporary, "{path:?} is not writable: {plan:#?}"),
                None => prop_assert!(!write || path.starts_with("/tmp") && case.kind != Kind::Caller || path.starts_with("/dev/shm"), "{path:?} is writable: {plan:#?}"),
            }
        }
        prop_assert!(host.guards_environments);
        prop_assert!(host.seccomp && (host.listener || !calls.need_listener()));
        prop_assert!(!calls.internet || case.request.mpi || case.request.net == Net::Host || host.network_namespace || host.offline);
        prop_assert!(!calls.internet || case.request.mpi || case.request.net != Net::None);
        prop_assert!(host.namespaces || !host.has_landlock() || host.landlock >= 3 || calls.truncation != Guard::Open);
        if case.kind == Kind::Caller {
            prop_assert!(host.namespaces || host.landlock >= 2 && calls.metadata != Guard::Open && calls.tuning != Guard::Open);
            prop_assert!(host.namespaces || host.landlock >= 6 || calls.signals != Guard::Open);
            prop_assert!(host.namespaces || host.landlock >= 9 || calls.unix_streams != Guard::Open);
            prop_assert!(host.network_namespace || host.landlock >= 6 || calls.unix_streams != Guard::Open);
        }
        prop_assert!(!plan.environment.values().any(|value| value == "secret"));
        prop_assert_eq!(plan.isolation.files.contains(&Layer::Landlock), !plan.files.grants.is_empty());
        prop_assert_eq!(plan.isolation.files.contains(&Layer::Mounts), !plan.files.mounts.is_empty());
    }

    /// Or refusing everything would pass.
    #[test]
    fn a_usual_request_is_refused_only_where_nothing_hides_files(mut case in cases(), workdir in select(vec!["/autograder/submission", "/srv/a", "/tmp/a/b"])) {
        case.roles.truncate(7);
        (case.roles[0].1, case.request.net, case.host.seccomp) = (workdir, Net::None, true);
        case.host.guards_environments = true;
        let host = case.host;
        let can_hide = case.kind != Kind::Caller || host.namespaces || host.landlock >= 2 && host.listener;
        prop_assert_eq!(Plan::make(&case.situation()).is_ok(), can_hide);
    }
}

#[test]
fn install_prefixes() {
    for (entry, prefix) in [
        ("/apps/gcc/bin", "/apps/gcc"),
        ("/apps/gcc/lib/x86_64-linux-gnu", "/apps/gcc"),
        ("/tools", "/tools"),
        ("/bin", "/"),
    ] {
        assert_eq!(layout::install_prefix(Path::new(entry)), Path::new(prefix));
    }
}
