//! Says how a run ended, in a first-year student's words.

use std::os::unix::process::ExitStatusExt;

use runner::{Report, Request, Status, signals};

use super::activity::{Activity, Doing};
use super::storage::Excess;
use super::watch::Ending;
use crate::delivery::Outcome;

const LIMIT_PASSED: u8 = 124;
const LOST_OUTPUT: &str =
    " Anything that it printed may have been lost in a buffer: flush it, or print to stderr.";

/// What the supervisor saw, beyond how the run ended.
#[derive(Default)]
pub struct Evidence {
    /// At a timeout.
    pub doing: Option<Doing>,
    /// If it was this that ran out.
    pub fair_timeout: Option<runner::Time>,
    pub disk: Option<Excess>,
    /// Most of its memory was outside its processes.
    pub hoarded: bool,
    /// stdout was empty and no terminal, so it was probably buffered.
    pub seems_silent: bool,
}

pub fn outcome(ending: Ending, request: &Request, evidence: &Evidence) -> Outcome {
    let (mut report, exit_status) = match ending {
        Ending::Limit(status) => (
            Report::new(status, limit_message(status, request, evidence)),
            LIMIT_PASSED,
        ),
        Ending::Cancelled(signal) => {
            let message = format!(
                "The run was cancelled from outside ({signal}) before the program finished. That is not the program's doing."
            );
            (Report::new(Status::Cancelled, message), 128 + signal as u8)
        }
        Ending::Finished(status) => match (status.code(), status.signal().unwrap_or_default()) {
            (Some(code), _) => {
                let mut report = Report::new(Status::Exited, exit_message(code));
                report.exit_code = Some(code);
                (report, code as u8)
            }
            (None, number) => {
                let mut report = Report::new(Status::Signaled, signals::explain(number));
                report.signal = Some(signals::name(number));
                (report, 128 + number as u8)
            }
        },
    };
    report.message.extend(evidence.doing.map(advice));
    if evidence.seems_silent
        && matches!(
            report.status,
            Status::Signaled | Status::Timeout | Status::CpuLimit
        )
    {
        report.message += LOST_OUTPUT;
    }
    Outcome {
        report,
        exit_status,
    }
}

/// What the program was doing when its time ran out.
fn advice(Doing { activity, in_child }: Doing) -> String {
    let (state, cause) = match activity {
        Activity::Computing => (
            "computing",
            "a loop that never ends, or an algorithm that is too slow",
        ),
        Activity::ReadingStdin => (
            "waiting for input",
            "a place where it reads more than it is given",
        ),
        Activity::Stopped => ("stopped by a signal", "a call of kill or raise"),
        Activity::Asleep => ("asleep", "a long sleep, or one in a loop that never ends"),
        Activity::Locked => (
            "stuck, with all its threads waiting for locks",
            "a deadlock, or a lock that is never released",
        ),
        Activity::Writing => (
            "waiting to write",
            "a full pipe or socket that nothing reads",
        ),
        Activity::Listening => (
            "waiting for input or an event",
            "a pipe whose writing end is never closed, or a message that never comes",
        ),
        Activity::Dozing => (
            "asleep, or waiting for another thread",
            "a long sleep, or threads that wait for each other",
        ),
        Activity::AwaitingSignal => (
            "asleep, waiting for a signal",
            "a call of pause or sigsuspend that nothing ends",
        ),
        Activity::AwaitingChild => ("waiting for a child process", "a child that never exits"),
        Activity::Unknown => {
            return " Look for a loop that never ends, a wait for something that never comes, or an algorithm that is too slow.".into();
        }
    };
    let through = if in_child && activity != Activity::Computing {
        "waiting for a child process, which was "
    } else {
        ""
    };
    format!(" It was {through}{state}. Look for {cause}.")
}

fn exit_message(code: i32) -> String {
    let exited = format!("The program exited with code {code}.");
    match code {
        126 => exited + " A shell gives that code for a command that it cannot execute.",
        127 => exited + " A shell gives that code for a command that it cannot find.",
        129..=192 => format!(
            "{exited} If it ran under a shell, it probably died of {}. {}",
            signals::name(code - 128),
            signals::explain(code - 128).replacen("The program", "That means that it", 1)
        ),
        _ => exited,
    }
}

