//! What the command may do with each path, whichever layers will enforce it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Situation, layout};
use crate::failure::{Result, refuse};
use crate::host::account::Kind;
use crate::host::places::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Hidden,
    Read,
    /// Existing files can be read and written: devices, and `/proc`.
    Use,
    /// A directory in which others keep files too.
    Shared,
    /// A new, empty directory that ends with the run's mounts.
    Fresh,
    Write,
}

#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub access: Access,
    pub role: Role,
    pub is_directory: bool,
}

/// The most specific rule decides. What no rule covers is closed.
#[derive(Debug, Default)]
pub struct Rules(BTreeMap<PathBuf, Rule>);

impl Rules {
    /// Parents come before what is inside them.
    pub fn iter(&self) -> impl Iterator<Item = (&Path, Rule)> {
        self.0.iter().map(|(path, rule)| (path.as_path(), *rule))
    }

    pub fn get(&self, path: &Path) -> Option<Rule> {
        self.0.get(path).copied()
    }

    /// The rules for the directories above `path`, nearest first.
    pub fn above<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a Path, Rule)> {
        path.ancestors()
            .skip(1)
            .filter_map(|directory| Some((directory, self.get(directory)?)))
    }

    pub fn deciding(&self, path: &Path) -> Option<Rule> {
        self.get(path).or_else(|| Some(self.above(path).next()?.1))
    }

    pub fn access(&self, path: &Path) -> Option<Access> {
        self.deciding(path).map(|rule| rule.access)
    }

    pub fn is_closed(&self, path: &Path) -> bool {
        matches!(self.access(path), None | Some(Access::Hidden))
    }

    /// The rules, and the work directory if it is fit to be one.
    pub fn decide(situation: &Situation, scratch: &Path) -> Result<(Self, Option<PathBuf>)> {
        let mut roles: Vec<(Role, &Path)> = situation
            .places
            .roles
            .iter()
            .map(|(role, path)| (*role, path.as_path()))
            .collect();
        roles.push((Role::Scratch, scratch));
        roles.extend(
            situation
                .has_own_ipc()
                .then_some((Role::Queues, Path::new(layout::QUEUES))),
        );
        roles.sort_by_key(|(role, _)| *role);

        let mut all = Self::default();
        for &(role, path) in &roles {
            if let Some(access) = access_for(situation, role, path)? {
                let is_directory =
                    matches!(role, Role::Scratch | Role::Queues) || situation.is_directory(path);
                all.0.insert(
                    path.into(),
                    Rule {
                        access,
                        role,
                        is_directory,
                    },
                );
            }
        }
        let workdir = match all.get(situation.workdir()).map(|rule| rule.role) {
            Some(Role::Secret | Role::Hide) => refuse!(
                "The work directory {} is hidden from the command. Start runner where the student's files are, such as \
                 /autograder/submission or /grade/student, or name that directory with --workdir.",
                situation.workdir().display()
            ),
            Some(Role::Workdir)
                if situation.request.workdir.is_none() && situation.places.workdir_is_home =>
            {
                refuse!(
                    "The current directory, {}, is somebody's home or holds one, and the command could read and change all of \
                 it. Start runner in a folder that holds only the student's files or, if you do mean this directory, \
                 name it with --workdir.",
                    situation.workdir().display()
                )
            }
            Some(Role::Workdir | Role::ReadOnly | Role::ReadWrite) => {
                Some(situation.workdir().into())
            }
            _ => None,
        };

        let mut rules = Self::default();
        for (path, rule) in all.iter() {
            if rules.is_needed(situation, path, rule) {
                rules.hide_private_ancestors(situation, path, rule);
                rules.0.insert(path.into(), rule);
            }
        }
        Ok((rules, workdir))
    }

    /// Drops the rules that change nothing, and the implied ones that would open or close too much.
    fn is_needed(&self, situation: &Situation, path: &Path, rule: Rule) -> bool {
        let around = self.access(path);
        match rule.role {
            Role::Software => {
                matches!(around, None | Some(Access::Fresh))
                    && !path
                        .ancestors()
                        .any(|directory| situation.is_private(directory))
            }
            Role::System => around.is_none_or(|access| access == Access::Hidden),
            Role::Terminals => around != Some(Access::Use),
            Role::Socket => {
                let is_equipment = self
                    .deciding(path)
                    .is_some_and(|rule| rule.role == Role::Equipment);
                matches!(around, Some(Access::Read | Access::Shared | Access::Write))
                    && !is_equipment
            }
            _ => rule.access != Access::Hidden || around != Some(Access::Hidden),
        }
    }

    /// The command must pass through a private directory without gaining what else is in it.
    fn hide_private_ancestors(&mut self, situation: &Situation, path: &Path, rule: Rule) {
        if rule.access == Access::Hidden || rule.access == Access::Fresh {
            return;
        }
        let ancestors: Vec<&Path> = path
            .ancestors()
            .skip(1)
            .filter(|above| situation.is_private(above))
            .collect();
        for private in ancestors.into_iter().rev() {
            let is_settled = self.get(private).is_some()
                || self
                    .above(private)
                    .next()
                    .is_some_and(|(top, around)| match around.access {
                        Access::Hidden | Access::Write => true,
                        _ => around.role == Role::ReadOnly && situation.is_private(top),
                    });
            if !is_settled {
                self.0.insert(
                    private.into(),
                    Rule {
                        access: Access::Hidden,
                        role: Role::Private,
                        is_directory: true,
                    },
                );
            }
        }
    }
}

