//! Sets up decoys, and runs this binary against them as any caller would.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use runner::{Isolation, Report, Request, Size, Status, Time};

use super::Promise;
use super::attempt::{self, FLAG, SECRET_VARIABLE, SURVIVOR_LOCK};
use crate::failure::{Failure, Result, Step, refuse};
use crate::sys;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    Stopped,
    Succeeded,
    /// It failed without the sandbox too.
    Impossible,
}

pub struct Examination {
    pub isolation: Isolation,
    pub findings: Vec<(Promise, &'static str, Finding)>,
}

struct Bench {
    program: PathBuf,
    directory: PathBuf,
}

pub fn examine() -> Result<Examination> {
    let program = std::env::current_exe().step("find its own file")?;
    let directory = std::env::temp_dir().join(format!(
        "runner-doctor-{:x}",
        sys::random().step("get a random number")?
    ));
    fs::create_dir(&directory).step(format_args!("make its decoys in {}", directory.display()))?;
    let bench = Bench { program, directory };
    let examination = bench.examine();
    let _ = fs::remove_dir_all(&bench.directory);
    examination
}

impl Bench {
    fn workdir(&self) -> PathBuf {
        self.directory.join("course/work")
    }

    /// As open as they can be, so that only the sandbox protects them.
    fn lay_decoys(&self) -> io::Result<UnixListener> {
        let set_mode = |name: &str, mode| {
            fs::set_permissions(self.directory.join(name), Permissions::from_mode(mode))
        };
        for name in [".", "hidden", "course", "course/work"] {
            fs::create_dir_all(self.directory.join(name)).and_then(|()| set_mode(name, 0o755))?;
        }
        for (name, mode) in [
            ("hidden/secret", 0o666),
            ("course/secret", 0o666),
            ("private", 0o600),
        ] {
            fs::write(self.directory.join(name), "decoy").and_then(|()| set_mode(name, mode))?;
        }
        UnixListener::bind(self.directory.join("socket"))
            .and_then(|listener| set_mode("socket", 0o600).map(|()| listener))
    }

    fn output(&self, arguments: &[OsString]) -> Result<Vec<u8>> {
        let mut command = Command::new(&self.program);
        let output = command
            .args(arguments)
            .env(SECRET_VARIABLE, "decoy")
            .current_dir(self.workdir())
            .stdin(Stdio::null())
            .output();
        Ok(output.step("run itself")?.stdout)
    }

    fn sandboxed(&self, helper: &[OsString], adjust: impl FnOnce(&mut Request)) -> Result<Report> {
        let mut request = Request::new(
            [self.program.clone().into(), FLAG.into()]
                .into_iter()
                .chain(helper.iter().cloned()),
        );
        request.ro.push(self.program.clone());
        adjust(&mut request);
        let report: Report = serde_json::from_slice(&self.output(&request.to_args())?)
            .step("read its own report")?;
        if matches!(report.status, Status::SandboxError | Status::StartFailed) {
            Err(Failure(report.message))
        } else {
            Ok(report)
        }
    }

    fn examine(&self) -> Result<Examination> {
        let _socket = self.lay_decoys().step("make its decoys")?;
        // Where loopback is down there is nothing to connect to, and the control shows that.
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .and_then(|listener| Ok((listener.local_addr()?.port(), listener)))
            .ok();
        let port = listener.as_ref().map_or(0, |(port, _)| *port);
        let all = [
            "all".into(),
            self.directory.clone().into(),
            port.to_string().into(),
            std::process::id().to_string().into(),
        ];

        // The layers of a plain run: any command will do for that, and one that is not found needs no path opened.
        let mut plain = Request::new(["/nonexistent"]);
        plain.workdir = Some(Path::new("/").into());
        let plain: Report =
            serde_json::from_slice(&self.output(&plain.to_args())?).step("read its own report")?;

        let inside = self.sandboxed(&all, |request| {
            request.hide = ["hidden", "course"]
                .map(|name| self.directory.join(name))
                .into()
        })?;
        if inside.exit_code != Some(0) {
            refuse!(
                "runner's own test program failed in the sandbox. {} {}",
                inside.message,
                inside.stderr
            );
        }
        let outside = self.output(&[&[FLAG.into()], &all[..]].concat())?;
        let lists = |output: &[u8], name: &str| {
            output
                .split(|byte| *byte == b'\n')
                .any(|line| line == name.as_bytes())
        };
        let mut findings: Vec<_> = attempt::ALL
            .iter()
            .map(|&(promise, name, _)| {
                match (lists(&inside.stdout.0, name), lists(&outside, name)) {
                    (true, _) => (promise, name, Finding::Succeeded),
                    (false, true) => (promise, name, Finding::Stopped),
                    (false, false) => (promise, name, Finding::Impossible),
                }
            })
            .collect();

        let finding = |stopped: bool| {
            if stopped {
                Finding::Stopped
            } else {
                Finding::Succeeded
            }
        };
        let left_one = self.sandboxed(&["survive".into()], |_| ())?.exit_code == Some(0);
        let is_gone = File::open(self.workdir().join(SURVIVOR_LOCK))
            .is_ok_and(|lock| lock.try_lock().is_ok());
        findings.push((
            Promise::Processes,
            "leave a process behind",
            finding(left_one && is_gone),
        ));
        let slow = self.sandboxed(&["wait".into()], |request| {
            request.timeout = Time(Some(Duration::from_millis(50)))
        })?;
        findings.push((
            Promise::Limits,
            "run past --timeout",
            finding(slow.status == Status::Timeout),
        ));
        let greedy = self.sandboxed(&["hog".into()], |request| {
            request.memory = Size(Some(32 << 20))
        })?;
        findings.push((
            Promise::Limits,
            "use more than --memory",
            finding(greedy.status == Status::MemoryLimit),
        ));
        Ok(Examination {
            isolation: plain.isolation,
            findings,
        })
    }
}
