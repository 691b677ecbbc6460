//! Workers and a real broker. Starting one takes seconds, so each test goes through several scenes.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use e2e::{Host, Setup, Value, World, json, on, wait_until};
use nix::sys::signal::Signal;

use crate::test_host::{Broker, COURSE, Worker, commit, wait_long, worker_configuration};
use crate::{ROOT, assert_says, feedback, job_folders};

const GATE: &str = "/opt/gate";

/// A course whose score is the job's number, modulo 100. A job that says `held` waits until [`GATE`] is open.
fn publish_course(w: &World) {
    w.mkdir(GATE);
    let script = r#"if grep -q held job_data.json; then until [ -e /opt/gate/open ]; do sleep 0.05; done; fi
        head -c 20000 /dev/zero; exit $(($(cut -d '"' -f 4 job_data.json) % 100))"#;
    w.write(format!("{COURSE}/grade.sh"), script);
    commit(
        w,
        &[
            "grade_command: [sh, $AUTOGRAD_GRADER_ROOT/grade.sh]",
            "init_commands: [[sh, -c, 'echo >>inits']]",
        ],
    );
}

fn job(number: usize, answer: &str) -> String {
    format!(
        "{}\n",
        json!({"gid": number.to_string(), "submission": {"submittedAnswer": answer}})
    )
}

/// Checks that the result is the right one for its job, and returns the job's number.
#[track_caller]
fn checked(result: &Value) -> usize {
    let number: usize = result["gid"].as_str().unwrap().parse().unwrap();
    let text = feedback(result);
    assert!(
        result["grading"]["score"] == number % 100 && text.len() == 20000,
        "{number}: {}",
        text.trim_matches('\0')
    );
    number
}

fn hold(w: &World, broker: &Broker, number: usize) {
    let _ = std::fs::remove_file(format!("{GATE}/open"));
    broker.send(&job(number, "held"));
    wait_until("the job is at the gate", || is_held(w));
}

fn is_held(w: &World) -> bool {
    w.processes()
        .iter()
        .any(|process| process.command.starts_with("sh /opt/"))
}

fn release(w: &World) {
    w.write(format!("{GATE}/open"), "");
}

#[test]
fn a_worker_answers_each_job_and_loses_none() {
    on(&[Host::Docker], |w| {
        publish_course(w);
        let mut worker = Worker::start(w, ROOT);
        worker.wait_for("trying again");
        let broker = Broker::start(w, &[]);

        malformed_jobs_do_not_stall(&broker, &worker);
        a_job_outlasts_a_deleted_result_queue(w, &broker, &mut worker);
        a_deleted_grading_queue_is_made_again(w, &mut worker);
        a_job_whose_process_dies_gets_an_error(w, &broker);
        assert_eq!(w.read(format!("{ROOT}/_grader/inits")), "\n");
        sigterm_finishes_the_job_and_takes_no_other(w, &broker, worker);
        sigterm_for_every_process_returns_the_job(w, &broker);
        a_long_job_keeps_its_connection(w, &broker);
        assert!(broker.get("grade").is_none() && broker.get("result").is_none());
    });
}

fn malformed_jobs_do_not_stall(broker: &Broker, worker: &Worker) {
    broker.send(&format!("not JSON\n{{}}\n[1]\n{}", job(7, "")));
    let started = broker.next("started");
    let time = started["time"].as_str().unwrap();
    assert_eq!(started, json!({"gid": "7", "time": time}));
    assert_eq!(
        time.replace(|c: char| c.is_ascii_digit(), "0"),
        "0000-00-00T00:00:00Z"
    );
    assert_eq!(checked(&broker.next("result")), 7);
    assert_eq!(worker.log().matches("rejected a malformed job").count(), 3);
}

fn a_job_outlasts_a_deleted_result_queue(w: &World, broker: &Broker, worker: &mut Worker) {
    hold(w, broker, 8);
    w.call_as_root(&["amqp-delete-queue", "--queue", "result"])
        .ok();
    release(w);
    worker.wait_for("job \"8\" answered");
    assert_says(&worker.log(), "did not take a message for result");
    assert_eq!(checked(&broker.next("result")), 8);
}

fn a_deleted_grading_queue_is_made_again(w: &World, worker: &mut Worker) {
    let connections = |worker: &Worker| worker.log().matches("waiting for jobs").count();
    let before = connections(worker);
    w.call_as_root(&["amqp-delete-queue", "--queue", "grade"])
        .ok();
    worker.wait_for("stopped sending jobs");
    wait_until("it connects again", || connections(worker) > before);
}

fn signal_the_job(w: &World, signal: Signal) {
    w.processes()
        .iter()
        .find(|process| process.command.contains("autograd job"))
        .unwrap()
        .signal(signal);
}

