//! Reads a program's output as it comes, and keeps only its start and its end.

use std::collections::VecDeque;
use std::io::{self, PipeWriter, Read};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread;
use std::time::Duration;

/// Only a process that the program left behind can hold the pipe open this long.
const LAST_OUTPUT: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Ends {
    /// How many bytes are kept of the start, and of the end.
    room: [usize; 2],
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: u64,
}

impl Ends {
    fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.room[0] - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.room[1]);
        self.tail.drain(..excess);
        self.left_out += excess as u64;
    }

    fn join(mut self) -> Vec<u8> {
        if self.left_out > 0 && !self.tail.is_empty() {
            self.head.extend(
                format!("\n[{} bytes of output are left out here]\n", self.left_out).bytes(),
            );
        }
        self.head.extend(self.tail);
        self.head
    }
}

/// Reads a pipe in the background, so that its writer never waits.
pub struct Collector {
    ends: Arc<Mutex<Ends>>,
    closed: mpsc::Receiver<()>,
}

impl Collector {
    /// `room` is how many bytes are kept of the start, and of the end.
    pub fn start(room: [usize; 2]) -> io::Result<(Self, PipeWriter)> {
        let (mut reader, writer) = io::pipe()?;
        let (open, closed) = mpsc::channel();
        let ends = Arc::new(Mutex::new(Ends {
            room,
            ..Ends::default()
        }));
        let shared = ends.clone();
        thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            loop {
                match reader.read(&mut buffer) {
                    Ok(length @ 1..) => shared
                        .lock()
                        .expect("push does not panic")
                        .push(&buffer[..length]),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    _ => break drop(open),
                }
            }
        })?;
        Ok((Self { ends, closed }, writer))
    }

    fn ends(&self) -> MutexGuard<'_, Ends> {
        self.ends.lock().expect("push does not panic")
    }

    pub fn has_overflowed(&self) -> bool {
        self.ends().left_out > 0
    }

    /// Call this once the writers are gone. Also says whether anything was left out.
    pub fn finish(self) -> (Vec<u8>, bool) {
        let _ = self.closed.recv_timeout(LAST_OUTPUT);
        let mut ends = self.ends();
        let (has_overflowed, nothing) = (ends.left_out > 0, Ends::default());
        (
            std::mem::replace(&mut *ends, nothing).join(),
            has_overflowed,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEPT_AT_EACH_END: usize = 512 << 10;

    #[test]
    fn both_ends_are_kept_however_the_output_is_cut_up() {
        let whole = 2 * KEPT_AT_EACH_END;
        for length in [0, 1, KEPT_AT_EACH_END, whole, whole + 1, 3 * whole] {
            let output: Vec<u8> = (0..length).map(|index| (index % 251) as u8).collect();
            let expected = match length.checked_sub(whole) {
                Some(excess @ 1..) => {
                    let note = format!("\n[{excess} bytes of output are left out here]\n");
                    [
                        &output[..KEPT_AT_EACH_END],
                        note.as_bytes(),
                        &output[length - KEPT_AT_EACH_END..],
                    ]
                    .concat()
                }
                _ => output.clone(),
            };
            for chunk in [997, 65536, 4 * whole] {
                let mut ends = Ends {
                    room: [KEPT_AT_EACH_END; 2],
                    ..Ends::default()
                };
                output.chunks(chunk).for_each(|bytes| ends.push(bytes));
                assert!(
                    ends.join() == expected,
                    "{length} bytes in chunks of {chunk}"
                );
            }
        }
    }
}
