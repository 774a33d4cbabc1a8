//! Reading a topic from given offsets. It joins no group, and commits nothing to the broker.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};
use serde::Deserialize;
use ticktable_connect::{Failure, Progress};
use ticktable_terminal::interrupt::PATIENCE;

use crate::limits::ANSWER_TIME;
use crate::link::{Link, Listener};

const DEFAULTS: [(&str, &str); 10] = [
    ("auto.offset.reset", "error"),
    ("enable.auto.commit", "false"),
    ("enable.partition.eof", "true"),
    // librdkafka's own pause, once its queue is full, is a second.
    ("fetch.queue.backoff.ms", "10"),
    // Any other request to a broker waits behind a fetch.
    ("fetch.wait.max.ms", "100"),
    // librdkafka assigns no partition without one.
    ("group.id", "ticktable"),
    ("isolation.level", "read_committed"),
    ("queued.max.messages.kbytes", "16384"),
    ("statistics.interval.ms", "500"),
    ("topic.metadata.refresh.interval.ms", "5000"),
];

pub struct Reader<'a> {
    consumer: BaseConsumer<Listener>,
    progress: &'a Progress,
    topic: &'a str,
}

pub enum Polled<'a> {
    Message(BorrowedMessage<'a>),
    /// This partition has no more for now.
    End(usize),
    Nothing,
}

impl<'a> Reader<'a> {
    pub fn open(link: &'a Link, progress: &'a Progress) -> Result<Self, Failure> {
        Ok(Self {
            consumer: link.client(&DEFAULTS, progress)?,
            topic: link.topic()?,
            progress,
        })
    }

    /// For each partition, the offsets that it holds, as far as transactions have ended.
    pub fn ranges(&self) -> Result<Vec<Range<i64>>> {
        let partitions = self.partitions()?;
        let offsets = |at| -> Result<Vec<i64>> {
            let found: Option<_> = self.offsets_at(partitions, at)?.into_iter().collect();
            found.context("the broker gave no offset for a partition")
        };
        let (starts, ends) = (offsets(Offset::Beginning)?, offsets(Offset::End)?);
        Ok(starts.into_iter().zip(ends).map(|(a, b)| a..b).collect())
    }

    /// For each partition, its first message from that time on, if it has one.
    pub fn offsets_since(&self, partitions: usize, time_ms: i64) -> Result<Vec<Option<i64>>> {
        self.offsets_at(partitions, Offset::Offset(time_ms.max(0)))
    }

    fn partitions(&self) -> Result<usize> {
        // A broker may be making the topic just now.
        const TRIES_FOR_A_TOPIC: u32 = 5;
        let (topic, started) = (self.topic, Instant::now());
        let (mut wait, mut unknown) = (5 * PATIENCE, 0);
        loop {
            ensure!(!self.progress.is_stopping(), Stopped);
            let code = match self.consumer.fetch_metadata(Some(topic), wait) {
                Ok(metadata) => {
                    let found = metadata
                        .topics()
                        .first()
                        .context("the broker gave no topic")?;
                    match (found.error().map(Code::from), found.partitions().len()) {
                        (None, count @ 1..) => return Ok(count),
                        (code, _) => code.unwrap_or(Code::UnknownTopicOrPartition),
                    }
                }
                Err(_) => {
                    wait *= 2;
                    Code::OperationTimedOut
                }
            };
            // Only a poll tells why a broker does not answer.
            let listened = Instant::now();
            while listened.elapsed() < PATIENCE {
                self.poll(PATIENCE)?;
            }
            unknown += u32::from(code == Code::UnknownTopicOrPartition);
            let is_late = started.elapsed() > ANSWER_TIME;
            match code {
                _ if unknown == TRIES_FOR_A_TOPIC => bail!("there is no topic {topic:?}"),
                Code::OperationTimedOut if is_late => bail!(self.consumer.context().unreachable()),
                Code::OperationTimedOut
                | Code::UnknownTopicOrPartition
                | Code::LeaderNotAvailable
                    if !is_late => {}
                _ => bail!("topic {topic:?}: {code}"),
            }
        }
    }

    fn offsets_at(&self, partitions: usize, at: Offset) -> Result<Vec<Option<i64>>> {
        let asked = self.list((0..partitions).map(|partition| (partition, at)))?;
        let answers = self.explained(self.consumer.offsets_for_times(asked, ANSWER_TIME))?;
        let mut offsets = vec![None; partitions];
        for answer in answers.elements() {
            self.explained(answer.error())?;
            if let Offset::Offset(offset) = answer.offset() {
                offsets[answer.partition() as usize] = Some(offset);
            }
        }
        Ok(offsets)
    }

