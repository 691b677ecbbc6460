//! `--typed`: one terminal for all three streams, at which each line is typed once the program waits for it.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::termios::{InputFlags, LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};
use runner::{FINAL_KEYS, Report};

use super::output::{self, Capture};
use super::readers::{self, Wait};
use crate::failure::{Result, Step, refuse};
use crate::host::account::Identity;
use crate::sys;

const END_OF_FILE: u8 = 4;
/// A terminal drops what a line has beyond 4,095 bytes, so a longer one is typed in pieces.
const PIECE: usize = 4001;
/// The kernel does not announce a reader, so it is looked for: soon after any output, and then less often.
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

pub struct Typist<'a> {
    identity: &'a Identity,
    keyboard: File,
    /// The program's side, opened again, so that the program cannot make it block.
    terminal: File,
    /// runner's stdin, until it ends.
    source: Option<File>,
    pending: Vec<u8>,
    is_within_line: bool,
    timer: Option<Timer>,
    last_activity: Instant,
    pub next_look: Instant,
    pub waits: Vec<usize>,
}

/// An event loop that was seen with a timer running, since the last line was typed.
struct Timer {
    first_seen: Instant,
    sleeps: u64,
    printed: usize,
}

impl<'a> Typist<'a> {
    /// Returns the end that shows the transcript, and the command's three streams, too.
    pub fn open(
        identity: &'a Identity,
        reads_stdin: bool,
    ) -> Result<(Self, OwnedFd, [OwnedFd; 3])> {
        if !Path::new("/proc/self/syscall").exists() {
            refuse!(
                "--typed cannot tell when a program waits on this host, whose /proc does not show system calls. Use a \
                 Linux kernel rather than gVisor, or give the input without --typed."
            );
        }
        let open = || -> io::Result<_> {
            let (screen, peer) = output::terminal(identity)?;
            let mut settings = tcgetattr(&peer)?;
            // Control-S would stop the output for good.
            settings.input_flags.remove(InputFlags::IXON);
            settings.input_flags.insert(InputFlags::IUTF8);
            tcsetattr(&peer, SetArg::TCSANOW, &settings)?;
            let terminal = sys::files::open_terminal_peer(&screen)?;
            output::set_nonblocking(&terminal)?;
            let source = io::stdin().as_fd().try_clone_to_owned()?;
            let typist = Self {
                identity,
                keyboard: screen.try_clone()?.into(),
                terminal: terminal.into(),
                source: reads_stdin.then(|| source.into()),
                pending: Vec::new(),
                is_within_line: false,
                timer: None,
                last_activity: Instant::now(),
                next_look: Instant::now(),
                waits: Vec::new(),
            };
            Ok((typist, screen, [peer.try_clone()?, peer.try_clone()?, peer]))
        };
        open().step("make a terminal for --typed")
    }

