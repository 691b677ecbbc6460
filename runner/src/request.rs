//! What a caller asks for: the command line, as data.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use crate::units::{Size, Time};

/// What the command can reach over the network.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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
        all.find(|net| net.name().eq_ignore_ascii_case(text)).ok_or("expected none, loopback or host")
    }
}

/// One command, with its limits and what it may reach. Start from [`Request::new`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// Wall-clock time
    pub timeout: Time,
    /// CPU time of all its processes together
    pub cpu: Time,
    /// Memory that all its processes really use
    pub memory: Size,
    /// Output on each stream; past it the run ends
    pub max_output: Size,
    /// Processes and threads
    pub max_processes: u32,
    /// Size of each file that it writes
    pub max_file_size: Size,

    /// Where the command starts and may write; by default the current directory
    pub workdir: Option<PathBuf>,
    /// Hide this path too
    pub hide: Vec<PathBuf>,
    /// Let it read this path
    pub ro: Vec<PathBuf>,
    /// Let it read and write this path
    pub rw: Vec<PathBuf>,
    /// Pass on or set an environment variable
    pub env: Vec<OsString>,
    /// Whom it runs as, for a root caller; by default an unused uid, at random
    pub user: Option<String>,
    /// What it can reach over the network
    pub net: Net,
    /// Open what an MPI rank under srun needs
    pub mpi: bool,
    /// Open the GPUs; by default on if SLURM gave the step any
    pub gpu: bool,

    /// Make stdout a terminal, so that lines printed before a crash are not lost in a buffer
    pub tty: bool,
    /// Forward stdout and stderr live, and print no report
    pub passthrough: bool,
    /// Write the report here, atomically; %t stands for the SLURM task number
    pub report: Option<PathBuf>,
    /// Exit with this status whenever the command did not exit by itself
    pub abnormal_exit: Option<u8>,

    /// The program and its arguments; no shell is involved
    pub command: Vec<OsString>,
}

impl Request {
    /// `command`, with every option at its default.
    pub fn new(command: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self {
            timeout: Time(Some(Duration::from_secs(60))),
            cpu: Time(None),
            memory: Size(None),
            max_output: Size(Some(8 << 20)),
            max_processes: 512,
            max_file_size: Size(Some(1 << 30)),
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
        let mut args = vec![
            option("timeout", self.timeout.to_string()),
            option("cpu", self.cpu.to_string()),
            option("memory", self.memory.0.map_or("none".into(), |bytes| format!("{bytes}B"))),
            option("max-output", self.max_output.to_string()),
            option("max-processes", self.max_processes.to_string()),
            option("max-file-size", self.max_file_size.to_string()),
            option("net", self.net.name()),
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
