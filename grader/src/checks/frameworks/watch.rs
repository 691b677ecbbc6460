//! One run of a suite: follows its events, and stops it when a case takes too long.

use std::collections::{HashMap, HashSet};
use std::io::{self, PipeReader, Read};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use runner::{Report, Status, Time};

use super::marked::Marked;
use super::{Event, Framework, Outcome, Reader, Steering};
use crate::checks::diagnose::{Frame, python_stacks};
use crate::checks::ending;
use crate::checks::missing::Symptoms;
use crate::checks::python::bridge::Bridge;
use crate::checks::step::Trial;
use crate::model::suite::Listed;
use crate::process::launch::{Handle, Launch};
use crate::process::sandbox::{Stop, WATCHED};
use crate::support::error::Context;
use crate::support::text;

/// How many times its limit a case may take, if it spends the rest waiting for a core.
const MOST_STRETCH: f64 = 11.0;
/// How much is kept of what one case prints: this much of the start, and as much of the end.
const KEPT: usize = 16 << 10;

pub struct Watched {
    pub report: Report,
    pub started: Vec<Listed>,
    pub ended: HashMap<String, Outcome>,
    pub broken: Vec<(String, Outcome)>,
    /// The case that was running at the end.
    pub current: Option<String>,
    /// What that case printed, or else all that was printed outside the cases.
    pub printed: String,
    /// With `student_modules`, where the student's code was when the run was cut short.
    pub student_stack: Vec<Frame>,
    pub limit: Time,
    /// From the start of the command to that of its first case.
    pub start_up: Duration,
    pub has_hung: bool,
    /// It was stopped, but had waited for a core for part of its time. The next run gets more.
    pub was_held_up: bool,
    outside: String,
    seen: HashSet<String>,
    since: Instant,
}

/// The clock here is the wall's, so the limit is multiplied by `stretch`, which grows with what is learnt of the load.
pub fn run(
    trial: Trial,
    framework: &dyn Framework,
    chosen: Option<&[&str]>,
    stretch: &mut f64,
) -> Result<Watched, Stop> {
    let bridge = Bridge::new(trial)?;
    let dir = bridge.as_ref().map_or(trial.dir, Bridge::tests_dir);
    let reader = match &bridge {
        Some(bridge) => Box::new(Marked(bridge.mark.clone())),
        None => framework.reader(),
    };
    let mut request = Steering::request(Trial { dir, ..trial }, framework, chosen, true)?;
    request
        .share
        .extend(bridge.iter().map(|it| it.shared.clone()));
    let mut watched = Watched::new(request.timeout);
    trial.sandbox.commentary.timing_cases(dir, request.timeout);
    request.timeout = Time(Some(WATCHED));
    let timeout = request.timeout;
    let (handle, (output, writer)) = (
        Handle::default(),
        io::pipe().or_fault("cannot make a pipe")?,
    );
    let launch = Launch {
        stdin: trial.sandbox.input(trial.step.stdin.as_ref())?,
        stdout: Some(writer),
        handle: Some(&handle),
        ..Launch::default()
    };
    let report = std::thread::scope(|scope| {
        let (sender, chunks) = mpsc::sync_channel(16);
        scope.spawn(move || chunks_of(output).try_for_each(|chunk| sender.send(chunk)));
        let (watched, handle, stretch) = (&mut watched, &handle, *stretch);
        scope.spawn(move || watched.follow(&chunks, reader, framework.start_up(), stretch, handle));
        let tests = || {
            trial.sandbox.run_with(request, launch, |mut report| {
                report.stdout.0 = Vec::new();
                report
            })
        };
        match &bridge {
            Some(bridge) => bridge.serve(timeout, handle, tests),
            None => tests().map(|report| (report, None)),
        }
    });
    watched.leave_out(dir);
    let student;
    (watched.report, student) = match report {
        // The cases that ended in time keep their scores.
        Err(Stop::OutOfTime) if !watched.ended.is_empty() => {
            return Ok(Watched {
                was_held_up: true,
                ..watched
            });
        }
        report => report?,
    };
    watched.has_hung &= watched.report.status == Status::Cancelled;
    if let Some(student) = student.filter(|_| watched.report.status == Status::Cancelled) {
        let errors = ending::error_text(&student);
        watched.student_stack = python_stacks(&errors).concat();
        if !watched.has_hung {
            // It has ended by itself. If it never started, only its errors say why.
            if watched.student_stack.is_empty() {
                keep(&mut watched.outside, &errors);
            }
            watched.report = student;
        }
    }
    if watched.current.is_none() {
        watched.printed = std::mem::take(&mut watched.outside);
    }
    let (wall, waited) = (
        watched.report.wall_ms,
        watched.report.waited_ms.unwrap_or_default(),
    );
    let slowness = wall / (wall - waited).max(1.0);
    // Past the most, the case fails, and the control shows whether the machine is to blame.
    if watched.has_hung && slowness > *stretch * 1.15 && *stretch < MOST_STRETCH {
        (*stretch, watched.was_held_up) = (slowness.min(MOST_STRETCH), true);
    }
    Ok(watched)
}

fn chunks_of(mut output: PipeReader) -> impl Iterator<Item = Vec<u8>> {
    let mut buffer = vec![0; 64 << 10];
    std::iter::from_fn(move || {
        output
            .read(&mut buffer)
            .ok()
            .filter(|count| *count > 0)
            .map(|count| buffer[..count].to_vec())
    })
}

