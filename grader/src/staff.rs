//! Runs a command that staff wrote, outside the sandbox but not for ever.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use wait_timeout::ChildExt;

const CANCEL_CHECK: Duration = Duration::from_millis(100);
/// Between SIGTERM and SIGKILL: git removes its lock files, `runner` tears its run down, and `srun` ends its job.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Finished(ExitStatus),
    TimedOut,
    Cancelled,
}

/// Runs `command` in a process group of its own, which is ended at the timeout.
///
/// Send its output to files, not pipes: nothing reads here, and a child that it leaves behind could hold a pipe open.
pub fn run(command: &mut Command, timeout: Duration) -> io::Result<Ending> {
    run_until(command, timeout, &AtomicBool::new(false))
}

/// Like [`run`], and also ends it once `cancelled` is set.
pub fn run_until(
    command: &mut Command,
    timeout: Duration,
    cancelled: &AtomicBool,
) -> io::Result<Ending> {
    let began = Instant::now();
    let mut child = command.process_group(0).spawn()?;
    let ending = loop {
        let left = timeout.saturating_sub(began.elapsed());
        if let Some(status) = child.wait_timeout(left.min(CANCEL_CHECK))? {
            return Ok(Ending::Finished(status));
        } else if cancelled.load(Ordering::Relaxed) {
            break Ending::Cancelled;
        } else if left.is_zero() {
            break Ending::TimedOut;
        }
    };
    end_group(&mut child)?;
    Ok(ending)
}

fn end_group(leader: &mut Child) -> io::Result<()> {
    let group = Pid::from_raw(leader.id().cast_signed());
    // Either signal fails if the group has emptied meanwhile, which is what we want.
    let _ = killpg(group, Signal::SIGTERM);
    let deadline = Instant::now() + GRACE;
    leader.wait_timeout(GRACE)?;
    // A shell ends at once, while its children are still at it.
    while killpg(group, None).is_ok() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    let _ = killpg(group, Signal::SIGKILL);
    leader.kill()?;
    leader.wait().map(drop)
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_timeout_ends_the_children_too() {
        let (mut reader, writer) = io::pipe().unwrap();
        let script = "sleep 30 && echo survived & wait";
        let ending = run(
            Command::new("sh").args(["-c", script]).stdout(writer),
            Duration::from_millis(200),
        );
        assert_eq!(ending.unwrap(), Ending::TimedOut);
        let mut output = String::new();
        reader.read_to_string(&mut output).unwrap();
        assert_eq!(output, "");
    }

    #[test]
    fn a_child_may_tidy_up_after_its_shell_has_ended() {
        let (mut reader, writer) = io::pipe().unwrap();
        let script = "(trap 'sleep 0.1; echo tidy; exit' TERM; sleep 30 & wait) & wait";
        run(
            Command::new("sh").args(["-c", script]).stdout(writer),
            Duration::from_secs(1),
        )
        .unwrap();
        assert_eq!(io::read_to_string(&mut reader).unwrap(), "tidy\n");
    }

    #[test]
    fn a_command_can_be_cancelled() {
        let ending = run_until(
            Command::new("sleep").arg("30"),
            Duration::MAX,
            &AtomicBool::new(true),
        );
        assert_eq!(ending.unwrap(), Ending::Cancelled);
    }
}
