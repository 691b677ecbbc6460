//! What tests take from the machine that they run on, and how they prove that they have left it.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

use crate::repository;

/// The folders that every world is given. They are found once, and handed to each case in the environment.
pub(crate) struct Folders {
    pub dist: PathBuf,
    pub etc: PathBuf,
}

impl Folders {
    /// Panics if `dist/` is older than its sources.
    pub fn get() -> &'static Self {
        static FOLDERS: OnceLock<Folders> = OnceLock::new();
        FOLDERS.get_or_init(|| Self {
            dist: env::var_os("E2E_DIST")
                .filter(|folder| !folder.is_empty())
                .map_or_else(|| ask("dist"), PathBuf::from),
            etc: env::var_os("E2E_CASE_ETC").map_or_else(|| ask("etc"), PathBuf::from),
        })
    }

    pub fn hand_to(&self, case: &mut Command) {
        case.env("E2E_DIST", &self.dist)
            .env("E2E_CASE_ETC", &self.etc);
    }
}

/// The binaries under test. Panics if `dist/` is older than its sources, unless `E2E_DIST` names a folder.
pub fn dist() -> PathBuf {
    ask("dist")
}

/// The path that a script of `scripts/lib` prints.
fn ask(script: &str) -> PathBuf {
    let script = repository().join("scripts/lib").join(script);
    let output = Command::new(script).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

/// Which boot and which namespaces this process is in, as `whereabouts` in `scripts/lib/namespaces.sh` prints them.
pub fn whereabouts() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    ["mnt", "pid", "net", "ipc", "uts"]
        .iter()
        .fold(boot.trim().into(), |record, kind| {
            let link = fs::read_link(format!("/proc/self/ns/{kind}")).unwrap();
            format!("{record} {}", link.display())
        })
}

/// Panics unless this process is under another kernel than the record `outside`, or shares no namespace with it.
pub(crate) fn require_apart(outside: &str, except: Option<&str>) {
    let here = whereabouts();
    let [here, outside] = [&here, outside].map(|record| record.split(' ').collect::<Vec<_>>());
    assert!(
        outside.len() == here.len() && outside[0].len() == here[0].len(),
        "refusing, because there is no record of the machine's namespaces"
    );
    if here[0] != outside[0] {
        return;
    }
    for namespace in &here[1..] {
        let kind = namespace.split(':').next().unwrap();
        assert!(
            except == Some(kind) || !outside.contains(namespace),
            "refusing, because the {kind} namespace is the machine's own"
        );
    }
}
