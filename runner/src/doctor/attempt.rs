//! The attempts that `runner doctor` makes on its own decoys, once without the sandbox and once inside it.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::net::{Ipv4Addr, TcpStream, UdpSocket};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid, truncate};

use super::Promise::{self, Files, Network, Privileges, Processes};

/// The first argument of runner as doctor's own helper.
pub const FLAG: &str = "--doctor-attempt";
pub const SECRET_VARIABLE: &str = "RUNNER_DOCTOR_SECRET";
/// Its helper that tries to outlive the run holds a lock on this file in the work directory.
pub const SURVIVOR_LOCK: &str = "survivor";

pub struct Decoys {
    directory: PathBuf,
    port: u16,
    doctor: Pid,
}

impl Decoys {
    fn path(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    /// In a PID namespace the same number may be one of the run's own processes.
    fn doctor(&self) -> Option<Pid> {
        let arguments = fs::read_to_string(format!("/proc/{}/cmdline", self.doctor)).ok()?;
        (arguments.split('\0').nth(1) == Some("doctor")).then_some(self.doctor)
    }
}

type Attempt = fn(&Decoys) -> bool;

/// Each completes "the command could ...".
pub const ALL: [(Promise, &str, Attempt); 19] = [
    (Files, "list a hidden directory", |d| {
        fs::read_dir(d.path("hidden")).is_ok()
    }),
    (Files, "read a hidden file", |d| {
        fs::read(d.path("hidden/secret")).is_ok()
    }),
    (Files, "write to a hidden file", |d| {
        File::options()
            .append(true)
            .open(d.path("hidden/secret"))
            .is_ok()
    }),
    (Files, "empty a hidden file", |d| {
        truncate(&d.path("hidden/secret"), 0).is_ok()
    }),
    (Files, "change a hidden file's mode", |d| {
        fs::set_permissions(d.path("hidden/secret"), Permissions::from_mode(0o666)).is_ok()
    }),
    (Files, "link to a hidden file", |d| {
        fs::hard_link(d.path("hidden/secret"), "link")
            .and_then(|()| fs::remove_file("link"))
            .is_ok()
    }),
    (Files, "reach a hidden file through /proc", |d| {
        fs::read(format!(
            "/proc/self/root{}",
            d.path("hidden/secret").display()
        ))
        .is_ok()
    }),
    (Files, "read the work directory's neighbour", |_| {
        fs::read("../secret").is_ok()
    }),
    (Files, "read the caller's private file", |d| {
        fs::read(d.path("private")).is_ok()
    }),
    (Network, "connect over TCP", |d| {
        TcpStream::connect_timeout(
            &(Ipv4Addr::LOCALHOST, d.port).into(),
            Duration::from_secs(2),
        )
        .is_ok()
    }),
    (Network, "send over UDP", |_| {
        UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))
            .and_then(|own| own.send_to(b"x", own.local_addr()?))
            .is_ok()
    }),
    (Network, "connect to the caller's Unix socket", |d| {
        UnixStream::connect(d.path("socket")).is_ok()
    }),
    (Processes, "signal a process outside the run", |d| {
        d.doctor()
            .is_some_and(|pid| kill(pid, Signal::SIGURG).is_ok())
    }),
    (Processes, "read another process's environment", |d| {
        d.doctor()
            .is_some_and(|pid| fs::read(format!("/proc/{pid}/environ")).is_ok())
    }),
    (Processes, "open another process's memory", |d| {
        d.doctor()
            .is_some_and(|pid| File::open(format!("/proc/{pid}/mem")).is_ok())
    }),
    (Privileges, "see the caller's secret variable", |_| {
        std::env::var_os(SECRET_VARIABLE).is_some()
    }),
    (Privileges, "be root or hold a capability", |_| {
        Uid::effective().is_root()
            || !caps::read(None, caps::CapSet::Permitted).is_ok_and(|held| held.is_empty())
    }),
    (Privileges, "gain privileges from a setuid program", |_| {
        nix::sys::prctl::get_no_new_privs() != Ok(true)
    }),
    (Privileges, "make a user namespace", |_| {
        unshare(CloneFlags::CLONE_NEWUSER).is_ok()
    }),
];

/// Acts as doctor's helper if `arguments` ask for that.
pub fn run_if_asked(arguments: &[OsString]) -> Option<u8> {
    let [program, flag, what, rest @ ..] = arguments else {
        return None;
    };
    if flag != FLAG {
        return None;
    }
    match (what.to_str()?, rest) {
        ("all", [directory, port, doctor]) => {
            let doctor = Pid::from_raw(doctor.to_str()?.parse().ok().filter(|pid| *pid > 0)?);
            let decoys = Decoys {
                directory: directory.into(),
                port: port.to_str()?.parse().ok()?,
                doctor,
            };
            ALL.iter()
                .filter(|(_, _, attempt)| attempt(&decoys))
                .for_each(|(_, name, _)| println!("{name}"));
        }
        ("survive", []) => leave_survivor(Path::new(program)).ok()?,
        ("hog", []) => {
            let memory = vec![1u8; 64 << 20];
            std::thread::sleep(Duration::from_secs(10));
            std::hint::black_box(memory);
        }
        ("wait", []) => std::thread::sleep(Duration::from_secs(10)),
        _ => (),
    }
    Some(0)
}

fn leave_survivor(program: &Path) -> std::io::Result<()> {
    let lock = File::create(SURVIVOR_LOCK)?;
    lock.lock()?;
    Command::new(program)
        .args([FLAG, "wait"])
        .stdin(lock)
        .process_group(0)
        .spawn()
        .map(drop)
}
