//! SLURM's own commands.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::Path;

use nix::unistd::Uid;
use serde::{Deserialize, Serialize};

use crate::class::token::Token;
use crate::process::program::Program;
use crate::support::error::{Context, Error, Result};

const DEFAULT_MAX_ARRAY_SIZE: usize = 1001;

/// A job array that was submitted. Its task 0 grades the student `first`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Array {
    pub id: u64,
    cluster: Option<String>,
    pub first: usize,
    pub size: usize,
}

pub struct Status {
    pub state: String,
    pub reason: String,
}

pub struct Cluster<'a> {
    pub token: &'a Token,
}

pub fn is_installed() -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .any(|folder| folder.join("sbatch").is_file())
}

impl Cluster<'_> {
    /// Ctrl-C does not reach it: an sbatch that was cut short could leave a job whose id we never learn.
    fn call(
        &self,
        program: &str,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String> {
        let is_in_a_job = std::env::var_os("SLURM_JOB_ID").is_some();
        let command = Program::new(program)
            .args(arguments)
            .to_its_end()
            .without(|name, _| {
                let is_of_that_job = name.starts_with("SLURM_")
                    && !name.starts_with("SLURM_CONF")
                    && name != "SLURM_JWT";
                let is_preference = ["SQUEUE_", "SCANCEL_", "SACCT_", "SBATCH_WAIT"]
                    .iter()
                    .any(|start| name.starts_with(start));
                is_preference || is_in_a_job && is_of_that_job
            });
        let done = self
            .token
            .withhold(command)
            .output()
            .or_fault(format_args!("cannot run {program}"))?;
        if !done.ending.is_success() {
            return Err(Error::Fault(format!(
                "{program} failed: {}",
                String::from_utf8_lossy(&done.stderr).trim()
            )));
        }
        Ok(String::from_utf8_lossy(&done.stdout).into_owned())
    }

    /// The most tasks that one array may have. Zero means that arrays are switched off.
    pub fn largest_array(&self) -> usize {
        largest_array(
            &self
                .call("scontrol", ["show", "config"])
                .unwrap_or_default(),
        )
    }

    /// Whether the queue holds a job, of this user's or of anyone's, other than the one that we run in.
    pub fn has_jobs(&self, user: Option<Uid>, clusters: Option<&str>) -> Result<bool> {
        let arguments = ["--noheader", "--all", "--format=%A"]
            .map(String::from)
            .into_iter()
            .chain(user.map(|user| format!("--user={user}")))
            .chain(clusters.map(|names| format!("--clusters={names}")));
        let own = std::env::var("SLURM_JOB_ID").unwrap_or_default();
        Ok(self
            .call("squeue", arguments)?
            .lines()
            .map(str::trim)
            .any(|id| id.starts_with(|c: char| c.is_ascii_digit()) && id != own))
    }

    /// Whether `squeue` leaves out other users' jobs.
    pub fn hides_jobs(&self) -> Result<bool> {
        Ok(self
            .call("scontrol", ["show", "config"])?
            .lines()
            .any(|line| line.starts_with("PrivateData") && line.contains("jobs")))
    }

    pub fn submit(
        &self,
        options: &[String],
        script: &Path,
        first: usize,
        size: usize,
    ) -> Result<Array> {
        let answer = self.call(
            "sbatch",
            options
                .iter()
                .map(OsStr::new)
                .chain(["--parsable".as_ref(), script.as_os_str()]),
        )?;
        // A site's own wrapper may print more than the id.
        let parse = |word: &str| {
            let (id, cluster) = word
                .split_once(';')
                .map_or((word, None), |(id, cluster)| (id, Some(cluster.into())));
            Some(Array {
                id: id.parse().ok()?,
                cluster,
                first,
                size,
            })
        };
        answer
            .split_whitespace()
            .rev()
            .find_map(parse)
            .ok_or_else(|| Error::Fault(format!("sbatch gave no job id: {answer}")))
    }

    fn call_about(&self, program: &str, arrays: &[Array], arguments: &[&str]) -> Result<String> {
        let ids: Vec<_> = arrays.iter().map(|array| array.id.to_string()).collect();
        let cluster = arrays
            .iter()
            .find_map(|array| Some(format!("--clusters={}", array.cluster.as_ref()?)));
        let jobs = if program == "scancel" {
            ids
        } else {
            vec![format!("--jobs={}", ids.join(","))]
        };
        self.call(
            program,
            arguments
                .iter()
                .map(ToString::to_string)
                .chain(cluster)
                .chain(jobs),
        )
    }

    /// By student. The controller forgets a job some minutes after its end.
    pub fn queue(&self, arrays: &[Array]) -> Result<HashMap<usize, Status>> {
        match self.call_about(
            "squeue",
            arrays,
            &["--noheader", "--array", "--states=all", "--format=%i|%T|%r"],
        ) {
            Err(error) if error.to_string().contains("Invalid job id") => Ok(HashMap::new()),
            listed => Ok(statuses(&listed?, arrays)),
        }
    }

    /// The same from the accounting database, where the site has one.
    pub fn history(&self, arrays: &[Array]) -> HashMap<usize, Status> {
        let arguments = [
            "--noheader",
            "--parsable2",
            "--allocations",
            "--format=JobID,State",
        ];
        statuses(
            &self
                .call_about("sacct", arrays, &arguments)
                .unwrap_or_default(),
            arrays,
        )
    }

    pub fn cancel(&self, arrays: &[Array]) -> Result<()> {
        self.call_about("scancel", arrays, &["--quiet"]).map(drop)
    }
}

