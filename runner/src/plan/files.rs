//! Shares the rules for files out among the layers that the host has.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::rules::{Access, Rule, Rules};
use super::{Situation, layout};
use crate::failure::{Result, refuse};
use crate::host::account::Kind;
use crate::host::places::Role;

/// One Landlock rule.
#[derive(Debug)]
pub struct Grant {
    pub path: PathBuf,
    pub access: Access,
    /// Landlock can only allow, so it leaves these out by allowing everything beside them.
    pub except: Vec<PathBuf>,
    /// It is a Unix socket that staff opened by name.
    pub is_socket: bool,
}

/// A change of permissions for the run's uid, which is taken back afterwards.
#[derive(Debug, PartialEq, Eq)]
pub enum Edit {
    Close(PathBuf),
    /// Lets it pass through a directory that Landlock keeps closed.
    Search(PathBuf),
    /// Lets it pass through a directory, and closes every entry but those in `open` and `lent`.
    Passage {
        directory: PathBuf,
        open: Vec<PathBuf>,
        lent: Vec<PathBuf>,
    },
    /// Lets it read a path, with all below if the path is private, less what is in `except`.
    Read {
        path: PathBuf,
        except: Vec<PathBuf>,
    },
}

#[derive(Debug, Default)]
pub struct Files {
    /// The new root directory, parents first; empty without mounts.
    pub mounts: Vec<(PathBuf, Rule)>,
    /// Symlinks to make in it.
    pub links: Vec<(PathBuf, PathBuf)>,
    pub grants: Vec<Grant>,
    pub edits: Vec<Edit>,
    /// Trees that belong to the run's uid while it lasts.
    pub lent: Vec<PathBuf>,
    /// Directories from which to remove what the run's uid left, if that is a random one.
    pub swept: Vec<PathBuf>,
    /// Another run under the same `--user` would be exposed to this one, or would take back its permissions.
    pub needs_uid_alone: bool,
}

impl Files {
    pub fn plan(situation: &Situation, rules: &Rules) -> Result<Self> {
        let host = situation.host;
        let mut files = Self::default();
        if host.namespaces {
            files.mounts = mounts(rules);
            let is_made_up = |path: &Path| {
                matches!(
                    rules.access(path),
                    None | Some(Access::Hidden | Access::Fresh)
                )
            };
            let links = situation
                .places
                .links
                .iter()
                .filter(|(path, _)| is_made_up(path));
            files.links = links
                .map(|(path, text)| (path.clone(), text.clone()))
                .collect();
        } else {
            check_nesting(situation, rules)?;
        }
        if host.has_landlock() {
            files.grants = grants(situation, rules);
        }
        if situation.identity.kind != Kind::Caller {
            let with = |access| {
                rules
                    .iter()
                    .filter(move |(_, rule)| rule.access == access && rule.role != Role::Scratch)
            };
            files.edits = edits(situation, rules)?;
            files.lent = with(Access::Write).map(|(path, _)| path.into()).collect();
            // What a named user has in a shared directory may come from outside the run.
            if situation.identity.kind == Kind::Random {
                let mut swept: BTreeSet<PathBuf> =
                    with(Access::Shared).map(|(path, _)| path.into()).collect();
                if !host.namespaces && !host.has_landlock() {
                    swept.extend(layout::TEMPORARY.map(PathBuf::from));
                }
                files.swept = swept.into_iter().collect();
            }
            let changes = |edit: &Edit| match edit {
                Edit::Read { path, .. } => situation
                    .places
                    .facts
                    .get(path)
                    .is_some_and(|facts| facts.mode & 0o004 == 0),
                _ => true,
            };
            let only_the_uid = !host.namespaces && !host.has_landlock();
            files.needs_uid_alone =
                !situation.request.mpi && (only_the_uid || files.edits.iter().any(changes));
        }
        Ok(files)
    }
}

fn mounts(rules: &Rules) -> Vec<(PathBuf, Rule)> {
    let mut mounts = BTreeMap::new();
    for (path, rule) in rules.iter() {
        let around = rules.above(path).next();
        if rule.access == Access::Hidden && around.is_none() {
            continue;
        }
        // A mount point cannot be renamed, but a directory above it could be, and a forgery put in its place.
        if let Some((top, around)) = around
            .filter(|(_, around)| around.access == Access::Write && rule.access != Access::Write)
        {
            mounts.extend(
                path.ancestors()
                    .skip(1)
                    .take_while(|above| *above != top)
                    .map(|above| (above, around)),
            );
        }
        mounts.insert(path, rule);
    }
    mounts
        .into_iter()
        .map(|(path, rule)| (path.into(), rule))
        .collect()
}

