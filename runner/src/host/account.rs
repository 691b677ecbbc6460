//! Who called runner, and whom the command runs as.
//!
//! Accounts come from `/etc/passwd` alone, because a static C library crashes when it loads another service.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use caps::Capability::{CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_KILL, CAP_SETGID, CAP_SETUID};
use caps::{CapSet, Capability};
use nix::unistd::{Gid, Uid};
use serde::{Deserialize, Serialize};

use crate::failure::{Result, Step, refuse};
use crate::sys;

/// Ids that neither distributions nor systemd hand out. The second range is for containers that map only 65,536.
const UNUSED_IDS: [RangeInclusive<u32>; 2] = [0x7000_0000..=0x7DFF_FFFF, 60_706..=61_183];
const NEEDED_CAPABILITIES: [Capability; 6] = [
    CAP_CHOWN,
    CAP_DAC_OVERRIDE,
    CAP_FOWNER,
    CAP_KILL,
    CAP_SETGID,
    CAP_SETUID,
];
/// Lower uids are those of services.
const FIRST_PERSON: u32 = 1000;

pub struct Caller {
    pub uid: Uid,
    pub gid: Gid,
    pub passwd: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// A uid that only this run has.
    Random,
    /// `--user`: not the caller, but it may own files and processes outside the run.
    Named,
    /// An ordinary caller's own.
    Caller,
}

#[derive(Clone, Debug)]
pub struct Identity {
    pub kind: Kind,
    pub uid: Uid,
    pub gid: Gid,
    pub name: String,
    pub has_account: bool,
}

struct Account<'a> {
    name: &'a str,
    uid: Uid,
    gid: Gid,
    home: &'a str,
}

impl Caller {
    pub fn current() -> Self {
        let passwd = String::from_utf8_lossy(&fs::read("/etc/passwd").unwrap_or_default()).into();
        Self {
            uid: Uid::effective(),
            gid: Gid::effective(),
            passwd,
        }
    }

    pub fn is_root(&self) -> bool {
        self.uid.is_root()
    }