fn limit_message(status: Status, request: &Request, evidence: &Evidence) -> String {
    match status {
        Status::Timeout => {
            format!(
                "The program was stopped because it was still running after the time limit of {}.",
                evidence.fair_timeout.unwrap_or(request.timeout)
            )
        }
        Status::WaitingForInput => "The program was stopped because it asked for more input, and no line was left to type. \
             Look for a place where it reads more than it is given.".into(),
        Status::DiskLimit => match evidence.disk {
            Some(Excess::Files(most)) => format!(
                "The program was stopped because it made more than the {most} files that the disk limit of {} allows. \
                 Look for a loop that creates files or folders without end.",
                bytes(request.max_disk)
            ),
            _ => format!(
                "The program was stopped because its files grew by more than the disk limit of {}. Look for a loop that \
                 writes without end.",
                bytes(request.max_disk)
            ),
        },
        Status::MemoryLimit if evidence.hoarded => format!(
            "The program was stopped because it used more than its memory limit of {}. Most of that was in shared memory \
             or temporary files, so look for segments or files that are never removed.",
            bytes(request.memory)
        ),
        Status::CpuLimit => format!(
            "The program was stopped because it used more than its limit of {} of CPU time. Look for a loop that never ends, \
             or an algorithm that is too slow.",
            request.cpu
        ),
        Status::MemoryLimit => format!(
            "The program was stopped because it used more than its memory limit of {}. Look for memory that is allocated in \
             a loop and never freed, or for a very large array.",
            bytes(request.memory)
        ),
        Status::OutputLimit => format!(
            "The program was stopped because it printed more than the output limit of {}. Look for a loop that prints without \
             end, or for debugging output that was left in.",
            bytes(request.max_output)
        ),
        Status::ProcessLimit => format!(
            "The program was stopped because it had more than the limit of {} processes and threads at once. Look for a fork \
             in a loop, a child that does not exit, or children that are never waited for.",
            request.max_processes
        ),
        _ => format!(
            "The program was stopped because it wrote a file larger than the limit of {}. Look for a loop that writes without end.",
            bytes(request.max_file_size)
        ),
    }
}

/// `64MB`, or `100 bytes`.
fn bytes(size: runner::Size) -> String {
    let text = size.to_string();
    if text.ends_with(char::is_numeric) {
        text + " bytes"
    } else {
        text + "B"
    }
}

#[cfg(test)]
mod tests {
    use std::process::ExitStatus;

    use nix::sys::signal::Signal;

    use super::*;

    fn cases() -> Vec<(Ending, Evidence)> {
        let plain = |ending| (ending, Evidence::default());
        let ended = |raw| plain(Ending::Finished(ExitStatus::from_raw(raw)));
        let mut cases = vec![plain(Ending::Cancelled(Signal::SIGTERM))];
        cases.extend([0, 1, 126, 127, 139].map(|code| ended(code << 8)));
        cases.extend(
            [
                2, 4, 5, 6, 7, 8, 9, 10, 11, 13, 14, 15, 24, 25, 31, 32, 34, 35,
            ]
            .map(ended),
        );
        cases.extend(
            [
                Status::Timeout,
                Status::CpuLimit,
                Status::MemoryLimit,
                Status::OutputLimit,
                Status::ProcessLimit,
                Status::FileSizeLimit,
                Status::DiskLimit,
                Status::WaitingForInput,
            ]
            .map(|status| plain(Ending::Limit(status))),
        );
        let mut add = |status, fill: &dyn Fn(&mut Evidence)| {
            let mut evidence = Evidence::default();
            fill(&mut evidence);
            cases.push((Ending::Limit(status), evidence));
        };
        add(Status::DiskLimit, &|it| it.disk = Some(Excess::Files(256)));
        add(Status::MemoryLimit, &|it| it.hoarded = true);
        add(Status::Timeout, &|it| it.seems_silent = true);
        for (activity, in_child) in [
            (Activity::Computing, true),
            (Activity::ReadingStdin, false),
            (Activity::ReadingStdin, true),
            (Activity::Stopped, false),
            (Activity::Asleep, false),
            (Activity::Locked, false),
            (Activity::Writing, false),
            (Activity::Listening, false),
            (Activity::Dozing, false),
            (Activity::AwaitingSignal, false),
            (Activity::AwaitingChild, false),
            (Activity::Unknown, false),
        ] {
            add(Status::Timeout, &|it| {
                it.doing = Some(Doing { activity, in_child })
            });
        }
        cases
    }

    #[test]
    fn each_ending_has_its_words_and_exit_status() {
        let mut request = Request::new(["program"]);
        request.cpu = "2s".parse().unwrap();
        request.memory = "64M".parse().unwrap();
        request.max_disk = "1M".parse().unwrap();
        request.max_output = "100".parse().unwrap();
        let line = |(ending, evidence)| {
            let Outcome {
                report,
                exit_status,
            } = outcome(ending, &request, &evidence);
            format!("{exit_status} {:?}: {}\n", report.status, report.message)
        };
        let table: String = cases().into_iter().map(line).collect();
        insta::with_settings!({
            // Absolute, since insta finds a relative one by running cargo, which not every user can.
            snapshot_path => concat!(env!("CARGO_MANIFEST_DIR"), "/tests/snapshots"),
            prepend_module_to_snapshot => false,
            omit_expression => true,
        }, { insta::assert_snapshot!("endings", table) });
    }
}
