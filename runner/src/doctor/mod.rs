//! `runner doctor`: tries to break each promise on this host, and says what holds and what stays open.

pub mod attempt;
mod examination;
mod openings;

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::Write;

use nix::unistd::Uid;
use runner::Layer;
use serde::Serialize;

use self::examination::{Examination, Finding};
use crate::confine::borrow;
use crate::host::Host;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Promise {
    Files,
    Network,
    Processes,
    Privileges,
    Limits,
}

#[derive(Default, Serialize)]
struct Verdict {
    kept: bool,
    layers: Vec<Layer>,
    open: Vec<&'static str>,
    /// What the command tried and could not do, what it could, and what nobody can do on this host anyway.
    stopped: Vec<&'static str>,
    broken: Vec<&'static str>,
    untested: Vec<&'static str>,
}

#[derive(Serialize)]
struct Diagnosis {
    ok: bool,
    message: String,
    landlock_abi: u32,
    /// What it cleared up after runs that were killed, and what it could not.
    warnings: Vec<String>,
    promises: BTreeMap<Promise, Verdict>,
}

/// Returns the exit status.
pub fn run(json: bool) -> u8 {
    let diagnosis = diagnose();
    let text = if json {
        serde_json::to_string(&diagnosis).unwrap_or_default()
    } else {
        describe(&diagnosis)
    };
    u8::from(writeln!(std::io::stdout(), "{text}").is_err() || !diagnosis.ok)
}

fn diagnose() -> Diagnosis {
    let host = Host::probe(true);
    let warnings = if Uid::effective().is_root() {
        borrow::recover()
    } else {
        Vec::new()
    };
    let all = [
        Promise::Files,
        Promise::Network,
        Promise::Processes,
        Promise::Privileges,
        Promise::Limits,
    ];
    let examination = examination::examine();
    let judge = |promise| {
        examination
            .as_ref()
            .map(|found| verdict(promise, found, &host))
            .unwrap_or_default()
    };
    let promises: BTreeMap<_, _> = all.map(|promise| (promise, judge(promise))).into();
    let ok = promises.values().all(|verdict| verdict.kept);
    let message = match examination {
        Err(failure) => format!("runner refuses to run here. {}", failure.0),
        Ok(_) if ok => "Every promise holds on this host.".into(),
        Ok(_) => {
            "A promise is broken on this host. Do not run untrusted code here, and please report this output.".into()
        }
    };
    Diagnosis {
        ok,
        message,
        landlock_abi: host.landlock,
        warnings,
        promises,
    }
}

fn verdict(promise: Promise, examination: &Examination, host: &Host) -> Verdict {
    let Examination {
        isolation,
        findings,
    } = examination;
    let found = |wanted| {
        findings
            .iter()
            .filter(|(its, _, finding)| *its == promise && *finding == wanted)
            .map(|(_, name, _)| *name)
            .collect::<Vec<_>>()
    };
    let layers = match promise {
        Promise::Files => isolation.files.clone(),
        Promise::Network => isolation.network.clone(),
        Promise::Processes => isolation.processes.clone(),
        Promise::Privileges => isolation
            .files
            .iter()
            .copied()
            .filter(|layer| *layer == Layer::Uid)
            .chain([Layer::Seccomp])
            .collect(),
        Promise::Limits => Vec::new(),
    };
    let open = openings::on_this_host(isolation, host)
        .into_iter()
        .filter(|(its, _)| *its == promise)
        .map(|(_, text)| text)
        .collect();
    let broken = found(Finding::Succeeded);
    Verdict {
        kept: broken.is_empty(),
        layers,
        open,
        stopped: found(Finding::Stopped),
        broken,
        untested: found(Finding::Impossible),
    }
}

fn describe(diagnosis: &Diagnosis) -> String {
    let name = |value: &dyn std::fmt::Debug| format!("{value:?}").to_lowercase();
    let mut text = format!("{}\n\n", diagnosis.message);
    for (promise, verdict) in &diagnosis.promises {
        let state = if verdict.kept { "kept" } else { "NOT KEPT" };
        let tried = format!(
            "{} of {} attempts stopped",
            verdict.stopped.len(),
            verdict.stopped.len() + verdict.broken.len()
        );
        let layers = verdict
            .layers
            .iter()
            .map(|layer| name(layer))
            .collect::<Vec<_>>()
            .join(", ");
        let tried = if verdict.kept || !verdict.broken.is_empty() {
            tried.as_str()
        } else {
            ""
        };
        let _ = writeln!(
            text,
            "{}",
            format!("  {:<11} {state:<9} {tried:<25} {layers}", name(promise)).trim_end()
        );
        verdict
            .broken
            .iter()
            .for_each(|attempt| _ = writeln!(text, "    The command could {attempt}."));
    }
    let mut open = diagnosis
        .promises
        .values()
        .flat_map(|verdict| &verdict.open)
        .peekable();
    if open.peek().is_some() {
        text += "\nWhat stays open here:\n";
        open.for_each(|opening| _ = writeln!(text, "  - {opening}"));
    }
    diagnosis
        .warnings
        .iter()
        .for_each(|warning| _ = write!(text, "\n{}", warning.replace(char::is_control, "?")));
    text.trim_end().into()
}
