//! A network namespace that several runs share. A small process of `grader`'s holds it, and each `runner` is started
//! through another that enters it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::socket::{
    AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket,
};
use nix::unistd::{getegid, geteuid};

/// The name of the hidden command that does [`hold`] and [`enter`].
const COMMAND: &str = "network-namespace";

/// It lasts until this is dropped and the runs in it have ended.
pub struct Namespace(Child);

impl Namespace {
    /// `None` where this host has none.
    pub fn new() -> Option<Self> {
        let mut holder = Command::new("/proc/self/exe");
        holder
            .arg(COMMAND)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0);
        let mut namespace = Self(holder.spawn().ok()?);
        namespace
            .0
            .stdout
            .take()?
            .read_exact(&mut [0])
            .ok()
            .map(|()| namespace)
    }

    pub fn holder(&self) -> u32 {
        self.0.id()
    }

    /// A command that runs the program which is added to it in this namespace.
    pub fn command(&self) -> Command {
        let mut command = Command::new("/proc/self/exe");
        command.args([COMMAND, "--of", &self.holder().to_string(), "--"]);
        command
    }
}

impl Drop for Namespace {
    /// Waiting closes its input.
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}

/// Makes the namespace, prints a byte, and stays until its input ends.
pub fn hold() -> io::Result<()> {
    let (uid, gid) = (geteuid(), getegid());
    if !uid.is_root() {
        unshare(CloneFlags::CLONE_NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{uid} {uid} 1"))?;
        fs::write("/proc/self/gid_map", format!("{gid} {gid} 1"))?;
    }
    unshare(CloneFlags::CLONE_NEWNET)?;
    raise_loopback()?;
    io::stdout().write_all(b"\n")?;
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}

/// Asks through netlink, as in rtnetlink(7). Loopback is always interface 1.
fn raise_loopback() -> io::Result<()> {
    use nix::libc::{IFF_UP, NLM_F_ACK, NLM_F_REQUEST, RTM_NEWLINK};
    let link = socket(
        AddressFamily::Netlink,
        SockType::Raw,
        SockFlag::SOCK_CLOEXEC,
        SockProtocol::NetlinkRoute,
    )?;
    let header = [
        &32u32.to_ne_bytes()[..],
        &RTM_NEWLINK.to_ne_bytes(),
        &((NLM_F_REQUEST | NLM_F_ACK) as u16).to_ne_bytes(),
        &[0; 8],
    ];
    let interface = [0, 1, IFF_UP, IFF_UP].map(i32::to_ne_bytes);
    send(
        link.as_raw_fd(),
        &[header.concat(), interface.concat()].concat(),
        MsgFlags::empty(),
    )?;
    let mut answer = [[0; 4]; 5];
    recv(
        link.as_raw_fd(),
        answer.as_flattened_mut(),
        MsgFlags::empty(),
    )?;
    match i32::from_ne_bytes(answer[4]) {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(-code)),
    }
}

/// Becomes `program`, inside the namespace that `holder` holds. It returns only if that fails.
pub fn enter(holder: u32, program: &OsString, arguments: &[OsString]) -> io::Result<()> {
    let open = |kind| File::open(format!("/proc/{holder}/ns/{kind}"));
    let network = open("net")?;
    if !geteuid().is_root() {
        setns(open("user")?, CloneFlags::CLONE_NEWUSER)?;
    }
    setns(network, CloneFlags::CLONE_NEWNET)?;
    Err(Command::new(program).args(arguments).exec())
}
