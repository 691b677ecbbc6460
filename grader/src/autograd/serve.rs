//! `grader autograd serve`: the worker.

use std::io::{self, Read, Seek};
use std::time::Duration;

use lapin::message::Delivery;
use lapin::options::BasicRejectOptions;
use smol::Timer;
use smol::future::FutureExt;

use super::broker::Broker;
use super::config::{Argv, Grader};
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
        smol::block_on(consume_until_stopped(&worker.amqp));
    }
    log("stopped");
    Ok(())
}

/// A worker that cannot grade must take no job, or it would answer the whole queue with errors.
fn prepare(place: Place) -> Result<()> {
    let config = Grader::read(&place.root.grader_config())?;
    job::check_undecided_sandbox(&place, &config)?;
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

async fn consume_until_stopped(amqp: &Amqp) {
    let address = format!("{}:{}", amqp.url.authority.host, amqp.url.authority.port);
    let mut last_failure = String::new();
    loop {
        let ended = match unless_stopped(within(CONNECT_TIMEOUT, Broker::connect(amqp))).await {
            None => return,
            Some(Err(error)) => Err(error),
            Some(Ok(mut broker)) => {
                log(format_args!(
                    "waiting for jobs in {} at {address}",
                    amqp.grading_queue
                ));
                last_failure.clear();
                let ended = consume(&mut broker, amqp).await;
                let _ = within(CLOSE_TIMEOUT, broker.close()).await;
                ended
            }
        };
        let Err(error) = ended else { return };
        if error.to_string() != last_failure {
            last_failure = error.to_string();
            log(format_args!(
                "the broker at {address} failed us: {last_failure}; trying again every second"
            ));
        }
        unless_stopped(Timer::after(RECONNECT_DELAY)).await;
    }
}

async fn consume(broker: &mut Broker, amqp: &Amqp) -> lapin::Result<()> {
    while let Some(delivery) = unless_stopped(broker.next_job()).await {
        answer(broker, amqp, &delivery?).await?;
    }
    Ok(())
}

async fn answer(broker: &Broker, amqp: &Amqp, delivery: &Delivery) -> lapin::Result<()> {
    let job = match Job::parse(&delivery.data) {
        Ok(job) => job,
        Err(error) => {
            log(format_args!(
                "rejected a malformed job of {} bytes: {error}",
                delivery.data.len()
            ));
            return delivery
                .acker
                .reject(BasicRejectOptions { requeue: false })
                .await
                .map(drop);
        }
    };
    log(format_args!("job {:?} started", job.gid));
    broker
        .publish(&amqp.started_queue, job.started().as_bytes())
        .await?;
    // Blocking is fine: the connection and its heartbeat have threads of their own.
    let result = match grade_in_child(&job) {
        Ok((_, result)) if result.ends_with(b"\n") => result,
        // A service manager may signal the job along with the worker. That says nothing about the submission.
        _ if interrupt::requested() => {
            log(format_args!(
                "job {:?} was interrupted, and goes back to the queue",
                job.gid
            ));
            return Ok(());
        }
        Ok((Ending::Finished(status), _)) => failure(&job, status),
        Ok(_) => failure(&job, "it was ended"),
        Err(error) => failure(&job, error),
    };
    broker
        .publish(&amqp.result_queue, result.trim_ascii_end())
        .await?;
    delivery.acker.ack(Default::default()).await?;
    log(format_args!("job {:?} answered", job.gid));
    Ok(())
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
            Timer::after(STOP_CHECK).await;
        }
        None
    };
    let outcome = stopped.or(async { Some(work.await) }).await;
    outcome.filter(|_| !interrupt::requested())
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = lapin::Result<T>>,
) -> lapin::Result<T> {
    work.or(async {
        Timer::after(limit).await;
        Err(io::Error::from(io::ErrorKind::TimedOut).into())
    })
    .await
}
