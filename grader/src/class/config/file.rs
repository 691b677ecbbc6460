//! `grader-config.yaml` as it is written, with the line of each value that can be wrong.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use runner::{Net, Time};
use serde::Deserialize;
use serde::de::{self, IgnoredAny};
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::model::options::with_limits;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub grader: Option<Grader>,
    pub assignments: Spanned<Vec<Assignment>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grader {
    pub working_dir: Option<Spanned<PathBuf>>,
    pub state_dir: Option<Spanned<PathBuf>>,
    pub grades_file: Option<Spanned<PathBuf>>,
    pub grades_format: GradesFormat,
    pub gradebook_file: Option<Spanned<PathBuf>>,
    pub staff_page: Option<Spanned<PathBuf>>,
    pub student_page: Option<Spanned<PathBuf>>,
    pub pseudonyms: Option<bool>,
    pub jobs: Option<NonZeroUsize>,
    pub github_pat: Option<String>,
    pub github_api_url: Option<Spanned<String>>,
    /// Accepted so that older files load. Nothing is sent anywhere.
    #[serde(rename = "sentry_dsn")]
    _sentry_dsn: Option<IgnoredAny>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GradesFormat {
    #[default]
    Flat,
    PerTask,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assignment {
    pub name: Spanned<String>,
    pub invite_link: Option<String>,
    pub slug: Option<String>,
    pub id: Option<Spanned<String>>,
    pub github: Option<Spanned<Github>>,
    pub roster: Option<Spanned<PathBuf>>,
    pub classroom_export: Option<Spanned<PathBuf>>,
    pub submissions_dir: Option<Spanned<PathBuf>>,
    pub deadline: Option<Spanned<String>>,
    pub due: Option<Spanned<String>>,
    pub gradebook: Option<Gradebook>,
    pub adjustments: Option<Spanned<PathBuf>>,
    pub return_dir: Option<Spanned<PathBuf>>,
    #[serde(default)]
    pub release: bool,
    #[serde(default)]
    pub preserve_repo_files: bool,
    #[serde(default)]
    pub skip: bool,
    pub tasks: Vec<Task>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Github {
    pub org: String,
    pub prefix: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gradebook {
    pub file: Spanned<PathBuf>,
    pub column: Option<String>,
}

with_limits! {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    pub struct Task {
        pub name: Spanned<String>,
        #[serde(default)]
        pub skip: bool,
        #[serde(default)]
        pub blocking: bool,
        pub test_script_path: Option<Spanned<PathBuf>>,
        pub assignment: Option<Spanned<PathBuf>>,
        pub sandbox: Option<Spanned<bool>>,
        pub slurm_backend: Option<SlurmBackend>,

        pub timeout: Option<Time>,
        pub hide: Option<Spanned<Words>>,
        pub ro: Option<Spanned<Words>>,
        pub rw: Option<Spanned<Words>>,
        pub env: Option<Spanned<Words>>,
        pub user: Option<String>,
        pub net: Option<Net>,
        pub mpi: Option<bool>,
        pub gpu: Option<bool>,
        pub tty: Option<bool>,
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SlurmBackend {
    pub config: Option<BTreeMap<String, Spanned<Value>>>,
}

/// A repeatable option: one value, a list, or a map whose entries stand for `NAME=VALUE`.
pub struct Words(pub Vec<String>);

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Vec<String>;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("text or a list")
            }

            fn visit_str<E: de::Error>(self, word: &str) -> Result<Self::Value, E> {
                Ok(vec![word.into()])
            }

            fn visit_seq<A: de::SeqAccess<'de>>(
                self,
                mut list: A,
            ) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| list.next_element().transpose()).collect()
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry::<String, String>().transpose())
                    .map(|entry| entry.map(|(name, value)| format!("{name}={value}")))
                    .collect()
            }
        }

        deserializer.deserialize_any(Visitor).map(Self)
    }
}
