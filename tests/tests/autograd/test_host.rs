//! A broker, a course's repository and workers, inside a world.

use std::fs::File;
use std::time::{Duration, Instant};

use e2e::{Call, REPO, Running, Value, World, wait_until};
use nix::sys::signal::Signal;

use crate::configuration;

pub const COURSE: &str = "/srv/course";
pub const LOCAL_BROKER: &str = "amqp://localhost:5672/";

/// Like `wait_until`, for what takes seconds on an idle machine and so minutes on a busy one.
#[track_caller]
pub fn wait_long(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(
            began.elapsed() < Duration::from_secs(240),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Its clients are amqp-tools, which share no code with the worker's.
pub struct Broker<'a> {
    w: &'a World,
    process: Running,
}

impl<'a> Broker<'a> {
    /// A second start finds the first one's queues.
    pub fn start(w: &'a World, settings: &[&str]) -> Self {
        let broker = Self::start_bare(w, settings);
        for queue in ["grade", "started", "result"] {
            w.call_as_root(&["amqp-declare-queue", "--durable", "--queue", queue])
                .ok();
        }
        broker
    }

    /// It has only the queues that `settings` load.
    pub fn start_bare(w: &'a World, settings: &[&str]) -> Self {
        let script = format!("{REPO}/scripts/hosts/rabbitmq");
        let mut process = w
            .call_as_root(&[&[&script, "serve", "/srv/broker"], settings].concat())
            .spawn();
        wait_long("the broker is ready", || {
            w.exists("/srv/broker/ready") || !process.is_alive()
        });
        assert!(process.is_alive(), "{}", process.wait());
        Self { w, process }
    }

    pub fn stop(self) {
        self.process.signal(Signal::SIGTERM);
        self.process.wait();
    }

    /// Publishes each line as a job.
    pub fn send(&self, lines: &str) {
        let publish = [
            "amqp-publish",
            "--persistent",
            "--line-buffered",
            "--routing-key",
            "grade",
        ];
        self.w.call_as_root(&publish).input(lines).ok();
    }

    /// Takes a message, if one is waiting.
    pub fn get(&self, queue: &str) -> Option<Value> {
        let done = self.w.call_as_root(&["amqp-get", "--queue", queue]).run();
        (done.code != 2).then(|| done.json().clone())
    }

    /// Waits for that many messages.
    pub fn take(&self, queue: &str, count: usize) -> Vec<Value> {
        let count = count.to_string();
        let consume = [
            "amqp-consume",
            "--queue",
            queue,
            "--count",
            &count,
            "--prefetch-count",
            "1",
            "cat",
        ];
        let bodies = self
            .w
            .call_as_root(&[&["timeout", "200"], &consume[..]].concat())
            .ok()
            .stdout;
        serde_json::Deserializer::from_str(&bodies)
            .into_iter()
            .map(Result::unwrap)
            .collect()
    }

    pub fn next(&self, queue: &str) -> Value {
        self.take(queue, 1).remove(0)
    }
}

pub fn git(w: &World, arguments: &str) -> String {
    let script = format!("git -c user.name=Staff -c user.email=staff@example.com {arguments}");
    w.sh(&script).cwd(w.mkdir(COURSE)).ok().stdout.trim().into()
}

/// Commits what is in [`COURSE`], with this configuration, and returns the hash.
pub fn commit(w: &World, lines: &[&str]) -> String {
    w.write(format!("{COURSE}/configuration.yml"), configuration(lines));
    [
        "init --initial-branch=master",
        "add --all",
        "commit --message=Change",
    ]
    .iter()
    .for_each(|step| drop(git(w, step)));
    git(w, "rev-parse HEAD")
}

/// A worker's `configuration.yml`, in the shape that autograd's users have.
pub fn worker_configuration(url: &str, repository: &str, commit: &str, passphrase: &str) -> String {
    format!(
        "amqp:
  url: {url}
  grading_queue: grade
  started_queue: started
  result_queue: result
grader_repo:
  repo_url: {repository}
  commit: {commit}
  credentials:
    public_key: /opt/autograd/_ssh/ssh-publickey
    private_key: /opt/autograd/_ssh/ssh-privatekey
    passphrase: {passphrase}
"
    )
}

pub struct Worker<'a> {
    w: &'a World,
    log: String,
    pub process: Running,
}

impl<'a> Worker<'a> {
    /// A worker for the newest commit of [`COURSE`].
    pub fn start(w: &'a World, root: &str) -> Self {
        Self::with(
            w,
            root,
            &worker_configuration(LOCAL_BROKER, COURSE, "origin/master", ""),
            |call| call,
        )
    }

    pub fn with(
        w: &'a World,
        root: &str,
        configuration: &str,
        adjust: impl FnOnce(Call) -> Call,
    ) -> Self {
        w.write(format!("{root}/_conf/configuration.yml"), configuration);
        let log = w.write(format!("worker-{}.log", w.list(".").len()), "");
        let call = w
            .call(&["grader", "autograd", "serve"])
            .env("AUTOGRAD_ROOT", root);
        let process = adjust(call)
            .stderr(File::options().append(true).open(&log).unwrap())
            .spawn();
        Self { w, log, process }
    }

    pub fn log(&self) -> String {
        self.w.read(&self.log)
    }

    #[track_caller]
    pub fn wait_for(&mut self, words: &str) {
        wait_until(words, || {
            !self.process.is_alive() || self.log().contains(words)
        });
        crate::assert_says(&self.log(), words);
    }

    /// Waits for its end, checks the exit status and returns the log.
    #[track_caller]
    pub fn exits(mut self, code: i32) -> String {
        wait_until("the worker ends", || !self.process.is_alive());
        let log = self.log();
        assert_eq!(self.process.wait().code, code, "{log}");
        log
    }

    #[track_caller]
    pub fn stop(self) -> String {
        self.process.signal(Signal::SIGTERM);
        self.exits(0)
    }
}