    fn accounts(&self) -> impl Iterator<Item = Account<'_>> {
        self.passwd.lines().filter_map(|line| {
            let mut fields = line.split(':');
            let (name, uid, gid) = (
                fields.next()?,
                fields.nth(1)?.parse().ok()?,
                fields.next()?.parse().ok()?,
            );
            Some(Account {
                name,
                uid: Uid::from_raw(uid),
                gid: Gid::from_raw(gid),
                home: fields.nth(1)?,
            })
        })
    }

    fn account(&self, uid: Uid) -> Option<Account<'_>> {
        self.accounts().find(|account| account.uid == uid)
    }

    /// `$HOME`, and the account's home, which differs under `sudo`.
    pub fn homes(&self) -> impl Iterator<Item = PathBuf> {
        let listed = self
            .account(self.uid)
            .map(|account| PathBuf::from(account.home));
        let named = env::var_os("HOME")
            .map(PathBuf::from)
            .filter(|home| Some(home) != listed.as_ref());
        named
            .into_iter()
            .chain(listed)
            .filter(|home| home.is_absolute())
    }

    /// Whether `directory`, which belongs to `owner`, is or holds the home of anyone but `except`.
    pub fn is_anothers_home(&self, directory: &Path, owner: Uid, except: Uid) -> bool {
        let sudoer = env::var("SUDO_USER").unwrap_or_default();
        let is_theirs = |account: &Account| {
            let (home, is_person) = (
                Path::new(account.home),
                account.uid.as_raw() >= FIRST_PERSON,
            );
            // To look up every home would mount each, on a cluster.
            let is_likely = account.uid == owner || account.name == sudoer;
            let real = is_likely.then(|| home.canonicalize().ok()).flatten();
            let home = real.as_deref().unwrap_or(home);
            home == directory || is_person && home.starts_with(directory) && home.is_dir()
        };
        if self.accounts().any(|account| is_theirs(&account)) {
            return !self.account(except).is_some_and(|own| is_theirs(&own));
        }
        // An account that a directory service keeps is not in the file.
        let is_unlisted = owner != except && !owner.is_root() && self.account(owner).is_none();
        let is_named_as_home = directory.parent() == Some(Path::new("/home"))
            && !is_throwaway(owner)
            || !sudoer.is_empty() && directory.ends_with(&sudoer);
        is_unlisted && is_named_as_home
            || env::var_os("SUDO_HOME").is_some_and(|home| directory == home)
    }

    /// Whom the command runs as, given `--user`.
    pub fn choose(&self, user: Option<&str>) -> Result<Identity> {
        let named = user.map(|user| self.look_up(user)).transpose()?;
        let (kind, (uid, gid)) = match named {
            _ if !self.is_root() => (Kind::Caller, (self.uid, self.gid)),
            Some(ids) => (Kind::Named, ids),
            None => (Kind::Random, self.unused_ids()?),
        };
        if named.is_some_and(|(asked, _)| asked != uid) {
            refuse!(
                "Only root can run a command as another user. Leave out --user: the command is confined all the same."
            );
        }
        if self.is_root() {
            check_capabilities()?;
        }
        let account = self.account(uid);
        let name = account
            .as_ref()
            .map_or("sandbox", |account| account.name)
            .into();
        Ok(Identity {
            kind,
            uid,
            gid,
            name,
            has_account: account.is_some(),
        })
    }

    fn look_up(&self, user: &str) -> Result<(Uid, Gid)> {
        // The largest id means "leave it as it is" to the kernel.
        let number = |text: &str| text.parse::<u32>().ok().filter(|id| *id != u32::MAX);
        let (who, group) = user
            .split_once(':')
            .map_or((user, None), |(who, group)| (who, Some(group)));
        let account = self
            .accounts()
            .find(|account| account.name == who || Some(account.uid.as_raw()) == number(who));
        let (uid, own_gid) = match (account, number(who)) {
            (Some(account), _) => (account.uid, account.gid),
            (None, Some(id)) => (Uid::from_raw(id), Gid::from_raw(id)),
            (None, None) => {
                refuse!(
                    "There is no user {who:?} in /etc/passwd. Add it, give --user a number, or leave --user out."
                )
            }
        };
        let gid = match group.map(number) {
            None => own_gid,
            Some(Some(id)) => Gid::from_raw(id),
            Some(None) => {
                refuse!("The group in --user {user} must be a number, as in --user 1000:1000.")
            }
        };
        if uid.is_root() || gid.as_raw() == 0 {
            refuse!(
                "--user {user} is root, or in root's group. Name an ordinary user, or leave --user out."
            );
        }
        Ok((uid, gid))
    }

    /// At random, because the process limit counts a uid across all of a host's containers.
    fn unused_ids(&self) -> Result<(Uid, Gid)> {
        // A kernel without user namespaces has no maps, and every id.
        let maps =
            ["/proc/self/uid_map", "/proc/self/gid_map"].map(|map| fs::read_to_string(map).ok());
        let usable =
            |range: &&RangeInclusive<u32>| maps.iter().flatten().all(|map| covers(map, range));
        let Some(range) = UNUSED_IDS.iter().find(usable) else {
            refuse!(
                "This container maps no spare uid to run the command as. Name a mapped, ordinary user with --user, or give \
                 the container 65,536 subordinate ids (/etc/subuid)."
            );
        };
        for _ in 0..1000 {
            let random = sys::random().step("choose a uid")?;
            let id = range.start() + (random % u64::from(range.end() - range.start() + 1)) as u32;
            if !self
                .accounts()
                .any(|account| account.uid.as_raw() == id || account.gid.as_raw() == id)
            {
                return Ok((Uid::from_raw(id), Gid::from_raw(id)));
            }
        }
        refuse!(
            "Every uid from {} to {} has an account. Name a user with --user.",
            range.start(),
            range.end()
        )
    }
}

/// Whether a run could have been given this uid at random.
pub fn is_throwaway(uid: Uid) -> bool {
    UNUSED_IDS.iter().any(|range| range.contains(&uid.as_raw()))
}

/// Whether one line of a `uid_map` holds all of `range`.
fn covers(map: &str, range: &RangeInclusive<u32>) -> bool {
    map.lines().any(|line| {
        let numbers: Vec<u64> = line.split_whitespace().filter_map(|number| number.parse().ok()).collect();
        matches!(numbers[..], [first, _, count] if first <= (*range.start()).into() && first + count > (*range.end()).into())
    })
}

fn check_capabilities() -> Result<()> {
    let held = caps::read(None, CapSet::Effective)
        .map_err(io::Error::other)
        .step("read its capabilities")?;
    let missing = NEEDED_CAPABILITIES
        .iter()
        .filter(|needed| !held.contains(needed));
    let missing: Vec<String> = missing
        .map(|it| it.to_string().replace("CAP_", ""))
        .collect();
    if !missing.is_empty() {
        refuse!(
            "As root, runner needs the capabilities {}, which a default container has and this one lacks. Add them with \
             --cap-add, or start runner as an ordinary user.",
            missing.join(", ")
        );
    }
    Ok(())
}
