//! JUnit 4 and 5, through classes of ours that a script puts on the class path.

use std::time::Duration;

use super::marked::Marked;
use super::steering::{owned, program};
use super::{Framework, Reader, Steering};
use crate::support::error::{Error, Result};

const SOURCES: [(&str, &str); 3] = [
    ("Events.java", include_str!("java/Events.java")),
    ("Junit4.java", include_str!("java/Junit4.java")),
    ("Junit5.java", include_str!("java/Junit5.java")),
];
const SERVICES: [&str; 3] = [
    "org.junit.platform.launcher.PostDiscoveryFilter",
    "org.junit.platform.launcher.TestExecutionListener",
    "org.junit.jupiter.api.extension.Extension",
];
/// For a `java` that staff's script or Makefile starts.
const STAND_IN: &str = "#!/bin/sh\nexec bash \"${0%/*/*}/steer.sh\" java \"$@\"\n";

pub struct Junit;

impl Framework for Junit {
    fn steer(&self, steering: &mut Steering) -> Result<()> {
        let script = steering.write("steer.sh", include_str!("java/steer.sh"))?;
        let script = script.to_string_lossy();
        let starts_java = steering.rewrite(|words| {
            (program(words) == "java").then(|| owned(&[&["bash", &script], words].concat()))
        });
        let mut words = steering.command.split([' ', '\n', '/']);
        if let Some(tool) =
            words.find(|word| !starts_java && ["mvn", "mvnw", "gradle", "gradlew"].contains(word))
        {
            return Err(Error::Fault(format!(
                "grader cannot follow JUnit's cases through {tool}. Have `run` start java with JUnit's console launcher or \
                 JUnitCore, or replace `framework` with results = {{ junit = \"{}/*.xml\" }}",
                if tool.starts_with("mvn") {
                    "target/surefire-reports"
                } else {
                    "build/test-results/test"
                }
            )));
        }
        steering.stand_in("java", STAND_IN)?;
        for (name, source) in SOURCES {
            steering.write(name, source)?;
        }
        let classes = Steering::unguessable("classes");
        for service in SERVICES {
            steering.write(
                &format!("{classes}/META-INF/services/{service}"),
                "grader.Junit5",
            )?;
        }
        steering.set(
            "GRADER_JUNIT_CLASSES",
            steering.folder().join(classes).display(),
        );
        steering
            .write("chosen.txt", steering.chosen.unwrap_or_default().join("\n"))
            .map(drop)
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(Marked::default())
    }

    fn start_up(&self) -> Duration {
        Duration::from_secs(15)
    }
}
