//! What a caller asks for: the command line, as data.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use crate::units::{Size, Time};

const TIMEOUT: Time = Time(Some(Duration::from_secs(60)));
const MAX_OUTPUT: Size = Size(Some(8 << 20));
const MAX_FILE_SIZE: Size = Size(Some(1 << 30));
const MAX_PROCESSES: u32 = 512;

/// What the command can reach over the network.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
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

/// One command, with its limits and what it may reach. Start from [`Request::new`].
#[derive(Clone, Debug, PartialEq, clap::Args)]
#[non_exhaustive]
pub struct Request {
    /// Wall-clock time: 500ms, 2s, 1.5m or none
    #[arg(long, value_name = "TIME", default_value_t = TIMEOUT, help_heading = "Limits")]
    pub timeout: Time,
    /// CPU time of all its processes together
    #[arg(long, value_name = "TIME", default_value = "none", help_heading = "Limits")]
    pub cpu: Time,
    /// Memory that all its processes really use: 64M, 1.5G or none
    #[arg(long, value_name = "SIZE", default_value = "none", help_heading = "Limits")]
    pub memory: Size,
    /// Output on each stream; past it the run ends
    #[arg(long, value_name = "SIZE", default_value_t = MAX_OUTPUT, help_heading = "Limits")]
    pub max_output: Size,
    /// Processes and threads
    #[arg(long, value_name = "N", default_value_t = MAX_PROCESSES, help_heading = "Limits",
        value_parser = clap::value_parser!(u32).range(1..=4_000_000))]
    pub max_processes: u32,
    /// Size of each file that it writes
    #[arg(long, value_name = "SIZE", default_value_t = MAX_FILE_SIZE, help_heading = "Limits")]
    pub max_file_size: Size,

    /// Where the command starts and may write [default: the current directory]
    #[arg(long, value_name = "DIR", help_heading = "Access")]
    pub workdir: Option<PathBuf>,
    /// Hide this path too (repeatable)
    #[arg(long, value_name = "PATH", help_heading = "Access")]
    pub hide: Vec<PathBuf>,
    /// Let it read this path (repeatable)
    #[arg(long, value_name = "PATH", help_heading = "Access")]
    pub ro: Vec<PathBuf>,
    /// Let it read and write this path (repeatable)
    #[arg(long, value_name = "PATH", help_heading = "Access")]
    pub rw: Vec<PathBuf>,
    /// Pass on or set an environment variable (repeatable)
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = "Access")]
    pub env: Vec<OsString>,
    /// Whom it runs as, for a root caller [default: an unused uid, at random]
    #[arg(long, value_name = "NAME|UID[:GID]", help_heading = "Access")]
    pub user: Option<String>,
    /// What it can reach over the network
    #[arg(long, value_name = "MODE", value_enum, default_value_t, help_heading = "Access")]
    pub net: Net,
    /// Open what an MPI rank under srun needs
    #[arg(long, help_heading = "Access")]
    pub mpi: bool,
    /// Open the GPUs [default: on if SLURM gave the step any]
    #[arg(long, help_heading = "Access")]
    pub gpu: bool,

    /// Make stdout a terminal, so that lines printed before a crash are not lost in a buffer
    #[arg(long, help_heading = "Output")]
    pub tty: bool,
    /// Forward stdout and stderr live, and print no report
    #[arg(long, help_heading = "Output")]
    pub passthrough: bool,
    /// Write the report here, atomically; %t stands for the SLURM task number
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub report: Option<PathBuf>,
    /// Exit with this status whenever the command did not exit by itself
    #[arg(long, value_name = "CODE", help_heading = "Output")]
    pub abnormal_exit: Option<u8>,

    /// The program and its arguments; no shell is involved
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

impl Request {
    /// `command`, with every option at its default.
    pub fn new(command: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self {
            timeout: TIMEOUT,
            cpu: Time(None),
            memory: Size(None),
            max_output: MAX_OUTPUT,
            max_processes: MAX_PROCESSES,
            max_file_size: MAX_FILE_SIZE,
            workdir: None,
            hide: Vec::new(),
            ro: Vec::new(),
            rw: Vec::new(),
            env: Vec::new(),
            user: None,
            net: Net::None,
            mpi: false,
            gpu: false,
            tty: false,
            passthrough: false,
            report: None,
            abnormal_exit: None,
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
        let net = match self.net {
            Net::None => "none",
            Net::Loopback => "loopback",
            Net::Host => "host",
        };
        let mut args = vec![
            option("timeout", self.timeout.to_string()),
            option("cpu", self.cpu.to_string()),
            option("memory", self.memory.to_string()),
            option("max-output", self.max_output.to_string()),
            option("max-processes", self.max_processes.to_string()),
            option("max-file-size", self.max_file_size.to_string()),
            option("net", net),
        ];
        args.extend(self.workdir.iter().map(|path| option("workdir", path)));
        for (name, paths) in [("hide", &self.hide), ("ro", &self.ro), ("rw", &self.rw)] {
            args.extend(paths.iter().map(|path| option(name, path)));
        }
        args.extend(self.env.iter().map(|variable| option("env", variable)));
        args.extend(self.user.iter().map(|user| option("user", user)));
        args.extend(self.report.iter().map(|path| option("report", path)));
        args.extend(self.abnormal_exit.map(|code| option("abnormal-exit", code.to_string())));
        let switches = [
            ("--mpi", self.mpi),
            ("--gpu", self.gpu),
            ("--tty", self.tty),
            ("--passthrough", self.passthrough),
            ("--", true),
        ];
        args.extend(switches.iter().filter(|(_, on)| *on).map(|(name, _)| name.into()));
        args.extend(self.command.iter().cloned());
        args
    }
}
