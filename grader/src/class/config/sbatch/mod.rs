//! submitit's parameter names, as options of `sbatch`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use crate::support::yaml::likely_key;

mod slurm_time;

/// These become the option of the same name.
const DIRECT: [&str; 23] = [
    "account",
    "comment",
    "constraint",
    "cpus_per_gpu",
    "cpus_per_task",
    "dependency",
    "exclude",
    "exclusive",
    "gpus_per_node",
    "gpus_per_task",
    "gres",
    "job_name",
    "mail_type",
    "mail_user",
    "mem",
    "mem_per_cpu",
    "mem_per_gpu",
    "nodelist",
    "nodes",
    "ntasks_per_node",
    "partition",
    "qos",
    "wckey",
];
const TRANSLATED: [&str; 10] = [
    "additional_parameters",
    "array_parallelism",
    "mem_gb",
    "name",
    "num_gpus",
    "setup",
    "tasks_per_node",
    "teardown",
    "time",
    "timeout_min",
];
/// submitit's names for any kind of cluster. The others are SLURM's own.
const GENERAL: [&str; 7] = [
    "cpus_per_task",
    "gpus_per_node",
    "mem_gb",
    "name",
    "nodes",
    "tasks_per_node",
    "timeout_min",
];
/// These steer submitit's own Python process, which does not exist here.
const WITHOUT_EFFECT: [&str; 6] = [
    "max_num_timeout",
    "python",
    "signal_delay_s",
    "srun_args",
    "stderr_to_stdout",
    "use_srun",
];
const COUNTS: [&str; 6] = [
    "cpus_per_gpu",
    "cpus_per_task",
    "nodes",
    "ntasks_per_node",
    "tasks_per_node",
    "array_parallelism",
];
/// Jobs could not be followed if these were changed.
const OURS: [&str; 8] = [
    "array",
    "chdir",
    "error",
    "output",
    "parsable",
    "test-only",
    "wait",
    "wrap",
];
const LONGEST_MINUTES: f64 = 365.0 * 24.0 * 60.0;

/// What one task asks of SLURM. Each task builds its own from nothing.
///
/// Its JSON is hashed into the keys of stored results, so a change to that regrades every class.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Sbatch {
    /// By option name; `None` is an option without a value.
    options: BTreeMap<String, Option<String>>,
    /// Shell lines that run in the job, before grading.
    pub setup: Vec<String>,
    /// Those that run after it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub teardown: Vec<String>,
    /// How many jobs may run at once.
    pub parallelism: Option<u64>,
    /// The last limit that was given as a number of minutes. Only the keys need it.
    time_limit: Option<Duration>,
    /// The job's time limit, however it was given.
    #[serde(skip)]
    pub time_allowed: Option<Duration>,
}

impl Sbatch {
    /// Of two keys that set one option, the higher wins, and so must be [`set`](Self::set) later.
    pub fn precedence(key: &str) -> (u8, bool) {
        let name = key.strip_prefix("slurm_").unwrap_or(key);
        let rank = match name {
            _ if GENERAL.contains(&name) => 0,
            "num_gpus" => 2,
            "additional_parameters" => 3,
            _ => 1,
        };
        (rank, name != key)
    }

