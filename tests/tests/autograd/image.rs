//! `images/autograd`, in a container with Docker's default rights.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use e2e::{Json, dist, json, repository, wait_until};

use crate::test_host::{LOCAL_BROKER, wait_long, worker_configuration};
use crate::{JOB, assert_says, configuration, feedback};

#[track_caller]
fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).trim().into()
}

#[track_caller]
fn docker(arguments: &[&str]) -> String {
    run(Command::new("docker").args(arguments))
}

/// The image, its container and a scratch folder, all of one name. A broker joins the container's empty network.
struct TestHost {
    name: String,
    folder: PathBuf,
    broker: Option<Child>,
}

impl TestHost {
    fn write(&self, name: &str, text: &str) -> String {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path.to_str().unwrap().into()
    }

    /// A file that only the container has.
    fn mark(&self) -> String {
        format!("/{}", self.name)
    }

    fn in_network(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(repository().join("tests/tests/autograd/in-network"));
        command.arg(docker(&[
            "inspect",
            "--format",
            "{{.State.Pid}}",
            &self.name,
        ]));
        command.arg(self.mark());
        command.arg(program.as_ref());
        command
    }

    fn log(&self) -> String {
        run(Command::new("sh").args(["-c", "docker logs \"$0\" 2>&1", &self.name]))
    }
}

impl Drop for TestHost {
    fn drop(&mut self) {
        if let Some(broker) = &mut self.broker {
            let _ = broker.kill();
            let _ = broker.wait();
        }
        for kind in ["container", "image"] {
            let _ = Command::new("docker")
                .args([kind, "rm", "--force", &self.name])
                .output();
        }
        let _ = fs::remove_dir_all(&self.folder);
    }
}

#[test]
fn the_image_serves_a_course_written_for_autograd() {
    let base =
        std::env::var("E2E_BASE_IMAGE").expect("scripts/suites/autograd names the base image");
    let name = format!("autograd-test-{}", std::process::id());
    let mut host = TestHost {
        folder: std::env::temp_dir().join(&name),
        name: name.clone(),
        broker: None,
    };
    let build = [
        "build",
        "--quiet",
        "--force-rm",
        "--tag",
        &name,
        "--build-arg",
        &format!("BASE={base}"),
    ];
    run(Command::new("docker")
        .args(build)
        .args(["--file", "images/autograd/Dockerfile"])
        .arg(dist())
        .current_dir(repository()));

    let peek = "cat /opt/autograd/_ssh/ssh-privatekey /opt/autograd/_grader/configuration.yml";
    let drop_root = "chown -R autograd-user $AUTOGRAD_JOB_DIR\nsu -s /bin/bash autograd-user -c";
    host.write(
        "course/grade.sh",
        &format!("{drop_root} 'id -un; {peek}; grep -q g1 job_data.json && exit 93'\n"),
    );
    let lines = [
        "init_commands:",
        r#"  - ["adduser", "--system", "--no-create-home", "autograd-user"]"#,
        r#"  - ["chmod", "-R", "o-r", "$AUTOGRAD_ROOT"]"#,
        "setup_commands:",
        r#"grade_command: ["sh", "$AUTOGRAD_GRADER_ROOT/grade.sh"]"#,
        "grade_timeout: 600",
        "cleanup_commands:",
        "sandbox: false",
    ];
    host.write("course/configuration.yml", &configuration(&lines));
    let commit = "git init -b master && git add . && git -c user.name=Staff -c user.email=s@example.com commit -m Start";
    run(Command::new("sh")
        .args(["-c", commit])
        .current_dir(host.folder.join("course")));
    let worker = host.write(
        "worker.yml",
        &worker_configuration(LOCAL_BROKER, "/srv/course", "origin/master", ""),
    );
    let volumes = [
        format!("--volume={worker}:/opt/autograd/_conf/configuration.yml"),
        format!(
            "--volume={}:/opt/autograd/_ssh/ssh-privatekey",
            host.write("key", "SECRET")
        ),
        format!(
            "--volume={}:/opt/autograd/_ssh/ssh-publickey:ro",
            host.write("key.pub", "public")
        ),
        format!("--volume={}/course:/srv/course:ro", host.folder.display()),
        format!("--volume={}:{}:ro", host.write("mark", ""), host.mark()),
    ];
    run(Command::new("docker")
        .args(["run", "--detach", "--network=none", "--name", &name])
        .args(volumes)
        .arg(&name));

    let mut broker = host.in_network(repository().join("scripts/hosts/rabbitmq"));
    host.broker = Some(
        broker
            .arg("serve")
            .arg(host.folder.join("broker"))
            .spawn()
            .unwrap(),
    );
    wait_long("the broker is ready", || {
        host.folder.join("broker/ready").exists()
    });
    wait_until("the worker connects", || {
        host.log().contains("waiting for jobs")
    });
    run(host
        .in_network("amqp-publish")
        .args(["--routing-key", "grade", "--body", JOB]));
    let result = run(host.in_network("timeout").args([
        "60",
        "amqp-consume",
        "--queue",
        "result",
        "--count",
        "1",
        "cat",
    ]));
    let text = feedback(Json::parse(&result).has(json!({"gid": "g1", "grading": {"score": 93}})));
    assert!(
        text.contains("autograd-user") && text.matches("Permission denied").count() == 2,
        "{text}"
    );

    // The same container grades in the sandbox, with no help from file modes.
    let sandboxed = configuration(&[&format!(r#"grade_command: [sh, -c, "{peek}; exit 12"]"#)]);
    let script = r#"printf %s "$0" >/opt/autograd/_grader/configuration.yml; chmod -fR o+r /opt/autograd
        printf %s "$1" | grader autograd job"#;
    let result = Json::parse(&docker(&[
        "exec", &name, "sh", "-c", script, &sandboxed, JOB,
    ]));
    assert_eq!(
        feedback(result.has(json!({"grading": {"score": 12}})))
            .matches("Permission denied")
            .count(),
        2
    );

    docker(&["stop", "--time", "60", &name]);
    assert_eq!(
        docker(&["inspect", "--format", "{{.State.ExitCode}}", &name]),
        "0"
    );
    assert_says(&host.log(), "stopped");
}
