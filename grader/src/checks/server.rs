//! `serve`: the student's server runs in one sandbox, and the test's command, its client, in another.

use std::path::Path;
use std::time::Duration;

use runner::{Net, Report, Request, Status, Time};

use super::diagnose::{Explanation, Sign, Symptom, Traced};
use super::step::{Beside, Run, Trial, check_start, near_limits};
use super::{Problem, StudentFiles, ending};
use crate::model::assignment::{Command, Server};
use crate::model::feedback::Feedback;
use crate::model::test::Exit;
use crate::process::interrupt;
use crate::process::launch::{Handle, Launch};
use crate::process::network::Network;
use crate::process::sandbox::Stop;
use crate::submission::install;
use crate::support::error::{Context, Error};
use crate::support::text;

const POLL: Duration = Duration::from_millis(2);
/// How many times a server that has closed its port is looked at before it is stopped. It may be dying.
const LAST_POLLS: usize = 500;

struct Served {
    /// Its status is `cancelled` if it was still running at the end.
    server: Report,
    /// `None` if the server never listened.
    client: Option<(Request, Report)>,
    port: u16,
    /// The ports on which it listened instead.
    other_ports: Vec<u16>,
}

/// The client gets a copy of the built files, with the test's own. Its run is the one that is judged.
pub fn run<T>(
    trial: Trial,
    server: &Server,
    client: &Command,
    consume: impl FnOnce(Run) -> T,
) -> Result<T, Stop> {
    let (files, sandbox) = (StudentFiles(trial.dir), trial.sandbox);
    let unserved = |report, problem: Problem, crash| {
        let beside = Beside {
            fails: true,
            message: Some(problem.message),
            feedback: problem.feedback,
            crash,
        };
        Run {
            trial,
            report,
            near_limits: Vec::new(),
            beside,
        }
    };
    let (mut saved, mut stretch) = (files.save(sandbox)?.ok(), 1.0);
    loop {
        let dir = match files.copy(sandbox)? {
            Ok(dir) => dir,
            Err(problem) => {
                return Ok(consume(unserved(
                    Report::new(Status::DiskLimit, &problem.message),
                    problem,
                    None,
                )));
            }
        };
        install(&server.client_files, &dir)?;
        let served = serve(trial, server, client, &dir, stretch, None)?;
        sandbox.move_signs(&dir, trial.dir);

        // The client's time is not stopped while it waits for a server that waits for a core.
        let (wall, waited) = (
            served.server.wall_ms,
            served.server.waited_ms.unwrap_or_default(),
        );
        let has_timed_out = served
            .client
            .as_ref()
            .is_some_and(|(_, report)| report.status == Status::Timeout);
        if let Some(saved) = saved
            .as_mut()
            .filter(|_| has_timed_out && stretch == 1.0 && waited > wall / 4.0)
        {
            saved
                .restore()
                .or_fault("cannot put back the server's files")?;
            stretch = (wall / (wall - waited)).min(11.0);
            continue;
        }
        let mut problem = served.problem(trial, &server.command);
        let has_timed_out =
            has_timed_out && matches!(served.server.status, Status::Timeout | Status::Cancelled);
        let hang = has_timed_out.then(|| {
            Symptom::new(
                Sign::Hang,
                None,
                Duration::from_secs_f64((wall - waited) / 1e3),
            )
        });
        let crash = hang.or(Symptom::of(&served.server)
            .filter(|it| it.sign != Sign::Hang && !problem.message.is_empty()));
        let crash = crash.map(|symptom| Symptom {
            ending: Some(problem.message.clone()),
            ..symptom
        });
        return Ok(consume(match served.client {
            None => unserved(Report::new(served.server.status, ""), problem, crash),
            Some((request, report)) => {
                let message = Some(std::mem::take(&mut problem.message))
                    .filter(|message| !message.is_empty());
                let beside = Beside {
                    fails: false,
                    message,
                    feedback: problem.feedback,
                    crash,
                };
                Run {
                    trial: Trial { dir: &dir, ..trial },
                    near_limits: near_limits(&request, &report),
                    report,
                    beside,
                }
            }
        }));
    }
}

/// Serves the client again, with the server under the tracer.
pub fn explain(
    trial: Trial,
    server: &Server,
    symptom: &Symptom,
    within: Duration,
) -> Option<Explanation> {
    let dir = StudentFiles(trial.dir).copy(trial.sandbox).ok()?.ok()?;
    install(&server.client_files, &dir).ok()?;
    let traced = Traced::new(
        trial
            .sandbox
            .request(&server.command, &trial.step.options, trial.dir)
            .ok()?,
        symptom,
        within,
    )?;
    let served = serve(
        trial,
        server,
        trial.step.command.as_ref()?,
        &dir,
        1.0,
        Some(traced.request.clone()),
    )
    .ok()?;
    let mut explanation = traced.explanation(&served.server, trial.files)?;
    explanation.message = explanation.message.replacen("The program", "The server", 1);
    Some(explanation)
}