    /// Takes one entry of `slurm_backend.config`.
    pub fn set(&mut self, key: &str, value: &Value) -> Result<(), String> {
        let name = key.strip_prefix("slurm_").unwrap_or(key);
        let known = [&DIRECT[..], &TRANSLATED, &WITHOUT_EFFECT].concat();
        if !known.contains(&name) {
            let fix = match likely_key(name, &known) {
                Some(meant) => format!("did you mean {}{meant}?", &key[..key.len() - name.len()]),
                None => "put other sbatch options under slurm_additional_parameters".into(),
            };
            return Err(format!("unknown SLURM parameter `{key}`; {fix}"));
        }
        if value.is_null() || WITHOUT_EFFECT.contains(&name) {
            return Ok(());
        }
        let positive = number(value).filter(|amount| *amount > 0.0);
        if COUNTS.contains(&name) && !positive.is_some_and(|count| count.fract() == 0.0) {
            return Err(format!("{key} must be a whole number above zero"));
        }
        match name {
            "timeout_min" | "time"
                if positive.is_some_and(|minutes| minutes <= LONGEST_MINUTES) =>
            {
                let minutes = positive.unwrap_or_default();
                self.time_limit = Some(Duration::from_secs_f64(minutes * 60.0));
                self.put("time", &(minutes.ceil() as u64).into())?;
                self.time_allowed = self.time_limit;
                Ok(())
            }
            "timeout_min" => Err(format!("{key} must be a number of minutes above zero")),
            "mem_gb" => match number(value).filter(|size| *size >= 0.0) {
                Some(size) if size.fract() == 0.0 => self.put("mem", &format!("{size}GB").into()),
                Some(size) => self.put("mem", &format!("{}MB", (size * 1024.0).ceil()).into()),
                None => Err(format!(
                    "{key} must be a number of gigabytes, such as 4 or 1.5"
                )),
            },
            // A cluster without GPUs rejects the option even when it asks for none.
            "gpus_per_node" | "num_gpus" if number(value) == Some(0.0) => {
                self.put("gpus_per_node", &Value::Null)
            }
            "gpus_per_task" if number(value) == Some(0.0) => self.put(name, &Value::Null),
            "num_gpus" => self.put("gpus_per_node", value),
            "tasks_per_node" => self.put("ntasks_per_node", value),
            "name" => self.put("job_name", value),
            "array_parallelism" => {
                self.parallelism = positive.map(|count| count as u64);
                Ok(())
            }
            "setup" => shell_lines(key, value).map(|lines| self.setup = lines),
            "teardown" => shell_lines(key, value).map(|lines| self.teardown = lines),
            "additional_parameters" => {
                let options = value
                    .as_object()
                    .ok_or(format!("{key} must map sbatch's options to their values"))?;
                options
                    .iter()
                    .try_for_each(|(option, value)| self.put(option.trim_start_matches('-'), value))
            }
            _ => self.put(name, value),
        }
    }

    fn put(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let name = name.replace('_', "-");
        if OURS.contains(&name.as_str()) {
            return Err(format!(
                "grader decides sbatch's --{name} itself; remove it"
            ));
        }
        let given = match value {
            Value::Null | Value::Bool(false) => None,
            Value::Bool(true) => Some(None),
            Value::String(text) => Some(Some(text.clone())),
            Value::Number(number) => Some(Some(number.to_string())),
            _ => return Err(format!("{name} takes one value")),
        };
        if name == "time" {
            self.time_allowed = match &given {
                Some(text) => slurm_time::parse(text.as_deref().unwrap_or_default())?,
                None => None,
            };
        }
        match given {
            Some(value) => self.options.insert(name, value),
            None => self.options.remove(&name),
        };
        Ok(())
    }

    /// Where the jobs go, if not to this machine's cluster.
    pub fn clusters(&self) -> Option<&str> {
        ["clusters", "cluster"]
            .iter()
            .find_map(|name| self.options.get(*name)?.as_deref())
    }

    /// Without a time limit of its own, a job gets a little more than the student's `timeout`.
    pub fn arguments(&self, task: &str, timeout: Option<Duration>) -> Vec<String> {
        let mut options = self.options.clone();
        options
            .entry("job-name".into())
            .or_insert(Some(format!("grading_{task}")));
        options.entry("nodes".into()).or_insert(Some("1".into()));
        if let Some(timeout) = timeout {
            options
                .entry("time".into())
                .or_insert(Some((timeout.as_secs().div_ceil(60) + 2).to_string()));
        }
        let spell = |(name, value)| match value {
            Some(value) => format!("--{name}={value}"),
            None => format!("--{name}"),
        };
        options.into_iter().map(spell).collect()
    }
}

fn shell_lines(key: &str, value: &Value) -> Result<Vec<String>, String> {
    match value {
        Value::String(line) => Ok(vec![line.clone()]),
        _ => serde_json::from_value(value.clone())
            .map_err(|_| format!("{key} must list shell commands")),
    }
}