/// `None` if on this host, or for this path, the role opens and hides nothing.
fn access_for(situation: &Situation, role: Role, path: &Path) -> Result<Option<Access>> {
    let (mounts, kind) = (situation.host.namespaces, situation.identity.kind);
    let holds_a_home = situation
        .paths(Role::Home)
        .any(|home| home.starts_with(path));
    Ok(match role {
        Role::Software | Role::Equipment if holds_a_home => None,
        Role::Software => (!layout::is_common(path)).then_some(Access::Read),
        Role::System | Role::ReadOnly => Some(Access::Read),
        // Without mounts, sockets are checked as the command connects.
        Role::Socket => (mounts && situation.is(path, libc::S_IFSOCK)).then_some(Access::Hidden),
        // Containers and system accounts have homes such as / and /usr/sbin.
        Role::Home => {
            (!layout::is_common(path) || path == Path::new("/root")).then_some(Access::Hidden)
        }
        Role::Private | Role::Secret | Role::Hide => Some(Access::Hidden),
        Role::Proc | Role::Device => Some(Access::Use),
        // The host's terminals include those of whoever shares the uid.
        Role::Terminals => (mounts || kind == Kind::Random).then_some(Access::Use),
        Role::SharedMemory if situation.request.mpi => Some(Access::Shared),
        Role::Tmp | Role::SharedMemory | Role::Scratch if mounts => Some(Access::Fresh),
        Role::Tmp => (kind != Kind::Caller).then_some(Access::Shared),
        Role::SharedMemory => Some(Access::Shared),
        Role::Queues if situation.has_own_ipc() => Some(Access::Fresh),
        Role::Queues => (!mounts && kind == Kind::Random).then_some(Access::Shared),
        Role::Equipment if path.starts_with("/dev") => Some(Access::Use),
        Role::Equipment => (!layout::is_common(path)).then_some(Access::Shared),
        Role::Scratch => Some(Access::Write),
        Role::Workdir if !situation.is_directory(path) => {
            refuse!("The work directory {} is not a directory.", path.display())
        }
        Role::Workdir => (!layout::is_common(path) && !holds_a_home).then_some(Access::Write),
        Role::ReadWrite if kind != Kind::Caller && layout::is_temporary(path) => {
            Some(Access::Shared)
        }
        Role::ReadWrite
            if path == Path::new("/")
                || kind != Kind::Caller
                    && situation.is_directory(path)
                    && layout::is_common(path) =>
        {
            refuse!(
                "--rw {} would hand a system directory to the command. Name a directory of the course's own.",
                path.display()
            )
        }
        Role::ReadWrite => Some(Access::Write),
        Role::Share
            if layout::is_common(path)
                || layout::is_temporary(path)
                || holds_a_home
                || !situation.is_directory(path) =>
        {
            refuse!(
                "--share {} would open other programs' sockets. Name an empty folder that is made for the purpose.",
                path.display()
            )
        }
        Role::Share => Some(Access::Shared),
    })
}