fn serve(
    trial: Trial,
    server: &Server,
    client: &Command,
    client_dir: &Path,
    stretch: f64,
    traced: Option<Request>,
) -> Result<Served, Stop> {
    let Trial { step, sandbox, .. } = trial;
    sandbox
        .commentary
        .name_after(client_dir, trial.dir, "client");
    let mut requests = [
        sandbox.request(&server.command, &step.options, trial.dir)?,
        sandbox.request(client, &step.options, client_dir)?,
    ];
    let allowed = traced.as_ref().map(|traced| traced.timeout);
    requests[0] = traced.unwrap_or_else(|| requests[0].clone());
    if requests[0].user.is_some() {
        return Err(Error::Fault(
            "a server and its client cannot be kept apart under one `user`: remove it".into(),
        )
        .into());
    }
    let network = if requests[0].net == Net::Host {
        Network::Machine
    } else {
        Network::loopback()?
    };
    let (port, before) = (network.free_port()?, network.open_ports());
    // The server has the test's time to start, and as much again for the client.
    for (request, times) in requests.iter_mut().zip([2.0 * stretch, stretch]) {
        request.env.push(format!("PORT={port}").into());
        request.net = if request.net == Net::Host {
            Net::Host
        } else {
            Net::Loopback
        };
        request.timeout = Time(request.timeout.0.map(|time| time.mul_f64(times)));
    }
    let [mut to_serve, mut to_ask] = requests;
    to_serve.timeout.0 = to_serve
        .timeout
        .0
        .map(|time| time + POLL * LAST_POLLS as u32);
    to_serve.typed = false;
    if let Some(allowed) = allowed {
        (to_serve.timeout, to_ask.timeout) = (allowed, allowed);
    }

    let (handle, on_network) = (Handle::default(), || Launch {
        network: Some(&network),
        ..Launch::default()
    });
    std::thread::scope(|scope| {
        let running = scope.spawn(|| {
            sandbox.run_with(
                to_serve.clone(),
                Launch {
                    handle: Some(&handle),
                    ..on_network()
                },
                |report| report,
            )
        });
        let (mut ports, mut other_ports) = (Vec::new(), Vec::new());
        while !ports.contains(&port) && !running.is_finished() && interrupt::sleep(POLL).is_ok() {
            ports = network.open_ports();
            other_ports.extend(
                ports
                    .iter()
                    .find(|it| **it != port && other_ports.is_empty() && !before.contains(it)),
            );
        }
        let client = ports.contains(&port).then(|| {
            let launch = Launch {
                stdin: sandbox.input(step.stdin.as_ref())?,
                ..on_network()
            };
            let report = sandbox.run_with(to_ask.clone(), launch, |report| report)?;
            check_start(&to_ask, client.text(), &report)?;
            Ok::<_, Stop>((to_ask, report))
        });
        let is_dying = || allowed.is_some() || !network.open_ports().contains(&port);
        for _ in (0..LAST_POLLS).take_while(|_| !running.is_finished() && is_dying()) {
            std::thread::sleep(POLL);
        }
        handle.cancel();
        let report = running
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        check_start(&to_serve, server.command.text(), &report)?;
        Ok(Served {
            server: report,
            client: client.transpose()?,
            port,
            other_ports,
        })
    })
}

impl Served {
    /// What the server did wrong, with an empty message if it did nothing, and what it printed.
    fn problem(&self, trial: Trial, command: &Command) -> Problem {
        let (report, port) = (&self.server, self.port);
        let cause = || {
            ending::abnormal(report, Exit::Any).or(ending::exit_code(
                report,
                Exit::Code(0),
                trial.files,
            )
            .err())
        };
        let mut problem = match (report.status, &self.client, self.other_ports.first()) {
            (Status::Timeout, None, Some(other)) => Problem::new(format!(
                "The server listened on port {other}, but the test gave it port {port}, in the variable PORT."
            )),
            (Status::Timeout, None, None) => {
                Problem::new(format!("The server never listened on its port, {port}."))
            }
            (Status::Timeout | Status::Cancelled, Some((request, client)), _)
                if client.status == Status::Timeout =>
            {
                Problem::new(format!(
                    "The server had not finished answering after the time limit of {}.",
                    trial.step.options.timeout.unwrap_or(request.timeout)
                ))
            }
            // A server may outlive the error of one of its threads.
            (Status::Timeout | Status::Cancelled, ..) => {
                Problem::new(ending::uncaught(report, trial.files).unwrap_or_default())
            }
            (_, Some(_), _) => cause().unwrap_or(Problem::new("")),
            (_, None, _) => cause().unwrap_or(Problem::new(format!(
                "The server ended before it listened on its port, {port}."
            ))),
        };
        problem.message = problem.message.replacen("The program", "The server", 1);
        let mut shown = Feedback::default();
        shown.code("Server", command.text(), 12);
        shown.code("The server's output", &report.stdout.0, 15);
        shown.code(
            "The server's error output",
            text::without_folder(&report.stderr.0, trial.dir),
            24,
        );
        problem.feedback.append(shown);
        problem
    }
}