/// Appends, and drops the middle of a text that has grown too long.
pub fn keep(kept: &mut String, more: &str) {
    kept.push_str(more);
    if kept.len() > 4 * KEPT {
        let [from, to] = [KEPT, kept.len() - KEPT].map(|at| text::boundary(kept.as_bytes(), at));
        kept.replace_range(from..to, "\n...\n");
    }
}

impl Watched {
    fn new(limit: Time) -> Self {
        Self {
            report: Report::new(Status::Cancelled, ""),
            started: Vec::new(),
            ended: HashMap::new(),
            broken: Vec::new(),
            current: None,
            printed: String::new(),
            student_stack: Vec::new(),
            limit,
            start_up: Duration::ZERO,
            has_hung: false,
            was_held_up: false,
            outside: String::new(),
            seen: HashSet::new(),
            since: Instant::now(),
        }
    }

    /// Takes the tests' folder out of the paths in what students read.
    fn leave_out(&mut self, dir: &Path) {
        let broken = self.broken.iter_mut().map(|(_, outcome)| outcome);
        let texts = self.ended.values_mut().chain(broken).flat_map(|it| {
            [&mut it.message, &mut it.details]
                .into_iter()
                .chain(&mut it.printed)
        });
        for text in texts.chain([&mut self.printed, &mut self.outside]) {
            *text = text.replace(&format!("{}/", dir.display()), "");
        }
    }

    /// With what was printed as its error output, which is where causes are looked for.
    pub fn as_report(&self) -> Report {
        let mut report = self.report.clone();
        report.stderr.0 = self.printed.clone().into();
        report
    }

    pub fn symptoms(&self) -> Symptoms {
        let mut report = self.as_report();
        if !self.started.is_empty() {
            report.stderr.0.clear();
        }
        Symptoms::of(&report, &[])
    }

    fn follow(
        &mut self,
        chunks: &Receiver<Vec<u8>>,
        mut reader: Box<dyn Reader>,
        start_up: Duration,
        stretch: f64,
        handle: &Handle,
    ) {
        let mut pending = Vec::new();
        loop {
            let more = if self.current.is_some() {
                Duration::ZERO
            } else {
                start_up
            };
            let allowed = self
                .limit
                .0
                .filter(|_| !self.has_hung)
                .map_or(Duration::MAX, |limit| (limit + more).mul_f64(stretch));
            let left = allowed.saturating_sub(self.since.elapsed());
            match if left.is_zero() {
                Err(RecvTimeoutError::Timeout)
            } else {
                chunks.recv_timeout(left)
            } {
                // What comes after the time is up no longer counts.
                Ok(_) if self.has_hung => (),
                Ok(chunk) => {
                    let whole =
                        memchr::memrchr(b'\n', &chunk).map_or(0, |at| pending.len() + at + 1);
                    pending.extend(chunk);
                    pending[..whole]
                        .split_inclusive(|byte| *byte == b'\n')
                        .for_each(|line| self.read(&mut *reader, line));
                    pending.drain(..whole);
                    let announced = reader.unfinished(&String::from_utf8_lossy(
                        &pending[..pending.len().min(4096)],
                    ));
                    announced.into_iter().for_each(|event| self.take(event));
                }
                Err(RecvTimeoutError::Timeout) => {
                    self.has_hung = true;
                    handle.cancel();
                }
                Err(RecvTimeoutError::Disconnected) if pending.is_empty() => return,
                Err(RecvTimeoutError::Disconnected) => return self.read(&mut *reader, &pending),
            }
        }
    }

    fn read(&mut self, reader: &mut dyn Reader, line: &[u8]) {
        let plain = text::without_colour(text::without_last_newline(line));
        reader
            .line(&String::from_utf8_lossy(&plain))
            .into_iter()
            .for_each(|event| self.take(event));
    }

    /// The program can print events too, so only a new case restarts the clock, and there are only so many.
    fn take(&mut self, event: Event) {
        match event {
            Event::Printed(text) => keep(
                if self.current.is_some() {
                    &mut self.printed
                } else {
                    &mut self.outside
                },
                &text,
            ),
            Event::Start(case)
                if self.current.as_ref() == Some(&case.id)
                    || self.started.len() > super::MOST_CASES => {}
            Event::Start(case) => {
                (self.current, self.printed) = (Some(case.id.clone()), String::new());
                if self.seen.insert(case.id.clone()) {
                    self.start_up = if self.started.is_empty() {
                        self.since.elapsed()
                    } else {
                        self.start_up
                    };
                    self.since = Instant::now();
                    self.started.push(case);
                }
            }
            Event::End(id, mut outcome) => {
                self.take(Event::start(&id));
                outcome.wall_ms = (self.since.elapsed().as_secs_f64() * 1e4).round() / 10.0;
                outcome.printed = outcome.printed.or(Some(std::mem::take(&mut self.printed)));
                let earlier = self.ended.get(&id).map(|earlier| earlier.verdict);
                if earlier.is_none() && self.current.is_some() {
                    self.since = Instant::now();
                }
                if self.current.take().is_some()
                    && earlier.is_none_or(|earlier| earlier < outcome.verdict)
                {
                    self.ended.insert(id, outcome);
                }
            }
            Event::Broken(start, outcome) if self.broken.len() < 1000 => {
                self.broken.push((start, outcome))
            }
            Event::Broken(..) => (),
        }
    }
}
