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
    /// Stop the command after this much time, such as 500ms, 2s, 1.5m or none
    #[arg(long, help_heading = LIMITS, value_name = "TIME", default_value_t = TIMEOUT)]
    #[arg(default_value_if("fair_timeout", ArgPredicate::IsPresent, "none"))]
    pub timeout: Time,
    /// Like --timeout, but time spent waiting for a CPU core does not count. It makes --timeout default to none
    #[arg(long, help_heading = LIMITS, value_name = "TIME")]
    pub fair_timeout: Option<Time>,
    /// Limit the CPU time of all the command's processes together
    #[arg(long, help_heading = LIMITS, value_name = "TIME", default_value_t = Time(None))]
    pub cpu: Time,
    /// Limit the memory that those processes really use, to a size such as 64M or 1.5G
    #[arg(long, help_heading = LIMITS, value_name = "SIZE", default_value_t = Size(None), value_parser = values::memory)]
    pub memory: Size,
    /// Stop the command if it prints more than this on stdout or on stderr
    #[arg(long, help_heading = LIMITS, value_name = "SIZE", default_value_t = MAX_OUTPUT)]
    pub max_output: Size,
    /// Limit how many processes and threads the command can have at one time
    #[arg(long, help_heading = LIMITS, value_name = "N", default_value_t = MAX_PROCESSES)]
    #[arg(value_parser = values::number(1u32, 4_000_000))]
    pub max_processes: u32,
    /// Limit the size of each file that the command writes
    #[arg(long, help_heading = LIMITS, value_name = "SIZE", default_value_t = MAX_FILE_SIZE)]
    pub max_file_size: Size,
    /// Limit how much disk space the command can use in all
    #[arg(long, help_heading = LIMITS, value_name = "SIZE", default_value_t = Size(None), value_parser = values::disk)]
    pub max_disk: Size,
    /// Start the command with this stack size, or with none for no limit. The default is your own stack size
    #[arg(long, help_heading = LIMITS, value_name = "SIZE", value_parser = values::stack)]
    pub stack: Option<Size>,

    /// Start the command in this folder, and let it write there. The default is the current folder
    #[arg(long, help_heading = ACCESS, value_name = "DIR", value_parser = values::path(), value_hint = DirPath)]
    pub workdir: Option<PathBuf>,
    /// Hide this file or folder from the command. You can repeat this option
    #[arg(long, help_heading = ACCESS, value_name = "PATH", value_parser = values::path(), value_hint = AnyPath)]
    pub hide: Vec<PathBuf>,
    /// Let the command read this file or folder. You can repeat this option
    #[arg(long, help_heading = ACCESS, value_name = "PATH", value_parser = values::path(), value_hint = AnyPath)]
    pub ro: Vec<PathBuf>,
    /// Let the command read and write this file or folder. You can repeat this option
    #[arg(long, help_heading = ACCESS, value_name = "PATH", value_parser = values::path(), value_hint = AnyPath)]
    pub rw: Vec<PathBuf>,
    /// Let the command talk to other runs through files and Unix sockets in this folder. You can repeat this option
    #[arg(long, help_heading = ACCESS, value_name = "DIR", value_parser = values::path(), value_hint = DirPath)]
    pub share: Vec<PathBuf>,
    /// Set an environment variable, or pass on your own if you give only its name. You can repeat this option
    #[arg(long, help_heading = ACCESS, value_name = "NAME[=VALUE]", value_parser = values::variable())]
    pub env: Vec<OsString>,
    /// Start the command with this umask, such as 022. The default is your own umask
    #[arg(long, help_heading = ACCESS, value_name = "MASK", value_parser = values::umask)]
    pub umask: Option<u32>,
    /// Run the command as this user, which only root can ask for. The default for root is an unused user id
    #[arg(long, help_heading = ACCESS, value_name = "NAME|UID[:GID]", value_parser = values::name)]
    pub user: Option<String>,
    /// Let the command reach no network, only its own servers (loopback), or all that this machine can (host)
    #[arg(long, help_heading = ACCESS, value_name = "none|loopback|host", default_value = "none")]
    #[arg(value_enum, ignore_case = true, hide_possible_values = true)]
    pub net: Net,
    /// Give the command what an MPI process needs when SLURM's srun starts it
    #[arg(long, help_heading = ACCESS)]
    pub mpi: bool,
    /// Let the command use the GPUs. This is on by default if SLURM gave the job step any
    #[arg(long, help_heading = ACCESS)]
    pub gpu: bool,

    /// Make the command's stdout a terminal, so that lines printed before a crash are not lost
    #[arg(long, help_heading = OUTPUT)]
    pub tty: bool,
    /// Run the command in a terminal, and type each line of stdin when it waits for input
    #[arg(long, help_heading = OUTPUT)]
    pub typed: bool,
    /// Show the command's stdout and stderr as they are written, instead of printing a report
    #[arg(long, help_heading = OUTPUT)]
    pub passthrough: bool,
    /// Write the report to this file. A %t in the name stands for the SLURM task number
    #[arg(long, help_heading = OUTPUT, value_name = "FILE", value_parser = values::path(), value_hint = AnyPath)]
    pub report: Option<PathBuf>,
    /// Exit with this status whenever the command did not exit by itself, as after a crash or a limit
    #[arg(long, help_heading = OUTPUT, value_name = "CODE", value_parser = values::number(0u8, 255))]
    pub abnormal_exit: Option<u8>,

    /// Cancel the run if the process with this id, which must be the one that started runner, ends
    #[arg(long, help_heading = OUTPUT, value_name = "PID", value_parser = values::number(1, i32::MAX))]
    pub parent: Option<i32>,

    /// The program to run, and its arguments. No shell reads them, so use sh -c '...' for pipes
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
