//! A loopback network for one test, in the best way that the host allows.

pub mod namespace;

use std::fs::{self, Permissions};
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::net::if_::InterfaceFlags;
use runner::{Net, Request};

use self::namespace::Namespace;
use super::sandbox::WorkDir;
use crate::support::error::{Context, Error, Result};
use crate::support::tree;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/loopback.so"));
/// Where nothing else can have it. It is below the ports that the kernel hands out.
const PRIVATE_PORT: u16 = 28080;
/// What a socket's name leaves for its folder.
const LONGEST_FOLDER: usize = 96;

pub enum Network {
    Own(Namespace),
    /// The machine's, which has no other interface or which the test may use anyway.
    Machine,
    /// Unix sockets in a folder, behind a preloaded library.
    Emulated(WorkDir),
}

/// `place` is what the user knows the folder `top` as.
fn set_up_emulation(top: &Path, place: &str) -> Result<()> {
    let sockets = top.join("s");
    if sockets.as_os_str().len() > LONGEST_FOLDER {
        return Err(Error::Fault(format!(
            "{place} is too long a path for the sockets of net = \"loopback\": choose a shorter one"
        )));
    }
    fs::create_dir(&sockets)
        .and_then(|()| fs::set_permissions(&sockets, Permissions::from_mode(0o777)))
        .and_then(|()| {
            tree::force_file(top, Path::new("loopback.so"), 0o755, |file| {
                file.write_all(LIBRARY)
            })
        })
        .or_fault("cannot set up loopback")?;
    Ok(())
}

fn emulate(request: &mut Request, top: &Path) {
    let (library, sockets) = (top.join("loopback.so"), top.join("s"));
    // AddressSanitizer otherwise insists on being the first library.
    for (name, ours) in [
        ("LD_PRELOAD", &*library.to_string_lossy()),
        ("ASAN_OPTIONS", "verify_asan_link_order=0"),
    ] {
        let staffs = request
            .env
            .iter()
            .rev()
            .find_map(|it| it.to_str()?.strip_prefix(name)?.strip_prefix('='));
        let values: Vec<&str> = staffs.into_iter().chain([ours]).collect();
        request
            .env
            .push(format!("{name}={}", values.join(":")).into());
    }
    request
        .env
        .push(format!("GRADER_LOOPBACK={}", sockets.display()).into());
    request.ro.push(library);
    request.share.push(sockets);
    request.net = Net::None;
}

/// Gives loopback to a run that `grader` does not start. Where `runner` has none, it is emulated in `folder`.
pub fn detach(request: &mut Request, folder: &Path) -> Result<()> {
    if let Network::Emulated(_) = Network::loopback()? {
        set_up_emulation(folder, "the folder of --keep")?;
        emulate(request, folder);
    }
    Ok(())
}

impl Network {
    pub fn loopback() -> Result<Self> {
        if let Some(namespace) = Namespace::new() {
            return Ok(Self::Own(namespace));
        }
        let is_outside = |flags: InterfaceFlags| {
            flags.contains(InterfaceFlags::IFF_UP) && !flags.contains(InterfaceFlags::IFF_LOOPBACK)
        };
        if nix::ifaddrs::getifaddrs()
            .is_ok_and(|mut all| !all.any(|interface| is_outside(interface.flags)))
        {
            return Ok(Self::Machine);
        }
        let top = WorkDir::within(&std::env::temp_dir())?;
        set_up_emulation(&top, "TMPDIR")?;
        Ok(Self::Emulated(top))
    }

    /// Puts a run that asks for loopback on this network.
    pub fn connect(&self, request: &mut Request) {
        match self {
            Self::Machine => (),
            // All that the namespace has is loopback.
            Self::Own(_) => request.net = Net::Host,
            Self::Emulated(top) => emulate(request, top),
        }
    }

    /// A command that starts `runner` on this network.
    pub(super) fn command(&self, runner: PathBuf) -> Command {
        let Self::Own(namespace) = self else {
            return Command::new(runner);
        };
        let mut command = namespace.command();
        command.arg(runner);
        command
    }

    pub fn free_port(&self) -> Result<u16> {
        match self {
            Self::Machine => TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
                .and_then(|it| Ok(it.local_addr()?.port()))
                .or_fault("cannot find a free port"),
            _ => Ok(PRIVATE_PORT),
        }
    }

    /// The ports on which something listens, by TCP or UDP. Looking disturbs no server, as a trial connection would.
    pub fn open_ports(&self) -> Vec<u16> {
        let process = if let Self::Own(namespace) = self {
            namespace.holder().to_string()
        } else {
            "self".into()
        };
        let table = |name: &str| {
            String::from_utf8_lossy(
                &fs::read(format!("/proc/{process}/net/{name}")).unwrap_or_default(),
            )
            .into_owned()
        };
        match self {
            Self::Emulated(top) => table("unix")
                .lines()
                .filter_map(|line| emulated_port(line, &top.join("s")))
                .collect(),
            _ => [("tcp", "0A"), ("tcp6", "0A"), ("udp", "07"), ("udp6", "07")]
                .into_iter()
                .flat_map(|(name, state)| {
                    table(name)
                        .lines()
                        .filter_map(|line| internet_port(line, state))
                        .collect::<Vec<_>>()
                })
                .collect(),
        }
    }
}

/// From a line of /proc/net/tcp or its kin, if the socket is in this `state`.
fn internet_port(line: &str, state: &str) -> Option<u16> {
    let fields: Vec<&str> = line.split_whitespace().collect();
    u16::from_str_radix(fields.get(1)?.rsplit(':').next()?, 16)
        .ok()
        .filter(|_| fields.get(3) == Some(&state))
}

/// From a line of /proc/net/unix, whose fourth field has the flag of a socket that listens.
fn emulated_port(line: &str, folder: &Path) -> Option<u16> {
    let (letter, port) = line
        .split_once(folder.to_str()?)?
        .1
        .trim_start_matches('/')
        .split_at_checked(1)?;
    let is_open =
        letter.eq_ignore_ascii_case("u") || line.split_whitespace().nth(3) == Some("00010000");
    port.parse().ok().filter(|_| is_open)
}

/// A program in `dir` that the emulation cannot reach, because it does not call the C library for its sockets.
pub fn unreachable_program(dir: &Path) -> Option<PathBuf> {
    let is_unreachable = |path: &&Path| {
        let mut start = [0; 4096];
        let is_program = dir
            .join(path)
            .symlink_metadata()
            .is_ok_and(|file| file.permissions().mode() & 0o100 != 0)
            && !path.to_string_lossy().contains(".so")
            && tree::open_regular(dir, path)
                .and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start))
                .is_ok()
            && start.starts_with(b"\x7fELF");
        let has = |text: &[u8]| memchr::memmem::find(&start, text).is_some();
        // The start of the file names the dynamic loader, and holds Go's note.
        is_program && (!has(b"/ld-") || has(b"\x04\0\0\0Go\0\0"))
    };
    tree::Snapshot::take(dir)
        .ok()?
        .files()
        .take(1000)
        .find(is_unreachable)
        .map(Into::into)
}
