//! What a caller asks for. This one definition gives the parser, `--help`, the man page and the completions.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueHint::{AnyPath, DirPath};
use clap::builder::ArgPredicate;

use crate::units::{Size, Time};
use crate::values;

/// What the command can reach over the network.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    serde::Serialize,
    serde::Deserialize,
    clap::ValueEnum,
)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Net {
    /// Nothing
    #[default]
    None,
    /// Itself, and nothing beyond the machine
    Loopback,
    /// Whatever the host can reach
    Host,
}

impl Net {
    fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Loopback => "loopback",
            Self::Host => "host",
        }
    }
}

impl std::str::FromStr for Net {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut all = [Self::None, Self::Loopback, Self::Host].into_iter();
        all.find(|net| net.name().eq_ignore_ascii_case(text))
            .ok_or("expected none, loopback or host")
    }
}

/// The keys that end a line of `--typed` in place of Enter: Control-C, Control-D, Control-Z and Control-\\.
pub const FINAL_KEYS: [u8; 4] = [3, 4, 26, 28];

const LIMITS: &str = "Limits";
const ACCESS: &str = "Access";
const OUTPUT: &str = "Output";

const TIMEOUT: Time = Time(Some(Duration::from_secs(60)));
const MAX_OUTPUT: Size = Size(Some(8 << 20));
const MAX_PROCESSES: u32 = 512;
const MAX_FILE_SIZE: Size = Size(Some(1 << 30));

/// One command, with its limits and what it may reach. Start from [`Request::new`].
#[derive(Clone, Debug, PartialEq, clap::Args)]
#[non_exhaustive]
pub struct Request {
    /// Wall-clock time: 500ms, 2s, 1.5m or none
    #[arg(long, help_heading = LIMITS, value_name = "TIME", default_value_t = TIMEOUT)]
    #[arg(default_value_if("fair_timeout", ArgPredicate::IsPresent, "none"))]
    pub timeout: Time,
    /// Wall-clock time, less the time spent waiting for a core; --timeout then defaults to none
    #[arg(long, help_heading = LIMITS, value_name = "TIME")]
    pub fair_timeout: Option<Time>,
    /// CPU time of all its processes together
    #[arg(long, help_heading = LIMITS, value_name = "TIME", default_value_t = Time(None))]
    pub cpu: Time,
    /// Memory that they really use: 64M, 1.5G or none
    #[arg(long, help_heading = LIMITS, value_name = "SIZE", default_value_t = Size(None), value_parser = values::memory)]
    pub memory: Size,
    /// Output on each stream; past it the run ends
    #[arg(long, help_heading = LIMITS, value_name = "SIZE", default_value_t = MAX_OUTPUT)]
    pub max_output: Size,
    /// Processes and threads
    #[arg(long, help_heading = LIMITS, value_name = "N", default_value_t = MAX_PROCESSES)]
    #[arg(value_parser = values::number(1u32, 4_000_000))]
    pub max_processes: u32,
    /// Size of each file that it writes
    #[arg(long, help_heading = LIMITS, value_name = "SIZE", default_value_t = MAX_FILE_SIZE)]
    pub max_file_size: Size,
    /// How much the places that it can write to may grow
    #[arg(long, help_heading = LIMITS, value_name = "SIZE", default_value_t = Size(None), value_parser = values::disk)]
    pub max_disk: Size,
    /// The stack size that it starts with, or none for no limit; by default the caller's
    #[arg(long, help_heading = LIMITS, value_name = "SIZE", value_parser = values::stack)]
    pub stack: Option<Size>,

    /// Where it starts and may write; by default the current directory
    #[arg(long, help_heading = ACCESS, value_name = "DIR", value_parser = values::path(), value_hint = DirPath)]
    pub workdir: Option<PathBuf>,
    /// Hide this path too (repeatable)
    #[arg(long, help_heading = ACCESS, value_name = "PATH", value_parser = values::path(), value_hint = AnyPath)]
    pub hide: Vec<PathBuf>,
    /// Let it read this path (repeatable)
    #[arg(long, help_heading = ACCESS, value_name = "PATH", value_parser = values::path(), value_hint = AnyPath)]
    pub ro: Vec<PathBuf>,
    /// Let it read and write this path (repeatable)
    #[arg(long, help_heading = ACCESS, value_name = "PATH", value_parser = values::path(), value_hint = AnyPath)]
    pub rw: Vec<PathBuf>,
    /// Let it talk to other runs through files and Unix sockets in this folder (repeatable)
    #[arg(long, help_heading = ACCESS, value_name = "DIR", value_parser = values::path(), value_hint = DirPath)]
    pub share: Vec<PathBuf>,
    /// Pass on or set an environment variable (repeatable)
    #[arg(long, help_heading = ACCESS, value_name = "NAME[=VALUE]", value_parser = values::variable())]
    pub env: Vec<OsString>,
    /// The umask that it starts with, such as 022; by default the caller's
    #[arg(long, help_heading = ACCESS, value_name = "MASK", value_parser = values::umask)]
    pub umask: Option<u32>,
    /// Whom it runs as, for a root caller; by default an unused uid
    #[arg(long, help_heading = ACCESS, value_name = "NAME|UID[:GID]", value_parser = values::name)]
    pub user: Option<String>,
    /// What it can reach over the network
    #[arg(long, help_heading = ACCESS, value_name = "none|loopback|host", default_value = "none")]
    #[arg(value_enum, ignore_case = true, hide_possible_values = true)]
    pub net: Net,
    /// Open what an MPI rank under srun needs
    #[arg(long, help_heading = ACCESS)]
    pub mpi: bool,
    /// Open the GPUs; by default on if SLURM gave the step any
    #[arg(long, help_heading = ACCESS)]
    pub gpu: bool,

