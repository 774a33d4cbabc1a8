//! An append table: each row is one message, with its position. That counts the rows that have
//! expired too, so it stays the same for as long as the row is there. Nothing is taken back.

use anyhow::{Result, anyhow};
use rdkafka::Message;
use ticktable::{Rows, Snapshot, SnapshotOptions, Table, Update, Version};
use ticktable_connect::{Failure, Progress};
use ticktable_formats::json_members;

use super::Mirror;
use super::encode::each_row;
use super::outbox::{Identity, Outbox, Outgoing};
use super::topic::Topic;
use crate::headers::{Layout, POSITION, SNAPSHOT};

pub struct Log<'a> {
    table: &'a Table,
    may_skip: bool,
    progress: &'a Progress,
    /// The topic's last message.
    last: Option<Last>,
    /// Without that, whether rows may have been sent all the same.
    may_have_sent: bool,
    /// The position of the next row.
    next: u64,
}

struct Last {
    offset: i64,
    position: u64,
    version: Option<Version>,
    complete: Option<Version>,
    columns: Vec<(String, String)>,
    value: Vec<u8>,
}

impl<'a> Log<'a> {
    pub fn new(table: &'a Table, may_skip: bool, progress: &'a Progress) -> Self {
        Self {
            table,
            may_skip,
            progress,
            last: None,
            may_have_sent: false,
            next: 0,
        }
    }

    /// Where in the snapshot the rows are that may be the topic's last.
    fn places_of(&self, last: &Last, snapshot: &Snapshot, layout: &Layout) -> Result<Vec<u64>> {
        let settings = self.table.settings()?;
        let expires = settings.keep_rows.is_some() || settings.keep_for.is_some();
        let end = last.position + 1;
        let window = match last.version {
            // Nothing tells how many rows an earlier table of this name had lost from its front.
            None if expires => 0..end,
            _ => {
                let place = |position: u64| position.saturating_sub(snapshot.expired_rows());
                place(last.position)..place(end)
            }
        };
        let options = SnapshotOptions::default().rows(window.start as i64..window.end as i64);
        let (mut places, mut place) = (Vec::new(), window.start);
        each_row(snapshot.select(&options)?.rows(), &[], |_, value| {
            places.extend(last.is(value, layout)?.then_some(place));
            place += 1;
            Ok(())
        })?;
        Ok(places)
    }

    fn send(
        &mut self,
        rows: &Rows,
        (version, change): (Version, &'static str),
        outbox: &mut Outbox,
    ) -> Result<()> {
        each_row(rows, &[], |_, value| {
            self.next += 1;
            outbox.push(Outgoing {
                version,
                change,
                identity: Identity::Position(self.next - 1),
                value: Some(value.into()),
            })
        })
    }
}

impl Last {
    /// As far as the columns that have kept their names and types can tell.
    fn is(&self, value: &[u8], layout: &Layout) -> Result<bool> {
        let then = json_members(str::from_utf8(&self.value)?)?;
        let now = json_members(str::from_utf8(value)?)?;
        Ok(self.columns.iter().zip(then).all(|(column, member)| {
            let index = layout.columns.iter().position(|it| it == column);
            index.is_none_or(|index| now[index] == member)
        }))
    }
}

impl Mirror for Log<'_> {
    fn resume(&mut self, topic: &Topic) -> Result<Option<Version>> {
        self.survey(topic)?;
        let whole = self.last.as_ref().filter(|it| it.complete == it.version);
        self.next = whole.map_or(0, |last| last.position + 1);
        Ok(whole.and_then(|last| last.version))
    }

    fn survey(&mut self, topic: &Topic) -> Result<()> {
        self.may_have_sent = topic.has_lost_its_start();
        topic.read_back(|sent| {
            let offset = sent.message.offset();
            if let (Some(position), Some(value)) =
                (sent.headers.number(POSITION), sent.message.payload())
                && self.last.as_ref().is_none_or(|last| last.offset < offset)
            {
                self.last = Some(Last {
                    offset,
                    position,
                    version: sent.version,
                    complete: sent.complete(),
                    columns: sent.layout.columns.clone(),
                    value: value.into(),
                });
            }
            true
        })
    }

    fn send_snapshot(&mut self, snapshot: &Snapshot, outbox: &mut Outbox) -> Result<(), Failure> {
        let layout = Layout::of(self.table, snapshot.rows().schema())?;
        outbox.describe(&layout)?;
        let places = self
            .last
            .as_ref()
            .map(|last| self.places_of(last, snapshot, &layout));
        let first = match places.transpose()?.as_deref() {
            None if !self.may_have_sent => 0,
            Some([place]) => place + 1,
            places => {
                let doubt = match places {
                    None => "the topic's messages have expired, so nothing tells what was sent",
                    Some([]) => {
                        "the topic's last row is not in the table, so others may be gone unsent"
                    }
                    Some(_) => "several rows of the table equal the topic's last",
                };
                if !self.may_skip {
                    let advice = "to send all that the table has, pass --on-lag resync";
                    return Err(Failure::lasting(anyhow!("{doubt}; {advice}")));
                }
                (self.progress).say(&format!("{doubt}; sending all that the table has"));
                0
            }
        };
        let rest = snapshot.select(&SnapshotOptions::default().rows(first as i64..))?;
        self.next = snapshot.expired_rows() + first;
        Ok(self.send(rest.rows(), (snapshot.version(), SNAPSHOT), outbox)?)
    }

    fn send_update(&mut self, update: &Update, outbox: &mut Outbox) -> Result<()> {
        let taken_back = update.expired().filter(|has_expired| !has_expired).count();
        self.next = self.next.saturating_sub(taken_back as u64);
        self.send(update.added(), (update.version(), "add"), outbox)
    }
}
