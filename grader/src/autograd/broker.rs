//! One connection to the AMQP broker.

use std::io;
use std::time::Duration;

use amqprs::callbacks::{ChannelCallback, ConnectionCallback};
use amqprs::channel::{
    BasicAckArguments, BasicConsumeArguments, BasicPublishArguments, BasicQosArguments,
    BasicRejectArguments, Channel, ConfirmSelectArguments, ConsumerMessage, QueueDeclareArguments,
};
use amqprs::connection::Connection;
use amqprs::error::Error;
use amqprs::{Ack, BasicProperties, Cancel, Close, CloseChannel, Nack, Return};
use async_trait::async_trait;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;

use super::dial;
use super::worker_config::Amqp;

const FLUSH_INTERVAL: Duration = Duration::from_secs(1);
const BROKEN: &str = "the connection broke";

pub struct Delivery {
    tag: u64,
    pub data: Vec<u8>,
    /// Some worker has been given it before.
    pub is_repeat: bool,
}

/// After any error it is only good for closing.
pub struct Broker {
    connection: Connection,
    channel: Channel,
    jobs: UnboundedReceiver<ConsumerMessage>,
    notices: Notices,
}

impl Broker {
    pub async fn connect(amqp: &Amqp) -> io::Result<Self> {
        let connection = dial::open(&amqp.url).await?;
        let (sender, receiver) = unbounded_channel();
        let mut notices = Notices(receiver);
        let (channel, jobs) = subscribe(&connection, amqp, Listener(sender))
            .await
            .map_err(|_| notices.failure(BROKEN))?;
        Ok(Self {
            connection,
            channel,
            jobs,
            notices,
        })
    }

    pub async fn next_job(&mut self) -> io::Result<Delivery> {
        match self.jobs.recv().await {
            Some(ConsumerMessage {
                deliver: Some(deliver),
                content: Some(data),
                ..
            }) => Ok(Delivery {
                tag: deliver.delivery_tag(),
                data,
                is_repeat: deliver.redelivered(),
            }),
            _ => Err(self.notices.failure("the broker stopped sending jobs")),
        }
    }

    /// Returns once the broker has stored the message in that queue. So only one is ever unconfirmed.
    pub async fn publish(&mut self, queue: &str, json: &[u8]) -> io::Result<()> {
        let properties = BasicProperties::default()
            .with_persistence(true)
            .with_content_type("application/json")
            .with_timestamp(jiff::Timestamp::now().as_second().cast_unsigned())
            .finish();
        // Without `mandatory`, the broker also confirms a message for a queue that has been deleted.
        let arguments = BasicPublishArguments::new("", queue)
            .mandatory(true)
            .finish();
        let mut sent = self
            .channel
            .basic_publish(properties, json.into(), arguments)
            .await;
        while sent.is_ok() {
            let failure = match timeout(FLUSH_INTERVAL, self.notices.0.recv()).await {
                Ok(Some(Notice::Stored)) => return Ok(()),
                Ok(Some(Notice::Refused)) => {
                    format!("the broker did not take a message for {queue}")
                }
                Ok(Some(Notice::Closed(reason))) => reason,
                Ok(None) => BROKEN.into(),
                // amqprs never flushes, so the end of a long message can stay in TLS's buffer until the next
                // frame. This one changes nothing and gets no reply.
                Err(_) => {
                    let again = existing(queue).no_wait(true).finish();
                    sent = self.channel.queue_declare(again).await.map(drop);
                    continue;
                }
            };
            return Err(io::Error::other(failure));
        }
        Err(self.notices.failure(BROKEN))
    }

    pub async fn acknowledge(&mut self, job: &Delivery) -> io::Result<()> {
        let sent = self
            .channel
            .basic_ack(BasicAckArguments::new(job.tag, false))
            .await;
        sent.map_err(|_| self.notices.failure(BROKEN))
    }

    /// The job does not go back to the queue.
    pub async fn reject(&mut self, job: &Delivery) -> io::Result<()> {
        let sent = self
            .channel
            .basic_reject(BasicRejectArguments::new(job.tag, false))
            .await;
        sent.map_err(|_| self.notices.failure(BROKEN))
    }

