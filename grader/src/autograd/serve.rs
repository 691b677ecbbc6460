//! `grader autograd serve`: the worker.

use std::io::{self, Read, Seek};
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::broker::{Broker, Delivery};
use super::config::{Argv, Grader};
use super::kept::{Fingerprint, Kept};
use super::message::Job;
use super::stage::Place;
use super::worker_config::{Amqp, Worker};
use super::{Root, grade, job, log, repository};
use crate::process::interrupt;
use crate::process::program::{Ending, Program};
use crate::support::error::{Error, Result};
use crate::support::files::in_memory;

const RECONNECT_DELAY: Duration = Duration::from_secs(1);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
/// A job that the broker has taken back comes again at once, unless another worker has it.
const REPEAT_WAIT: Duration = Duration::from_secs(1);
/// RabbitMQ's default.
const CONSUMER_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const STOP_CHECK: Duration = Duration::from_millis(200);

pub fn run(root: &Root) -> Result<()> {
    let worker = Worker::read(&root.worker_config())?;
    let lock = root.lock_and_sweep()?;
    log(format_args!(
        "the grader repository is at {}",
        repository::sync(root, &worker.grader_repo)?
    ));
    interrupt::listen(interrupt::SERVING)?;
    let prepared = prepare(Place { root, job: None });
    drop(lock);
    if !interrupt::requested() {
        prepared?;
        consume_until_stopped(&worker.amqp);
    }
    log("stopped");
    Ok(())
}

/// A worker that cannot grade must take no job, or it would answer the whole queue with errors.
fn prepare(place: Place) -> Result<()> {
    let config = Grader::read(&place.root.grader_config())?;
    job::check_undecided_sandbox(&place, &config)?;
    if config
        .timeout()
        .0
        .is_none_or(|time| time >= CONSUMER_TIMEOUT)
    {
        log(
            "warning: grade_timeout is 30 minutes or more; raise RabbitMQ's consumer_timeout above it, or several workers may grade one job",
        );
    }
    for argv in &config.init_commands {
        match place.run("init_commands", argv) {
            // autograd's manual advises a chmod of the whole root, which fails on a read-only mount of the key.
            Err(error) if argv.0[0] == "chmod" => log(format_args!("warning: {error}")),
            done => done?,
        }
    }
    if config.is_sandboxed() {
        let directory = place.root.scratch()?;
        grade::run(
            &Place {
                job: Some(directory.path()),
                ..place
            },
            &config,
            &Argv(vec!["true".into()]),
        )
        .0?;
    }
    Ok(())
}

fn consume_until_stopped(amqp: &Amqp) {
    let address = amqp.url.address();
    let mut last_failure = String::new();
    let mut kept = Kept::default();
    while let Err(error) = in_new_runtime(consume(amqp, &mut kept, || {
        let queue = &amqp.grading_queue;
        log(format_args!("waiting for jobs in {queue} at {address}"));
        last_failure.clear();
    })) {
        if error.to_string() != last_failure {
            last_failure = error.to_string();
            log(format_args!(
                "the connection to the broker at {address} failed: {last_failure}; trying again every second"
            ));
        }
        if interrupt::sleep(RECONNECT_DELAY).is_err() {
            return;
        }
    }
}

/// The socket and the tasks of a connection end with its runtime, whatever state they are in.
fn in_new_runtime(work: impl Future<Output = io::Result<()>>) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let ended = runtime.block_on(work);
    // A look-up that hangs must not delay the stop.
    runtime.shutdown_background();
    ended
}

/// Answers jobs over one connection, until that fails or the worker is stopped.
async fn consume(amqp: &Amqp, kept: &mut Kept, on_connect: impl FnOnce()) -> io::Result<()> {
    let Some(connected) = unless_stopped(timeout(CONNECT_TIMEOUT, Broker::connect(amqp))).await
    else {
        return Ok(());
    };
    let mut broker = connected??;
    on_connect();
    let ended = answer_all(&mut broker, amqp, kept).await;
    let _ = timeout(CLOSE_TIMEOUT, broker.close()).await;
    ended
}