    /// Reads these partitions from these offsets, and no others.
    pub fn assign(&self, starts: impl Iterator<Item = (usize, i64)>) -> Result<()> {
        let list = self.list(starts.map(|(partition, at)| (partition, Offset::Offset(at))))?;
        self.explained(self.consumer.assign(&list))
    }

    fn unassign(&self, partition: usize) -> Result<()> {
        let list = self.list([(partition, Offset::Invalid)].into_iter())?;
        self.explained(self.consumer.incremental_unassign(&list))
    }

    #[inline]
    pub fn poll(&self, timeout: Duration) -> Result<Polled<'_>> {
        match self.consumer.poll(timeout) {
            None => Ok(Polled::Nothing),
            Some(Ok(message)) => Ok(Polled::Message(message)),
            Some(Err(KafkaError::PartitionEOF(partition))) => Ok(Polled::End(partition as usize)),
            Some(Err(error)) => match error.rdkafka_error_code() {
                // Other brokers may be there, and librdkafka tries this one again.
                Some(Code::BrokerTransportFailure | Code::Resolve) => Ok(Polled::Nothing),
                Some(Code::AllBrokersDown) => Err(self.consumer.context().unreachable()),
                _ => self.explained(Err(error)),
            },
        }
    }

    /// Where each partition that has given anything goes on. That is further than after its last
    /// message if markers or aborted messages of transactions came since.
    pub fn positions(&self) -> Result<Vec<(usize, i64)>> {
        let list = self.explained(self.consumer.position())?;
        let known = list
            .elements()
            .into_iter()
            .filter_map(|it| match it.offset() {
                Offset::Offset(offset) => Some((it.partition() as usize, offset)),
                _ => None,
            });
        Ok(known.collect())
    }

    /// Visits the messages in a range of each partition. It replaces any assignment.
    pub fn scan(
        &self,
        ranges: &[Range<i64>],
        mut visit: impl FnMut(&BorrowedMessage) -> Result<()>,
    ) -> Result<()> {
        let wanted = (ranges.iter().enumerate()).filter(|(_, range)| !range.is_empty());
        let mut left: BTreeMap<_, _> = wanted.collect();
        self.assign(left.iter().map(|(at, range)| (*at, range.start)))?;
        while !left.is_empty() {
            ensure!(!self.progress.is_stopping(), Stopped);
            let ended = match self.poll(PATIENCE)? {
                Polled::Nothing => continue,
                Polled::End(partition) => partition,
                Polled::Message(message) => {
                    let (partition, offset) = (message.partition() as usize, message.offset());
                    if ranges[partition].contains(&offset) {
                        visit(&message)?;
                    }
                    if offset + 1 < ranges[partition].end {
                        continue;
                    }
                    partition
                }
            };
            if left.remove(&ended).is_some() {
                self.unassign(ended)?;
            }
        }
        Ok(())
    }

    /// Now and then: the end of each partition that the client knows of, negative until it has been
    /// fetched from. A request of our own would hold up the messages.
    pub fn take_ends(&self) -> Option<Vec<(usize, i64)>> {
        #[derive(Deserialize)]
        struct Statistics {
            topics: HashMap<String, Topic>,
        }
        #[derive(Deserialize)]
        struct Topic {
            partitions: HashMap<i32, Partition>,
        }
        #[derive(Deserialize)]
        struct Partition {
            ls_offset: i64,
        }
        let text = self.consumer.context().heard().statistics.take()?;
        let mut statistics: Statistics = serde_json::from_slice(&text).ok()?;
        let partitions = statistics.topics.remove(self.topic)?.partitions.into_iter();
        let ends = partitions.filter_map(|(id, it)| Some((id.try_into().ok()?, it.ls_offset)));
        Some(ends.collect())
    }

    fn list(&self, offsets: impl Iterator<Item = (usize, Offset)>) -> Result<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            list.add_partition_offset(self.topic, partition as i32, offset)?;
        }
        Ok(list)
    }

    fn explained<T>(&self, result: KafkaResult<T>) -> Result<T> {
        result.map_err(|error| self.consumer.context().explain(&error))
    }
}

/// Ends an attempt from deep inside, on Ctrl-C or SIGTERM.
#[derive(Debug, thiserror::Error)]
#[error("stopped before the end")]
pub struct Stopped;
