//! Turns the plan's grants into a Landlock ruleset.

use std::fs;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetStatus, Scope,
};
use nix::errno::Errno;
use nix::fcntl::AT_FDCWD;

use crate::failure::{Result, Step, refuse};

use crate::node::Node;
use crate::plan::Situation;
use crate::plan::files::Grant;
use crate::plan::rules::Access;

pub struct Domain {
    ruleset: RulesetCreated,
    abi: ABI,
}

impl Domain {
    /// Opens the granted paths, which may take the caller's rights.
    pub fn prepare(situation: &Situation, grants: &[Grant]) -> Result<Self> {
        let host = situation.host;
        let abi = ABI::from(host.landlock as i32);
        let scopes = if situation.scopes_sockets() {
            Scope::Signal | Scope::AbstractUnixSocket
        } else {
            Scope::Signal.into()
        };
        let create = || {
            let ruleset = Ruleset::default()
                .set_compatibility(CompatLevel::HardRequirement)
                .handle_access(AccessFs::from_all(abi))?;
            if host.landlock_has_scopes() {
                ruleset.scope(scopes)?
            } else {
                ruleset
            }
            .create()
        };
        let mut domain = Self {
            ruleset: create()
                .map_err(io::Error::other)
                .step("make a Landlock ruleset")?,
            abi,
        };
        for grant in grants {
            let socket = if grant.is_socket {
                AccessFs::ResolveUnix.into()
            } else {
                BitFlags::empty()
            };
            let granted = domain.allow(
                &grant.path,
                domain.rights(grant.access) | socket,
                &grant.except,
            );
            granted.step(format_args!(
                "give Landlock its rule for {}",
                grant.path.display()
            ))?;
        }
        // /dev/stdout leads to the terminal's own name.
        if io::stdout().is_terminal() {
            domain
                .add(io::stdout(), domain.rights(Access::Use), false)
                .step("give Landlock its rule for the terminal")?;
        }
        Ok(domain)
    }

    /// Sockets that the command makes itself need no right.
    fn rights(&self, access: Access) -> BitFlags<AccessFs> {
        use AccessFs::*;
        match access {
            Access::Hidden => BitFlags::empty(),
            Access::Read => ReadFile | ReadDir | Execute,
            Access::Use => ReadFile | ReadDir | WriteFile | Truncate | IoctlDev,
            Access::Shared | Access::Fresh | Access::Write => {
                AccessFs::from_all(self.abi) & !(ResolveUnix | MakeBlock | MakeChar)
            }
        }
    }

    fn allow(
        &mut self,
        path: &Path,
        rights: BitFlags<AccessFs>,
        except: &[PathBuf],
    ) -> io::Result<()> {
        let node = match Node::open_at(AT_FDCWD, path, false) {
            Err(Errno::ENOENT | Errno::EACCES) => return Ok(()),
            node => node?,
        };
        let inside = || except.iter().filter(|hidden| hidden.starts_with(path));
        if node.is(libc::S_IFLNK) || inside().any(|hidden| hidden == path) {
            return Ok(());
        } else if inside().next().is_none() {
            return self.add(&node.fd, rights, node.is(libc::S_IFDIR));
        } else if !inside().any(|hidden| hidden.is_dir()) {
            self.add(&node.fd, AccessFs::ReadDir.into(), true)?;
        }
        fs::read_dir(path)?.try_for_each(|entry| self.allow(&entry?.path(), rights, except))
    }

    fn add(
        &mut self,
        file: impl AsFd,
        rights: BitFlags<AccessFs>,
        is_directory: bool,
    ) -> io::Result<()> {
        let known = if is_directory {
            AccessFs::from_all(self.abi)
        } else {
            AccessFs::from_file(self.abi)
        };
        (&mut self.ruleset)
            .add_rule(PathBeneath::new(file, rights & known))
            .map(drop)
            .map_err(io::Error::other)
    }

    pub fn enter(self) -> Result<()> {
        let status = self
            .ruleset
            .restrict_self()
            .map_err(io::Error::other)
            .step("apply Landlock")?;
        if status.ruleset != RulesetStatus::FullyEnforced {
            refuse!(
                "This kernel offered Landlock and then did not enforce all of it. Please report this, with the output of uname -a."
            );
        }
        Ok(())
    }
}