fn a_job_whose_process_dies_gets_an_error(w: &World, broker: &Broker) {
    hold(w, broker, 9);
    signal_the_job(w, Signal::SIGKILL);
    let result = broker.next("result");
    assert!(
        result["gid"] == "9" && result["grading"]["error"].is_string(),
        "{result}"
    );
    assert_says(&feedback(&result), "NOT graded");
    release(w);
    wait_until("its command has ended", || !is_held(w));
}

fn sigterm_finishes_the_job_and_takes_no_other(w: &World, broker: &Broker, worker: Worker) {
    hold(w, broker, 10);
    broker.send(&job(11, ""));
    worker.process.signal(Signal::SIGTERM);
    release(w);
    worker.exits(0);
    assert_eq!(checked(&broker.next("result")), 10);
    assert_eq!(broker.get("grade").unwrap()["gid"], "11");
}

fn sigterm_for_every_process_returns_the_job(w: &World, broker: &Broker) {
    let mut worker = Worker::start(w, ROOT);
    worker.wait_for("waiting for jobs");
    assert!(
        job_folders(w, ROOT).is_empty(),
        "the killed job's folder is still there"
    );
    hold(w, broker, 12);
    worker.process.signal(Signal::SIGTERM);
    signal_the_job(w, Signal::SIGTERM);
    worker.exits(0);
    assert!(broker.get("result").is_none());
    assert_eq!(broker.get("grade").unwrap()["gid"], "12");
}

fn a_long_job_keeps_its_connection(w: &World, broker: &Broker) {
    commit(w, &["grade_command: [sleep, 8]"]);
    let configuration = worker_configuration("amqp://127.0.0.1?heartbeat=2", COURSE, "master", "");
    let worker = Worker::with(w, ROOT, &configuration, |call| call);
    broker.send(&job(13, ""));
    assert_eq!(broker.next("result")["gid"], "13");
    assert_eq!(worker.stop().matches("started").count(), 1);
}

#[test]
fn a_worker_fits_a_broker_that_a_site_has_set_up() {
    on(&[Host::Docker], |w| {
        let queue = |name: &str, arguments: Value| json!({"name": name, "vhost": "/", "durable": true, "auto_delete": false, "arguments": arguments});
        let definitions = json!({
            "users": [{"name": "guest", "password": "guest", "tags": ""}],
            "vhosts": [{"name": "/"}],
            "permissions": [{"user": "guest", "vhost": "/", "configure": ".*", "read": ".*", "write": ".*"}],
            "queues": [
                queue("grade", json!({"x-queue-type": "quorum"})),
                queue("result", json!({"x-expires": 3_600_000, "x-dead-letter-exchange": "lost"})),
            ],
        });
        let path = w.write("definitions.json", definitions.to_string());
        let settings = [
            &format!("load_definitions = {path}"),
            "consumer_timeout = 3000",
        ];
        let broker = Broker::start_bare(w, &settings);
        publish_course(w);
        let mut worker = Worker::start(w, ROOT);
        worker.wait_for("waiting for jobs");

        a_job_that_is_taken_back_is_graded_once(w, &broker, &mut worker);
        a_result_is_sent_while_another_has_the_job(w, &broker);
        the_broker_limits_a_jobs_size(w, &broker);
        worker.stop();
    });
}

fn hold_until_taken_back(w: &World, broker: &Broker, number: usize) {
    let timeouts = || {
        w.read("/srv/broker/log")
            .matches("waiting for delivery ack")
            .count()
    };
    let before = timeouts();
    hold(w, broker, number);
    wait_until("the broker takes the job back", || timeouts() > before);
}

fn a_job_that_is_taken_back_is_graded_once(w: &World, broker: &Broker, worker: &mut Worker) {
    hold_until_taken_back(w, broker, 1);
    release(w);
    worker.wait_for("job \"1\" answered");
    assert_eq!(worker.log().matches("job \"1\" started").count(), 1);
    assert_eq!(checked(&broker.next("result")), 1);
    assert!(broker.get("result").is_none());

    broker.send(&job(1, "held"));
    assert_eq!(checked(&broker.next("result")), 1);
    assert_eq!(worker.log().matches("job \"1\" started").count(), 2);
}

fn a_result_is_sent_while_another_has_the_job(w: &World, broker: &Broker) {
    hold_until_taken_back(w, broker, 2);
    assert_eq!(broker.next("grade")["gid"], "2");
    release(w);
    assert_eq!(checked(&broker.next("result")), 2);
}

fn the_broker_limits_a_jobs_size(w: &World, broker: &Broker) {
    // `Broker::send` would split so long a line.
    let send = |number, mebibytes: usize| {
        w.call_as_root(&["amqp-publish", "--routing-key", "grade"])
            .input(job(number, &"x".repeat(mebibytes << 20)))
    };
    assert_says(&send(3, 16).run().stderr, "larger than configured max size");
    send(4, 15).ok();
    assert_eq!(checked(&broker.next("result")), 4);
}