fn number(value: &Value) -> Option<f64> {
    value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())
        .filter(|number: &f64| number.is_finite())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sbatch(config: Value) -> Result<Sbatch, String> {
        let mut sbatch = Sbatch::default();
        let mut entries: Vec<_> = config.as_object().unwrap().iter().collect();
        entries.sort_by_key(|(key, _)| Sbatch::precedence(key));
        entries
            .into_iter()
            .try_for_each(|(key, value)| sbatch.set(key, value))?;
        Ok(sbatch)
    }

    fn arguments(config: Value) -> Result<String, String> {
        Ok(sbatch(config)?
            .arguments("cpu", Some(Duration::from_secs(600)))
            .join(" "))
    }

    #[test]
    fn the_more_specific_name_wins_in_any_order() {
        for (loser, winner) in [
            ("timeout_min", "slurm_time"),
            ("timeout_min", "slurm_timeout_min"),
            ("timeout_min", "time"),
            ("slurm_timeout_min", "slurm_time"),
            ("tasks_per_node", "slurm_ntasks_per_node"),
            ("tasks_per_node", "slurm_tasks_per_node"),
            ("slurm_tasks_per_node", "slurm_ntasks_per_node"),
            ("slurm_mem_gb", "slurm_mem"),
            ("slurm_name", "slurm_job_name"),
            ("slurm_gpus_per_node", "num_gpus"),
            ("wckey", "slurm_wckey"),
        ] {
            let alone = arguments(json!({winner: 7}));
            assert_eq!(arguments(json!({loser: 3, winner: 7})), alone, "{winner}");
            assert_eq!(arguments(json!({winner: 7, loser: 3})), alone, "{winner}");
        }
        assert_eq!(
            arguments(json!({"gpus_per_node": 1, "slurm_gpus_per_node": 0})),
            arguments(json!({}))
        );
    }

    #[test]
    fn the_time_allowed_is_the_one_that_slurm_gets() {
        for (config, seconds) in [
            (json!({"timeout_min": 0.5}), Some(30)),
            (json!({"slurm_time": "02:00:00"}), Some(7200)),
            (json!({"slurm_time": "1-0", "timeout_min": 5}), Some(86400)),
            (json!({"slurm_time": "UNLIMITED", "timeout_min": 5}), None),
            (
                json!({"slurm_additional_parameters": {"--time": 90}, "slurm_time": 5}),
                Some(5400),
            ),
        ] {
            let allowed = sbatch(config.clone()).unwrap().time_allowed;
            assert_eq!(allowed, seconds.map(Duration::from_secs), "{config}");
        }
    }

    #[test]
    fn the_keys_of_stored_results_stay_as_they_are() {
        let stored = |config| serde_json::to_string(&sbatch(config).unwrap()).unwrap();
        assert_eq!(
            stored(json!({"timeout_min": 2, "setup": "a"})),
            r#"{"options":{"time":"2"},"setup":["a"],"parallelism":null,"time_limit":{"secs":120,"nanos":0}}"#
        );
        assert_eq!(
            stored(json!({"slurm_time": "2:00:00"})),
            r#"{"options":{"time":"2:00:00"},"setup":[],"parallelism":null,"time_limit":null}"#
        );
    }

    #[test]
    fn submitit_names_become_options() {
        let config = json!({"slurm_partition": "gpu", "timeout_min": 60, "mem_gb": 8, "nodes": 2, "tasks_per_node": 3,
            "cpus_per_task": 4, "gpus_per_node": 1, "slurm_account": "cs", "slurm_qos": "low"});
        assert_eq!(
            arguments(config).unwrap(),
            "--account=cs --cpus-per-task=4 --gpus-per-node=1 --job-name=grading_cpu --mem=8GB --nodes=2 \
             --ntasks-per-node=3 --partition=gpu --qos=low --time=60"
        );
        let config = json!({"mem_gb": 1.5, "gpus_per_node": 0, "slurm_exclusive": true, "slurm_signal_delay_s": 30,
            "slurm_additional_parameters": {"mail_type": "END", "requeue": false}});
        assert_eq!(
            arguments(config).unwrap(),
            "--exclusive --job-name=grading_cpu --mail-type=END --mem=1536MB --nodes=1 --time=12"
        );
    }

    #[test]
    fn mistakes_name_their_fix() {
        for (config, fix) in [
            (
                json!({"slurm_partiton": "p"}),
                "did you mean slurm_partition?",
            ),
            (
                json!({"slurm_licenses": "x"}),
                "slurm_additional_parameters",
            ),
            (json!({"timeout_min": "soon"}), "minutes"),
            (json!({"timeout_min": 1e300}), "minutes"),
            (json!({"slurm_time": "2h"}), "HOURS:MINUTES:SECONDS"),
            (json!({"slurm_teardown": 3}), "shell commands"),
            (json!({"mem_gb": "4G"}), "gigabytes"),
            (json!({"nodes": 0}), "above zero"),
            (
                json!({"slurm_additional_parameters": {"array": "1-2"}}),
                "--array",
            ),
        ] {
            let error = arguments(config).unwrap_err();
            assert!(error.contains(fix), "{error}");
        }
    }
}
