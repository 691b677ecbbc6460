//! The worker's `configuration.yml`: its broker and its grader repository.

use std::path::{Path, PathBuf};

use lapin::types::ShortString;
use lapin::uri::AMQPUri;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::support::error::{Error, Result};
use crate::support::yaml;

#[derive(Deserialize)]
pub struct Worker {
    pub amqp: Amqp,
    pub grader_repo: Repository,
}

#[derive(Deserialize)]
pub struct Amqp {
    #[serde(deserialize_with = "amqp_url")]
    pub url: AMQPUri,
    #[serde(deserialize_with = "queue_name")]
    pub grading_queue: ShortString,
    #[serde(deserialize_with = "queue_name")]
    pub started_queue: ShortString,
    #[serde(deserialize_with = "queue_name")]
    pub result_queue: ShortString,
}

#[derive(Deserialize)]
pub struct Repository {
    pub repo_url: String,
    pub commit: String,
    pub credentials: Option<Credentials>,
}

/// `public_key` is not needed: ssh derives it.
#[derive(Deserialize)]
pub struct Credentials {
    pub private_key: Option<PathBuf>,
    pub passphrase: Option<String>,
}

impl Worker {
    pub fn read(path: &Path) -> Result<Self> {
        let worker: Self = yaml::read(path)?;
        let Amqp {
            grading_queue,
            started_queue,
            result_queue,
            ..
        } = &worker.amqp;
        if [started_queue, result_queue].contains(&grading_queue) {
            return Err(Error::Invalid(format!(
                "{}: grading_queue must differ from the other two queues, or the worker grades its own messages",
                path.display()
            )));
        }
        Ok(worker)
    }
}

impl Repository {
    pub fn private_key(&self) -> Option<&Path> {
        self.credentials
            .as_ref()?
            .private_key
            .as_deref()
            .filter(|path| !path.as_os_str().is_empty())
    }
}

fn amqp_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<AMQPUri, D::Error> {
    let mut url: AMQPUri = String::deserialize(deserializer)?
        .parse()
        .map_err(|cause| {
            D::Error::custom(format!(
                "{cause}; expected amqp://USER:PASSWORD@HOST:PORT/VHOST"
            ))
        })?;
    // The standard reads a final slash as a virtual host with no name. autograd read it as the default one.
    if url.vhost.is_empty() {
        url.vhost = "/".into();
    }
    Ok(url)
}

fn queue_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ShortString, D::Error> {
    let name = ShortString::try_new(String::deserialize(deserializer)?)
        .ok()
        .filter(|name| !name.is_empty());
    name.ok_or_else(|| D::Error::custom("a queue's name must have 1 to 255 bytes"))
}