async fn answer_all(broker: &mut Broker, amqp: &Amqp, kept: &mut Kept) -> io::Result<()> {
    let mut previous = None;
    loop {
        let next = if kept.unsent().is_some() {
            timeout(REPEAT_WAIT, broker.next_job()).await.ok()
        } else {
            unless_stopped(broker.next_job()).await
        };
        let Some(delivery) = next.transpose()? else {
            send_unsent(broker, amqp, kept).await?;
            if interrupt::requested() {
                return Ok(());
            }
            continue;
        };
        let fingerprint = Fingerprint::of(&delivery.data);
        // The broker sends one job at a time, so it has taken the acknowledgement of the one before.
        if let Some(settled) = previous.replace(fingerprint) {
            kept.take(settled);
        }
        answer(broker, amqp, &delivery, fingerprint, kept).await?;
    }
}

/// Another worker may be grading the same job, but the student need not wait for that.
async fn send_unsent(broker: &mut Broker, amqp: &Amqp, kept: &mut Kept) -> io::Result<()> {
    while let Some(answer) = kept.unsent() {
        broker
            .publish(&amqp.result_queue, answer.result.trim_ascii_end())
            .await?;
        answer.is_sent = true;
    }
    Ok(())
}

async fn answer(
    broker: &mut Broker,
    amqp: &Amqp,
    delivery: &Delivery,
    fingerprint: Fingerprint,
    kept: &mut Kept,
) -> io::Result<()> {
    let job = match Job::parse(&delivery.data) {
        Ok(job) => job,
        Err(error) => {
            log(format_args!(
                "rejected a malformed job of {} bytes: {error}",
                delivery.data.len()
            ));
            return broker.reject(delivery).await;
        }
    };
    // A job that was sent anew is meant to be graded anew.
    let result = match kept.take(fingerprint).filter(|_| delivery.is_repeat) {
        Some(result) => {
            log(format_args!(
                "job {:?} was delivered again, so its earlier result is sent again",
                job.gid
            ));
            result
        }
        None => {
            send_unsent(broker, amqp, kept).await?;
            if interrupt::requested() {
                return Ok(());
            }
            log(format_args!("job {:?} started", job.gid));
            broker
                .publish(&amqp.started_queue, job.started().as_bytes())
                .await?;
            // Blocking is fine: the connection and its heartbeat run on the runtime's own thread.
            let Some(result) = result_of(&job) else {
                return Ok(());
            };
            result
        }
    };
    kept.keep(fingerprint, result);
    send_unsent(broker, amqp, kept).await?;
    broker.acknowledge(delivery).await?;
    log(format_args!("job {:?} answered", job.gid));
    Ok(())
}

/// `None` if the worker was stopped in the middle.
fn result_of(job: &Job) -> Option<Vec<u8>> {
    Some(match grade_in_child(job) {
        Ok((_, result)) if result.ends_with(b"\n") => result,
        // A service manager may signal the job along with the worker. That says nothing about the submission.
        _ if interrupt::requested() => {
            log(format_args!(
                "job {:?} was interrupted, and goes back to the queue",
                job.gid
            ));
            return None;
        }
        Ok((Ending::Finished(status), _)) => failure(job, status),
        Ok(_) => failure(job, "it was ended"),
        Err(error) => failure(job, error),
    })
}

/// How the job's process ended, and what it printed.
fn grade_in_child(job: &Job) -> io::Result<(Ending, Vec<u8>)> {
    let (mut output, mut result) = (in_memory(&[])?, Vec::new());
    // Ctrl-C is to stop the worker after the job, not in the middle of it.
    let child = Program::grader()
        .args(["autograd", "job"])
        .uninterrupted()
        .stdin(in_memory(job.json)?);
    let ending = child.streams(output.try_clone()?, io::stderr()).run()?;
    output
        .rewind()
        .and_then(|()| output.read_to_end(&mut result))
        .map(|_| (ending, result))
}

fn failure(job: &Job, cause: impl std::fmt::Display) -> Vec<u8> {
    let error = Error::Fault(format!(
        "The worker could not run the job ({cause}); its log says why."
    ));
    log(format_args!("job {:?} failed: {cause}", job.gid));
    job.failed(&error, Vec::new()).into_bytes()
}

async fn unless_stopped<T>(work: impl Future<Output = T>) -> Option<T> {
    let stopped = async {
        while !interrupt::requested() {
            sleep(STOP_CHECK).await;
        }
    };
    tokio::select! {
        biased;
        () = stopped => None,
        done = work => Some(done).filter(|_| !interrupt::requested()),
    }
}