/// Kilobytes of memory that are the process's own, and its open files.
fn footprint(w: &World, worker: &Worker) -> (usize, usize) {
    let pid = worker.process.pid();
    let process = w
        .processes()
        .into_iter()
        .find(|process| process.pid == pid)
        .unwrap();
    let memory = process
        .status("RssAnon")
        .unwrap()
        .trim_end_matches(" kB")
        .parse()
        .unwrap();
    (memory, w.list(format!("/proc/{pid}/fd")).len())
}

#[test]
fn two_workers_answer_200_jobs_through_a_kill_and_a_broker_restart() {
    Setup::new()
        .deadline(Duration::from_secs(900))
        .on(&[Host::Docker], |w| {
            publish_course(w);
            let mut broker = Broker::start(w, &[]);
            let [mut survivor, mut victim] =
                [ROOT, "/opt/second"].map(|root| Worker::start(w, root));
            survivor.wait_for("waiting for jobs");
            victim.wait_for("waiting for jobs");
            let answer = "x".repeat(20000);
            let jobs = |numbers: std::ops::Range<usize>| {
                numbers
                    .map(|number| job(number, &answer))
                    .collect::<String>()
            };
            let mut answered = BTreeSet::new();
            let mut collect = |broker: &Broker, total: usize| {
                while answered.len() < total {
                    answered.extend(
                        broker
                            .take("result", total - answered.len())
                            .iter()
                            .map(checked),
                    );
                }
            };

            broker.send(&jobs(0..40));
            collect(&broker, 40);
            let before = footprint(w, &survivor);

            // When one worker is killed and the broker stops, results are unread, jobs wait, and each worker is in one.
            broker.send(&(jobs(40..60) + &job(60, "held") + &job(61, "held") + &jobs(62..200)));
            wait_long("both are at the gate", || {
                ["sh /opt/autograd", "sh /opt/second"].iter().all(|script| {
                    w.processes()
                        .iter()
                        .any(|process| process.command.starts_with(script))
                })
            });
            victim.process.signal(Signal::SIGKILL);
            wait_until("the killed worker's job is gone", || {
                job_folders(w, "/opt/second").is_empty()
            });
            broker.stop();
            release(w);
            broker = Broker::start(w, &[]);
            collect(&broker, 200);
            assert!(answered.into_iter().eq(0..200));

            let after = footprint(w, &survivor);
            println!(
                "a worker's own kB and open files: {before:?} after 40 jobs, {after:?} after 200"
            );
            // Keeping each job or each result would add over 3 MB.
            assert!(
                after.0 < before.0 + 1500 && after.1 <= before.1 + 3,
                "{before:?}, then {after:?}"
            );
            survivor.stop();
            assert!(broker.get("grade").is_none());
        });
}

#[test]
fn a_worker_finds_its_broker_by_name_and_checks_its_certificate() {
    let switch = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/autograd/nsswitch.conf");
    Setup::new().share(switch, "/etc/nsswitch.conf").on(&[Host::Docker], |w| {
        w.write("module.c", include_str!("nss_module.c"));
        w.sh("gcc -shared -fPIC -o libnss_testhost.so.2 module.c").ok();
        w.sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert \
              -subj /CN=localhost -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE")
            .ok();
        let tls = [
            "listeners.ssl.1 = 127.0.0.1:5671",
            "ssl_options.certfile = /srv/work/cert",
            "ssl_options.keyfile = /srv/work/key",
        ];
        let broker = Broker::start(w, &tls);
        publish_course(w);
        let start = |url: &str| {
            let configuration = worker_configuration(url, COURSE, "master", "");
            Worker::with(w, ROOT, &configuration, |call| {
                call.env("LD_LIBRARY_PATH", "/srv/work").env("SSL_CERT_FILE", "/srv/work/cert")
            })
        };
        for (url, complaint) in [
            ("amqp://absent.invalid", "cannot find the address of absent.invalid"),
            ("amqps://127.0.0.1", "certificate"),
            ("amqps://guest:hunter2@localhost", "user, password"),
            ("amqp://guest:hunter2@localhost", "user, password"),
            ("amqp://localhost/absent", "vhost absent not found"),
        ] {
            let mut worker = start(url);
            worker.wait_for(complaint);
            assert!(!worker.stop().contains("hunter2"));
        }
        let worker = start("amqps://%67uest:gues%74@localhost/%2F");
        broker.send(&job(1, ""));
        checked(&broker.next("result"));
        worker.stop();

        // Small socket buffers make the end of a long result wait in TLS's, where a heartbeat would free it after 30 s.
        w.call_as_root(&["ip", "link", "set", "lo", "mtu", "1280"]).ok();
        commit(w, &["grade_command: [head, -c, 1000000, /dev/zero]"]);
        let worker = start("amqps://localhost");
        for number in 2..5 {
            broker.send(&job(number, ""));
            let began = Instant::now();
            assert_eq!(feedback(&broker.next("result")).len(), 1_000_000);
            assert!(began.elapsed() < Duration::from_secs(25));
        }
        worker.stop();
    });
}