fn largest_array(configuration: &str) -> usize {
    let setting = |name: &str| {
        let (_, rest) = configuration.split_once(name)?;
        rest.trim_start_matches([' ', '='])
            .split(|c: char| !c.is_ascii_digit())
            .next()?
            .parse::<usize>()
            .ok()
    };
    setting("MaxArraySize")
        .unwrap_or(DEFAULT_MAX_ARRAY_SIZE)
        .min(setting("max_array_tasks").unwrap_or(usize::MAX))
}

fn statuses(lines: &str, arrays: &[Array]) -> HashMap<usize, Status> {
    let firsts: HashMap<String, usize> = arrays
        .iter()
        .map(|array| (array.id.to_string(), array.first))
        .collect();
    let parse = |line: &str| {
        let mut fields = line.trim().split('|');
        let job = fields.next()?;
        let (id, task) = job.split_once('_').unwrap_or((job, "0"));
        // sacct says "CANCELLED by 1500".
        let state = fields.next()?.split(' ').next()?.into();
        Some((
            firsts.get(id)? + task.parse::<usize>().ok()?,
            Status {
                state,
                reason: fields.next().unwrap_or_default().into(),
            },
        ))
    };
    lines.lines().filter_map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_limits_on_an_array_count() {
        assert_eq!(
            largest_array("MaxArraySize            = 40001\nMaxJobCount = 9"),
            40001
        );
        assert_eq!(
            largest_array(
                "MaxArraySize = 1001\nSchedulerParameters = bf_continue,max_array_tasks=50,x=1"
            ),
            50
        );
        assert_eq!(largest_array("MaxArraySize = 0"), 0);
        assert_eq!(largest_array(""), DEFAULT_MAX_ARRAY_SIZE);
    }

    #[test]
    fn jobs_are_matched_to_students() {
        let array = |id, first| Array {
            id,
            cluster: None,
            first,
            size: 3,
        };
        let lines = "CLUSTER: a\n7_2|PENDING|Resources\n9_1|CANCELLED by 1500\n9_[2-3]|CANCELLED\n8_0|RUNNING|None\n11|TIMEOUT|";
        let found = statuses(lines, &[array(7, 0), array(9, 3), array(11, 6)]);
        let mut found: Vec<_> = found
            .iter()
            .map(|(student, status)| (*student, status.state.as_str()))
            .collect();
        found.sort();
        assert_eq!(found, [(2, "PENDING"), (4, "CANCELLED"), (6, "TIMEOUT")]);
    }
}