    /// Make stdout a terminal, so that a crash loses no printed line
    #[arg(long, help_heading = OUTPUT)]
    pub tty: bool,
    /// Give it one terminal, and type each line of stdin once it waits for input
    #[arg(long, help_heading = OUTPUT)]
    pub typed: bool,
    /// Forward stdout and stderr live, and print no report
    #[arg(long, help_heading = OUTPUT)]
    pub passthrough: bool,
    /// Write the report here, atomically; %t is the SLURM task number
    #[arg(long, help_heading = OUTPUT, value_name = "FILE", value_parser = values::path(), value_hint = AnyPath)]
    pub report: Option<PathBuf>,
    /// Exit with this whenever the command did not exit by itself
    #[arg(long, help_heading = OUTPUT, value_name = "CODE", value_parser = values::number(0u8, 255))]
    pub abnormal_exit: Option<u8>,

    /// Cancel the run when this process, which started runner, dies
    #[arg(long, help_heading = OUTPUT, value_name = "PID", value_parser = values::number(1, i32::MAX))]
    pub parent: Option<i32>,

    /// The program and its arguments; no shell is involved
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

impl Request {
    /// `command`, with every option at its default.
    pub fn new(command: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self {
            timeout: TIMEOUT,
            fair_timeout: None,
            cpu: Time(None),
            memory: Size(None),
            max_output: MAX_OUTPUT,
            max_processes: MAX_PROCESSES,
            max_file_size: MAX_FILE_SIZE,
            max_disk: Size(None),
            stack: None,
            workdir: None,
            hide: Vec::new(),
            ro: Vec::new(),
            rw: Vec::new(),
            share: Vec::new(),
            env: Vec::new(),
            umask: None,
            user: None,
            net: Net::None,
            mpi: false,
            gpu: false,
            tty: false,
            typed: false,
            passthrough: false,
            report: None,
            abnormal_exit: None,
            parent: None,
            command: command.into_iter().map(Into::into).collect(),
        }
    }

    /// The arguments that ask the `runner` binary for this request.
    pub fn to_args(&self) -> Vec<OsString> {
        // One word for each option, so that a value which starts with a dash stays a value.
        fn option(name: &str, value: impl AsRef<OsStr>) -> OsString {
            let mut word = OsString::from(format!("--{name}="));
            word.push(value);
            word
        }
        let mut args = vec![
            option("timeout", self.timeout.to_string()),
            option("cpu", self.cpu.to_string()),
            option(
                "memory",
                self.memory
                    .0
                    .map_or("none".into(), |bytes| format!("{bytes}B")),
            ),
            option("max-output", self.max_output.to_string()),
            option("max-processes", self.max_processes.to_string()),
            option("max-file-size", self.max_file_size.to_string()),
            option("net", self.net.name()),
        ];
        args.extend(
            self.max_disk
                .0
                .map(|_| option("max-disk", self.max_disk.to_string())),
        );
        args.extend(
            self.fair_timeout
                .map(|time| option("fair-timeout", time.to_string())),
        );
        args.extend(
            self.umask
                .map(|mask| option("umask", format!("{mask:03o}"))),
        );
        args.extend(self.stack.map(|size| option("stack", size.to_string())));
        args.extend(self.workdir.iter().map(|path| option("workdir", path)));
        for (name, paths) in [
            ("hide", &self.hide),
            ("ro", &self.ro),
            ("rw", &self.rw),
            ("share", &self.share),
        ] {
            args.extend(paths.iter().map(|path| option(name, path)));
        }
        args.extend(self.env.iter().map(|variable| option("env", variable)));
        args.extend(self.user.iter().map(|user| option("user", user)));
        args.extend(self.report.iter().map(|path| option("report", path)));
        args.extend(
            self.abnormal_exit
                .map(|code| option("abnormal-exit", code.to_string())),
        );
        args.extend(self.parent.map(|pid| option("parent", pid.to_string())));
        let switches = [
            ("--mpi", self.mpi),
            ("--gpu", self.gpu),
            ("--tty", self.tty),
            ("--typed", self.typed),
            ("--passthrough", self.passthrough),
            ("--", true),
        ];
        args.extend(
            switches
                .iter()
                .filter(|(_, on)| *on)
                .map(|(name, _)| name.into()),
        );
        args.extend(self.command.iter().cloned());
        args
    }
}
