//! The worker's `configuration.yml`: its broker and its grader repository.

use std::path::{Path, PathBuf};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::broker_url::BrokerUrl;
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
    pub url: BrokerUrl,
    #[serde(deserialize_with = "queue_name")]
    pub grading_queue: String,
    #[serde(deserialize_with = "queue_name")]
    pub started_queue: String,
    #[serde(deserialize_with = "queue_name")]
    pub result_queue: String,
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

fn amqp_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BrokerUrl, D::Error> {
    BrokerUrl::parse(&String::deserialize(deserializer)?).map_err(|cause| {
        D::Error::custom(format!(
            "{cause}; expected amqp://USER:PASSWORD@HOST:PORT/VHOST"
        ))
    })
}

fn queue_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Some(String::deserialize(deserializer)?)
        .filter(|name| (1..=255).contains(&name.len()))
        .ok_or_else(|| D::Error::custom("a queue's name must have 1 to 255 bytes"))
}
