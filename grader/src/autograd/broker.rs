//! One connection to the AMQP broker.

use std::io;

use lapin::message::Delivery;
use lapin::options::{BasicPublishOptions, QueueDeclareOptions};
use lapin::runtime::default_runtime;
use lapin::tcp::{AsyncTcpStream, TLSConfig};
use lapin::types::ShortString;
use lapin::uri::{AMQPScheme, AMQPUri};
use lapin::{BasicProperties, Channel, Confirmation, Connection, Consumer, Result};
use smol::stream::StreamExt;

use super::worker_config::Amqp;
use crate::process::resolve;

const PERSISTENT: u8 = 2;

pub struct Broker {
    connection: Connection,
    channel: Channel,
    jobs: Consumer,
}

impl Broker {
    pub async fn connect(amqp: &Amqp) -> Result<Self> {
        let connection = open(amqp.url.clone()).await?;
        let channel = connection.create_channel().await?;
        channel.basic_qos(1, Default::default()).await?;
        channel.confirm_select(Default::default()).await?;
        for queue in [&amqp.grading_queue, &amqp.started_queue, &amqp.result_queue] {
            channel
                .queue_declare(
                    queue.clone(),
                    QueueDeclareOptions::durable(),
                    Default::default(),
                )
                .await?;
        }
        let (queue, tag) = (amqp.grading_queue.clone(), "autograd-consumer".into());
        let jobs = channel
            .basic_consume(queue, tag, Default::default(), Default::default())
            .await?;
        Ok(Self {
            connection,
            channel,
            jobs,
        })
    }

    pub async fn next_job(&mut self) -> Result<Delivery> {
        self.jobs
            .next()
            .await
            .unwrap_or_else(|| Err(io::Error::other("the broker stopped sending jobs").into()))
    }

    /// Returns once the broker has stored the message in that queue.
    pub async fn publish(&self, queue: &ShortString, json: &[u8]) -> Result<()> {
        let properties = BasicProperties::default()
            .with_delivery_mode(PERSISTENT)
            .with_content_type("application/json".into())
            .with_timestamp(jiff::Timestamp::now().as_second().cast_unsigned());
        // Without `mandatory`, the broker also confirms a message for a queue that has been deleted.
        let options = BasicPublishOptions {
            mandatory: true,
            ..Default::default()
        };
        match self
            .channel
            .basic_publish("".into(), queue.clone(), options, json, properties)
            .await?
            .await?
        {
            Confirmation::Ack(None) => Ok(()),
            _ => Err(
                io::Error::other(format!("the broker did not take a message for {queue}")).into(),
            ),
        }
    }

    /// The broker gives any job that is not yet acknowledged to another worker.
    pub async fn close(self) -> Result<()> {
        self.channel.close(200, "".into()).await?;
        self.connection.close(200, "".into()).await
    }
}

/// Like `Connection::connect_uri`, with our own look-up of the host.
async fn open(url: AMQPUri) -> Result<Connection> {
    let (host, port) = (url.authority.host.clone(), url.authority.port);
    let addresses = smol::unblock(move || resolve::addresses(&host, port)).await?;
    let dial = async move |url: AMQPUri, runtime| {
        let stream = AsyncTcpStream::connect(&runtime, addresses.clone()).await?;
        Ok(match url.scheme {
            AMQPScheme::AMQP => stream,
            AMQPScheme::AMQPS => {
                stream
                    .into_tls(&url.authority.host, TLSConfig::default())
                    .await?
            }
        })
    };
    Connection::connector(url, default_runtime()?, dial, Default::default()).await
}