/// Without mounts, whoever can write to a directory can replace what is in it.
fn check_nesting(situation: &Situation, rules: &Rules) -> Result<()> {
    let is_open = |around: &Rule| {
        around.access == Access::Write
            || around.access == Access::Shared && situation.identity.kind == Kind::Caller
    };
    for (path, rule) in rules.iter() {
        let wanted = match rule.access {
            Access::Hidden => "hidden",
            Access::Read => "read-only",
            _ => continue,
        };
        if let Some((top, _)) = rules.above(path).find(|(_, around)| is_open(around)) {
            refuse!(
                "{} cannot be kept {wanted}, because it is inside {}, which the command can write to, and this host has no \
                 mount namespaces. Move it out of that directory.",
                path.display(),
                top.display()
            );
        }
    }
    Ok(())
}

/// Whether permissions, rather than a gap in Landlock's grant, hide `hidden` from the rule `around` it.
/// A gap also keeps the directories above it from being listed, so staff's own directories get permissions.
fn is_left_to_permissions(situation: &Situation, around: Rule, hidden: &Path) -> bool {
    let is_frozen = situation
        .places
        .frozen
        .iter()
        .any(|frozen| frozen == hidden);
    around.access == Access::Shared
        || around.role == Role::ReadOnly && situation.identity.kind != Kind::Caller && !is_frozen
}

fn hidden_inside<'a>(rules: &'a Rules, top: &'a Path) -> impl Iterator<Item = &'a Path> {
    rules
        .iter()
        .filter(move |(path, rule)| rule.access == Access::Hidden && path.starts_with(top))
        .map(|(path, _)| path)
}

fn grants(situation: &Situation, rules: &Rules) -> Vec<Grant> {
    let open = rules
        .iter()
        .filter(|(_, rule)| rule.access != Access::Hidden);
    open.map(|(path, rule)| {
        let needs_gap = |hidden: &&Path| {
            !situation.host.namespaces && !is_left_to_permissions(situation, rule, hidden)
        };
        let except = hidden_inside(rules, path)
            .filter(needs_gap)
            .map(PathBuf::from)
            .collect();
        Grant {
            path: path.into(),
            access: rule.access,
            except,
            is_socket: rule.role == Role::Share || situation.is(path, libc::S_IFSOCK),
        }
    })
    .collect()
}

fn edits(situation: &Situation, rules: &Rules) -> Result<Vec<Edit>> {
    let mut edits = Vec::new();
    for (path, _) in rules.iter().filter(|(_, rule)| rule.role == Role::ReadOnly) {
        edits.push(Edit::Read {
            path: path.into(),
            except: hidden_inside(rules, path).map(PathBuf::from).collect(),
        });
    }
    if situation.host.namespaces {
        return Ok(edits);
    }
    let open: Vec<(&Path, Rule)> = rules
        .iter()
        .filter(|(_, rule)| rule.access != Access::Hidden)
        .collect();
    let links = situation.places.links_to_readable.iter();
    let on_the_way: BTreeSet<&Path> = open
        .iter()
        .map(|(path, _)| *path)
        .chain(links.map(PathBuf::as_path))
        .flat_map(|path| path.ancestors().skip(1))
        .filter(|path| rules.access(path) == Some(Access::Hidden))
        .collect();
    for (hidden, _) in rules
        .iter()
        .filter(|(_, rule)| rule.access == Access::Hidden)
    {
        let is_exposed = !situation.host.has_landlock()
            || rules.above(hidden).any(|(_, around)| {
                around.access != Access::Hidden && is_left_to_permissions(situation, around, hidden)
            });
        let is_decided_here =
            |path: &Path| path.ancestors().find(|above| rules.get(above).is_some()) == Some(hidden);
        let mut passages = on_the_way
            .iter()
            .copied()
            .filter(|path| is_decided_here(path))
            .peekable();
        if !is_exposed {
            edits.extend(
                passages
                    .filter(|path| situation.is_private(path))
                    .map(|path| Edit::Search(path.into())),
            );
            continue;
        }
        if passages.peek().is_none() {
            check_not_owner(situation, hidden)?;
            edits.push(Edit::Close(hidden.into()));
        }
        for directory in passages {
            check_not_owner(situation, directory)?;
            let is_entry = |path: &&Path| path.parent() == Some(directory);
            let granted = |lent| {
                open.iter()
                    .filter(move |(_, rule)| (rule.access == Access::Write) == lent)
                    .map(|(path, _)| *path)
            };
            edits.push(Edit::Passage {
                directory: directory.into(),
                open: granted(false)
                    .chain(on_the_way.iter().copied())
                    .filter(is_entry)
                    .map(PathBuf::from)
                    .collect(),
                lent: granted(true).filter(is_entry).map(PathBuf::from).collect(),
            });
        }
    }
    Ok(edits)
}

fn check_not_owner(situation: &Situation, hidden: &Path) -> Result<()> {
    if situation
        .places
        .facts
        .get(hidden)
        .is_some_and(|facts| facts.owner == situation.identity.uid)
    {
        refuse!(
            "{} cannot be hidden from the user {}, who owns it. Give it to root, or leave out --user.",
            hidden.display(),
            situation.identity.name
        );
    }
    Ok(())
}