    /// The broker gives any job that is not yet acknowledged to another worker.
    pub async fn close(self) {
        // Its reply shows that the broker has read the last acknowledgement.
        let _ = self.channel.close().await;
        let _ = self.connection.close().await;
    }
}

async fn subscribe(
    connection: &Connection,
    amqp: &Amqp,
    listener: Listener,
) -> Result<(Channel, UnboundedReceiver<ConsumerMessage>), Error> {
    connection.register_callback(listener.clone()).await?;
    let channel = connection.open_channel(None).await?;
    channel.register_callback(listener).await?;
    channel
        .basic_qos(BasicQosArguments::new(0, 1, false))
        .await?;
    channel
        .confirm_select(ConfirmSelectArguments::new(false))
        .await?;
    for queue in [&amqp.grading_queue, &amqp.started_queue, &amqp.result_queue] {
        // Declaring a queue that exists fails unless every argument, such as its type, is the same.
        if !exists(connection, queue).await? {
            let durable = QueueDeclareArguments::new(queue).durable(true).finish();
            channel.queue_declare(durable).await?;
        }
    }
    let consumer = BasicConsumeArguments::new(&amqp.grading_queue, "autograd-consumer")
        .manual_ack(true)
        .finish();
    let (_, jobs) = channel.basic_consume_rx(consumer).await?;
    Ok((channel, jobs))
}

/// Asks on a channel of its own, since the broker says no by closing it.
async fn exists(connection: &Connection, queue: &str) -> Result<bool, Error> {
    let channel = connection.open_channel(None).await?;
    let found = channel.queue_declare(existing(queue)).await.is_ok();
    channel.close().await?;
    Ok(found)
}

fn existing(queue: &str) -> QueueDeclareArguments {
    QueueDeclareArguments::new(queue).passive(true).finish()
}

/// What the broker says unasked. For a message that no queue took, `Refused` comes before `Stored`.
enum Notice {
    Stored,
    Refused,
    Closed(String),
}

/// It ends when the connection does.
struct Notices(UnboundedReceiver<Notice>);

impl Notices {
    /// The broker's reason for closing, if it gave one. amqprs's own errors then only name its internals.
    fn failure(&mut self, otherwise: &str) -> io::Error {
        while let Ok(notice) = self.0.try_recv() {
            if let Notice::Closed(reason) = notice {
                return io::Error::other(reason);
            }
        }
        io::Error::other(otherwise)
    }
}

#[derive(Clone)]
struct Listener(UnboundedSender<Notice>);

#[async_trait]
impl ConnectionCallback for Listener {
    async fn close(&mut self, _: &Connection, close: Close) -> Result<(), Error> {
        let _ = self.0.send(Notice::Closed(close.reply_text().into()));
        Ok(())
    }

    async fn blocked(&mut self, _: &Connection, _: String) {}

    async fn unblocked(&mut self, _: &Connection) {}

    async fn secret_updated(&mut self, _: &Connection) {}
}

#[async_trait]
impl ChannelCallback for Listener {
    async fn close(&mut self, _: &Channel, close: CloseChannel) -> Result<(), Error> {
        let _ = self.0.send(Notice::Closed(close.reply_text().into()));
        Ok(())
    }

    /// On `Ok`, amqprs ends the stream of jobs.
    async fn cancel(&mut self, _: &Channel, _: Cancel) -> Result<(), Error> {
        Ok(())
    }

    async fn flow(&mut self, _: &Channel, active: bool) -> Result<bool, Error> {
        Ok(active)
    }

    async fn publish_ack(&mut self, _: &Channel, _: Ack) {
        let _ = self.0.send(Notice::Stored);
    }

    async fn publish_nack(&mut self, _: &Channel, _: Nack) {
        let _ = self.0.send(Notice::Refused);
    }

    async fn publish_return(&mut self, _: &Channel, _: Return, _: BasicProperties, _: Vec<u8>) {
        let _ = self.0.send(Notice::Refused);
    }
}
