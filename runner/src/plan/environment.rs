//! The command's environment: an allow-list.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use std::path::Path;

use super::rules::Rules;
use super::{Situation, layout};
use crate::host::account::Kind;

pub type Variables = BTreeMap<OsString, OsString>;

/// A name that ends in `_` stands for all that start so.
const PASSED: [&str; 17] = [
    "LD_LIBRARY_PATH",
    "LANG",
    "LANGUAGE",
    "LC_",
    "TZ",
    "TERM",
    "JAVA_HOME",
    "OMP_",
    "SLURM_",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "NVIDIA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ZE_AFFINITY_MASK",
    "GPU_DEVICE_ORDINAL",
    "AUTOGRAD_JOB_DIR",
];
const PASSED_FOR_MPI: [&str; 9] = [
    "PMI_", "PMIX_", "OMPI_", "MPICH_", "I_MPI_", "UCX_", "FI_", "NCCL_", "HWLOC_",
];
/// `SLURM_EXPORT_ENV` repeats whatever was given to `--export`.
const SECRET_WORDS: [&str; 7] = [
    "JWT",
    "TOKEN",
    "SECRET",
    "PASSW",
    "_KEY",
    "CRED",
    "EXPORT_ENV",
];

/// Ranks cannot trace each other, so they must copy through shared memory instead.
const MPI_DEFAULTS: [(&str, &str); 3] = [
    ("UCX_POSIX_USE_PROC_LINK", "n"),
    ("OMPI_MCA_btl_vader_single_copy_mechanism", "none"),
    ("OMPI_MCA_smsc", "^cma"),
];

pub fn for_command(situation: &Situation, rules: &Rules, home: &Path) -> Variables {
    let mpi = situation.request.mpi;
    let is_passed = |name: &str| {
        let mut allowed = PASSED.iter().chain(PASSED_FOR_MPI.iter().filter(|_| mpi));
        allowed.any(|allowed| {
            if allowed.ends_with('_') {
                name.starts_with(allowed)
            } else {
                name == *allowed
            }
        }) && !SECRET_WORDS.iter().any(|word| name.contains(word))
    };
    let mut variables: Variables = MPI_DEFAULTS
        .iter()
        .filter(|_| mpi)
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    variables.extend(mpi.then(|| ("UCX_TLS".into(), ucx_transports(situation).into())));
    let inherited = situation
        .variables
        .iter()
        .filter(|(name, _)| name.to_str().is_some_and(is_passed));
    variables.extend(inherited.map(|(name, value)| (name.clone(), value.clone())));
    if ["LANG", "LC_ALL"]
        .iter()
        .all(|name| text(&variables, name).is_none())
    {
        variables.insert("LANG".into(), "C.UTF-8".into());
    }
    if situation.request.typed {
        // Line editors then keep escape sequences out of the transcript.
        variables.insert("TERM".into(), "dumb".into());
    }
    // Its other mode needs munge.
    variables
        .entry("PMIX_SECURITY_MODE".into())
        .and_modify(|mode| *mode = "native".into());

    // A shell stops at a program that it can see but not execute, so closed directories leave the search.
    let entries = situation.places.search_path.iter();
    let open = entries
        .filter(|(_, real)| real.as_ref().is_none_or(|real| !rules.is_closed(real)))
        .map(|(entry, _)| entry);
    let path = std::env::join_paths(open)
        .ok()
        .filter(|path| !path.is_empty())
        .unwrap_or(layout::DEFAULT_PATH.into());
    let user = OsString::from(&situation.identity.name);
    let own = [
        ("PATH", path),
        ("HOME", home.into()),
        ("TMPDIR", home.into()),
        ("USER", user.clone()),
        ("LOGNAME", user),
    ];
    variables.extend(own.map(|(name, value)| (name.into(), value)));

    for asked in &situation.request.env {
        let (name, value) = runner::cli::split_at_equals(asked);
        let value = value.or(situation.variables.get(name).map(OsString::as_os_str));
        variables.extend(value.map(|value| (name.into(), value.into())));
    }
    variables
}

/// UCX's shared memory needs one uid and one PID namespace. Ranks that have it, all on one node, are spared TCP.
fn ucx_transports(situation: &Situation) -> &'static str {
    match number(&situation.variables, "SLURM_STEP_NUM_NODES") {
        _ if situation.host.namespaces || situation.identity.kind == Kind::Random => {
            "^cma,sysv,posix"
        }
        Some(1) => "^cma,tcp",
        _ => "^cma",
    }
}

fn text<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    variables
        .get(OsStr::new(name))?
        .to_str()
        .filter(|text| !text.is_empty())
}

pub fn number(variables: &Variables, name: &str) -> Option<u32> {
    text(variables, name)?.parse().ok()
}

pub fn slurm_gave_gpus(variables: &Variables) -> bool {
    ["SLURM_STEP_GPUS", "SLURM_JOB_GPUS"]
        .iter()
        .any(|name| text(variables, name).is_some())
        || number(variables, "SLURM_GPUS_ON_NODE").is_some_and(|count| count > 0)
}

/// How many tasks this SLURM step has. A batch script is one, whatever its job asked for.
pub fn slurm_tasks(variables: &Variables) -> u32 {
    let of_job = || {
        number(variables, "SLURM_NTASKS")
            .filter(|_| text(variables, "ENVIRONMENT") != Some("BATCH"))
    };
    number(variables, "SLURM_STEP_NUM_TASKS")
        .or_else(of_job)
        .unwrap_or(1)
}
