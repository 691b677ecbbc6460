//! The one loop that serves a running command: its streams, its checked calls, its limits and its end.

use std::io::{ErrorKind, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signal::{Signal, kill};
use nix::sys::signalfd::SignalFd;
use nix::unistd::Pid;
use runner::Status;

use super::broker::Broker;
use super::input::Relay;
use super::output::Capture;
use super::typing::Typist;
use super::usage::Usage;
use crate::front::CANCELLING;
use crate::plan::Situation;
use crate::sys;

#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Finished(ExitStatus),
    Limit(Status),
    Cancelled(Signal),
}

/// The next signal that the front process has passed on. SIGKILL stands for its death.
pub fn hear(mut front: &UnixStream) -> Option<Signal> {
    let mut word = [0];
    match front.read(&mut word) {
        Ok(1) => Signal::try_from(i32::from(word[0])).ok(),
        Err(error) if error.kind() == ErrorKind::WouldBlock => None,
        _ => Some(Signal::SIGKILL),
    }
}

fn cancels(signal: Signal) -> bool {
    signal == Signal::SIGKILL || CANCELLING.contains(&signal)
}

pub fn wait_for_cancellation(front: &UnixStream, time: Duration) -> Option<Signal> {
    let _ = ppoll(
        &mut [PollFd::new(front.as_fd(), PollFlags::POLLIN)],
        Some(time.into()),
        None,
    );
    hear(front).filter(|signal| cancels(*signal))
}

#[derive(Clone, Copy)]
enum Event {
    Front,
    Child,
    Call,
    Input,
    Keys,
    Read(usize),
    Forward(usize),
}

pub struct Watch<'a> {
    pub situation: &'a Situation<'a>,
    pub front: &'a UnixStream,
    pub child_signals: SignalFd,
    pub command: Pid,
    pub broker: Option<Broker<'a>>,
    pub relay: Option<Relay>,
    pub typist: Option<Typist<'a>>,
    pub captures: [Capture<'a>; 2],
    pub usage: Usage<'a>,
}

impl Watch<'_> {
    pub fn until_end(&mut self) -> Ending {
        loop {
            let next_sample = self.usage.next_sample;
            let wake = self
                .usage
                .deadline()
                .map_or(next_sample, |deadline| deadline.min(next_sample));
            let look = self.typist.as_ref().map_or(wake, |it| it.next_look);
            for event in self.events_before(wake.min(look)) {
                if let Some(ending) = self.handle(event) {
                    return ending;
                }
            }
            let now = Instant::now();
            // The last sample may show more waiting.
            if now >= next_sample || self.usage.waiting.is_some() && now >= wake {
                self.usage.sample(self.broker.as_ref(), 0);
            }
            let timeout = self.usage.is_out_of_time(now).then_some(Status::Timeout);
            // On a busy machine, the command may have ended long before this loop got a core again.
            if let Some(ending) = timeout
                .and(self.usage.waiting.as_ref())
                .is_some()
                .then(|| self.reap())
                .flatten()
            {
                return ending;
            }
            if let Some(status) = self.passed_limit().or(timeout) {
                return Ending::Limit(status);
            }
            if self.type_or_starve() {
                return Ending::Limit(Status::WaitingForInput);
            }
        }
    }

    /// Returns whether the command waits for a line that will never come.
    fn type_or_starve(&mut self) -> bool {
        let Some(typist) = &mut self.typist else {
            return false;
        };
        let mut duties = vec![self.child_signals.as_fd()];
        duties.extend(self.broker.iter().map(Broker::listener));
        typist.serve(&mut self.captures[0], &duties)
    }

    pub fn passed_limit(&self) -> Option<Status> {
        let overflowed = self.captures.iter().any(|capture| capture.overflowed);
        overflowed
            .then_some(Status::OutputLimit)
            .or(self.usage.passed_limit())
    }

    fn events_before(&self, wake: Instant) -> Vec<Event> {
        let readable = |fd| PollFd::new(fd, PollFlags::POLLIN);
        let mut wanted = vec![
            (Event::Front, readable(self.front.as_fd())),
            (Event::Child, readable(self.child_signals.as_fd())),
        ];
        wanted.extend(
            self.broker
                .iter()
                .map(|broker| (Event::Call, readable(broker.listener()))),
        );
        wanted.extend(
            self.relay
                .iter()
                .map(|relay| (Event::Input, relay.interest())),
        );
        let keys = self.typist.as_ref().and_then(Typist::interest);
        wanted.extend(keys.map(|fd| (Event::Keys, fd)));
        for (stream, capture) in self.captures.iter().enumerate() {
            wanted.extend(capture.wants_to_read().map(|fd| (Event::Read(stream), fd)));
        }
        let backlogs = self
            .captures
            .iter()
            .enumerate()
            .filter_map(|(stream, capture)| {
                Some((Event::Forward(stream), capture.wants_to_forward()?))
            });
        wanted.extend(backlogs);
        let (events, mut fds): (Vec<Event>, Vec<PollFd>) = wanted.into_iter().unzip();
        let _ = ppoll(
            &mut fds,
            Some(wake.saturating_duration_since(Instant::now()).into()),
            None,
        );
        let is_ready = |event, fd: &PollFd| match event {
            Event::Call => fd
                .revents()
                .is_some_and(|flags| flags.contains(PollFlags::POLLIN)),
            _ => fd.any() == Some(true),
        };
        let mut ready: Vec<Event> = events
            .into_iter()
            .zip(&fds)
            .filter(|(event, fd)| is_ready(*event, fd))
            .map(|(event, _)| event)
            .collect();
        // Both may lead to one pipe, which may have room for only one.
        if let [.., Event::Forward(_), Event::Forward(_)] = ready[..] {
            ready.remove(ready.len() - 2);
        }
        ready
    }

    fn handle(&mut self, event: Event) -> Option<Ending> {
        match event {
            Event::Front => match hear(self.front)? {
                signal if cancels(signal) => return Some(Ending::Cancelled(signal)),
                signal => _ = kill(self.command, signal),
            },
            Event::Child => return self.reap(),
            Event::Call => self.broker.as_ref()?.serve(),
            Event::Input => _ = self.relay.take_if(|relay| !relay.serve()),
            Event::Keys => self.typist.as_mut()?.read_source(),
            Event::Read(stream) => {
                self.captures[stream].read();
                self.typist.as_mut()?.look_soon();
            }
            Event::Forward(stream) => self.captures[stream].forward(),
        }
        None
    }

    fn reap(&mut self) -> Option<Ending> {
        let _ = self.child_signals.read_signal();
        let mut ending = None;
        // Bounded, so that a stream of orphans cannot keep the loop from its other work.
        for _ in 0..=self.situation.request.max_processes.saturating_add(2048) {
            match sys::process::reap(None, false) {
                Ok(Some(child)) => {
                    self.usage.add(&child);
                    ending = ending
                        .or((child.pid == self.command).then_some(Ending::Finished(child.status)));
                }
                // What the command leaves behind counts towards its limits.
                Ok(None) if ending.is_some() => {
                    self.usage.sample(self.broker.as_ref(), 1);
                    break;
                }
                _ => break,
            }
        }
        ending
    }
}