    /// runner's stdin, while the next line has not all come.
    pub fn interest(&self) -> Option<PollFd<'_>> {
        let source = self.source.as_ref()?;
        piece_length(&self.pending)
            .is_none()
            .then(|| PollFd::new(source.as_fd(), PollFlags::POLLIN))
    }

    pub fn read_source(&mut self) {
        let Some(source) = &mut self.source else {
            return;
        };
        let mut buffer = [0; PIECE];
        match source.read(&mut buffer) {
            Ok(length @ 1..) => self.pending.extend(&buffer[..length]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => (),
            _ => self.source = None,
        }
        self.look_soon();
    }

    pub fn look_soon(&mut self) {
        self.last_activity = Instant::now();
        self.next_look = self.next_look.min(self.last_activity + SHORTEST_PAUSE);
    }

    /// Types a line if the program waits for one. Returns whether it waits and none is left.
    ///
    /// While one of `duties` is readable, the program waits for the supervisor, or has ended.
    pub fn serve(&mut self, transcript: &mut Capture, duties: &[BorrowedFd]) -> bool {
        let began = Instant::now();
        if began < self.next_look {
            return false;
        }
        let is_starved = self.look(transcript, duties);
        let now = Instant::now();
        let pause = ((now - self.last_activity) / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        // A run with many threads must not keep the supervisor from its limits.
        self.next_look = now + pause.max(now - began);
        is_starved
    }

    fn look(&mut self, transcript: &mut Capture, duties: &[BorrowedFd]) -> bool {
        // Polling a terminal also makes the kernel deliver what was typed, and wake its reader.
        if self.interest().is_some() || is_any_readable(&[self.terminal.as_fd()]) {
            return false;
        }
        let wait = readers::find(self.identity, &self.terminal);
        let (Some(wait), Ok(settings)) = (wait, tcgetattr(&self.terminal)) else {
            return false;
        };
        if is_any_readable(duties) {
            return false;
        }
        transcript.drain();
        // In line mode, a line that comes early is kept for the program. The end of the run cannot be taken back.
        if let Wait::WithTimer { sleeps } = wait
            && (self.pending.is_empty() || !is_in_line_mode(&settings))
            && !self.has_outwaited_timer(sleeps, transcript.length())
        {
            return false;
        }
        if !self.is_within_line {
            self.waits.push(transcript.length());
        }
        if self.pending.is_empty() {
            return true;
        }
        self.type_piece(&settings);
        false
    }

    /// An event loop watches the terminal even while it only pauses. So its timers may fire first, until one prints nothing.
    fn has_outwaited_timer(&mut self, sleeps: u64, printed: usize) -> bool {
        let timer = self.timer.get_or_insert(Timer {
            first_seen: Instant::now(),
            sleeps,
            printed,
        });
        let was_silent = timer.sleeps != sleeps && timer.printed == printed;
        (timer.sleeps, timer.printed) = (sleeps, printed);
        was_silent || timer.first_seen.elapsed() > readers::LONGEST_TIMER
    }

    fn type_piece(&mut self, settings: &Termios) {
        let length = piece_length(&self.pending).unwrap_or(self.pending.len());
        let mut keys: Vec<u8> = self.pending.drain(..length).collect();
        let is_unfinished = !keys.last().is_some_and(ends_line);
        self.is_within_line = is_unfinished && !self.pending.is_empty();
        if keys.pop_if(|key| *key == b'\n').is_some() {
            keys.pop_if(|key| *key == b'\r');
            // The Enter key sends a carriage return, which a terminal usually translates.
            let is_translated =
                is_in_line_mode(settings) || settings.input_flags.contains(InputFlags::ICRNL);
            keys.push(if is_translated { b'\n' } else { b'\r' });
        } else if is_unfinished && is_in_line_mode(settings) {
            // After other keys, this one only hands them over, and is neither read nor echoed.
            keys.push(if self.is_within_line {
                END_OF_FILE
            } else {
                b'\n'
            });
        }
        // It fits, since all before it was read. It fails only if the program has broken its own terminal.
        let _ = self.keyboard.write_all(&keys);
        (self.timer, self.last_activity) = (None, Instant::now());
    }
}

fn ends_line(key: &u8) -> bool {
    *key == b'\n' || FINAL_KEYS.contains(key)
}

/// How much to type next. `None` if that depends on what is still to come.
fn piece_length(pending: &[u8]) -> Option<usize> {
    match pending.iter().take(PIECE + 1).position(ends_line) {
        Some(last) => Some(last + 1),
        None => (pending.len() > PIECE).then_some(PIECE),
    }
}

fn is_in_line_mode(settings: &Termios) -> bool {
    settings.local_flags.contains(LocalFlags::ICANON)
}

fn is_any_readable(files: &[BorrowedFd]) -> bool {
    let readable = |file| PollFd::new(file, PollFlags::POLLIN);
    let mut polled: Vec<PollFd> = files.iter().copied().map(readable).collect();
    let _ = poll(&mut polled, PollTimeout::ZERO);
    polled.iter().any(|it| {
        it.revents()
            .is_some_and(|it| it.contains(PollFlags::POLLIN))
    })
}

/// Line editors end their lines with CRLF, which looks the same to a person. The waits move with the text.
pub fn unify_line_ends(report: &mut Report) {
    let Some(waits) = &mut report.waits else {
        return;
    };
    let (bytes, mut kept) = (&mut report.stdout.0, 0);
    let mut waits = waits.iter_mut().peekable();
    for at in 0..bytes.len() {
        while let Some(wait) = waits.next_if(|wait| **wait <= at) {
            *wait = kept;
        }
        if !bytes[at..].starts_with(b"\r\n") {
            bytes[kept] = bytes[at];
            kept += 1;
        }
    }
    waits.for_each(|wait| *wait = kept);
    bytes.truncate(kept);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_keep_their_places_when_line_ends_shrink() {
        let mut report = Report::new(runner::Status::Exited, "");
        report.stdout.0 = b"a? 1\r\n\rb? 2\r\nc? ".into();
        report.waits = Some(vec![3, 10, 16, 16]);
        unify_line_ends(&mut report);
        assert_eq!(report.stdout.text(), "a? 1\n\rb? 2\nc? ");
        assert_eq!(report.waits, Some(vec![3, 9, 14, 14]));
    }
}
