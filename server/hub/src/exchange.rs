//! One Barrage exchange: a snapshot, a subscription or a publication.
//!
//! Each has a thread, which sleeps on the table or on the client. Only a frame or two lie between
//! it and the transport, so a client that reads slowly makes the sender merge commits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::stream::{BoxStream, StreamExt};
use ticktable::Table;
use ticktable_barrage::{
    Control, Frame, KEEP_UP_EVERY, Next, Receiver, ReceiverOptions, Request, RequestKind, Sender,
};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{self, Permit};

use crate::refusal::{Refusal, Result};
use crate::{Hub, Session, StreamSlot, blocking, table_name};

const QUEUED_FRAMES: usize = 2;
/// After this long without room, a client is not slow but stopped. It then costs no CPU, and gets
/// a new snapshot if the table has run too far ahead when it reads again.
const KEEP_UP_FOR: Duration = Duration::from_secs(5);

type Incoming = BoxStream<'static, Result<Frame>>;
type Outgoing = mpsc::Sender<Result<Frame>>;

impl Hub {
    /// Answers the frames of an admitted client. A refusal is the last reply, and dropping the
    /// replies ends the exchange.
    pub fn exchange(
        self: &Arc<Self>,
        session: Option<Arc<Session>>,
        incoming: Incoming,
    ) -> mpsc::Receiver<Result<Frame>> {
        self.start_exchange(session, None, incoming)
    }

    /// The same, but what is read is `table`, whatever the ticket says.
    pub fn exchange_over(
        self: &Arc<Self>,
        table: Table,
        incoming: Incoming,
    ) -> mpsc::Receiver<Result<Frame>> {
        self.start_exchange(None, Some(table), incoming)
    }

    fn start_exchange(
        self: &Arc<Self>,
        session: Option<Arc<Session>>,
        table: Option<Table>,
        incoming: Incoming,
    ) -> mpsc::Receiver<Result<Frame>> {
        let (outgoing, replies) = mpsc::channel(QUEUED_FRAMES);
        let hub = self.clone();
        tokio::spawn(async move {
            let outcome = tokio::select! {
                () = outgoing.closed() => Ok(()),
                outcome = hub.answer(session, table, incoming, outgoing.clone()) => outcome,
            };
            if let Err(refusal) = outcome {
                outgoing.send(Err(refusal)).await.ok();
            }
        });
        replies
    }

    async fn answer(
        &self,
        session: Option<Arc<Session>>,
        table: Option<Table>,
        mut incoming: Incoming,
        outgoing: Outgoing,
    ) -> Result<()> {
        let slot = self.stream_slot()?;
        let request = next_request(&mut incoming).await?.ok_or_else(|| {
            Refusal::Invalid("the exchange ended without a Barrage request".into())
        })?;
        if request.kind == RequestKind::Publication {
            let name = table_name(&request.ticket)?;
            let receiver = Receiver::new(
                self.writable_store(name)?,
                name,
                ReceiverOptions::publication(&request),
            );
            return blocking(|| receive(receiver, incoming, outgoing, slot)).await;
        }
        let is_subscription = request.kind == RequestKind::Subscription;
        let table = match table {
            Some(table) => table,
            None => self.table(&request.ticket, session.as_deref()).await?,
        };
        let sender = blocking(move || Ok(Sender::new(table, &request)?)).await?;
        let steering = Steering(sender.control());
        tokio::select! {
            sent = blocking(|| send(sender, outgoing, slot)) => sent,
            Err(refusal) = steering.follow(incoming), if is_subscription => Err(refusal),
        }
    }
}

/// Skips messages with no metadata, such as the descriptor that Flight clients start with.
async fn next_request(incoming: &mut Incoming) -> Result<Option<Request>> {
    while let Some(frame) = incoming.next().await {
        if let Some(request) = Request::decode(&frame?.app_metadata)? {
            return Ok(Some(request));
        }
    }
    Ok(None)
}

/// Passes a client's later requests to its sender, and stops that when it is dropped.
struct Steering(Control);

impl Steering {
    async fn follow(&self, mut incoming: Incoming) -> Result<()> {
        while let Some(request) = next_request(&mut incoming).await? {
            self.0.request(request);
        }
        // As with Deephaven, a subscription ends when the client closes its side.
        self.0.close();
        Ok(())
    }
}

impl Drop for Steering {
    fn drop(&mut self) {
        self.0.close();
    }
}

fn send(mut sender: Sender, outgoing: Outgoing, _slot: StreamSlot) -> Result<()> {
    let mut kept_up = Instant::now();
    while let Some(room) = wait_for_room(&mut sender, &outgoing)? {
        // A table can tick faster than frames are made, even if there is always room for them.
        if kept_up.elapsed() >= KEEP_UP_EVERY {
            sender.keep_up()?;
            kept_up = Instant::now();
        }
        match sender.next_frame(None)? {
            Next::Frame(frame) => room.send(Ok(frame)),
            Next::Idle => {}
            Next::End => break,
        }
    }
    Ok(())
}

/// `None` once the client is gone.
fn wait_for_room<'a>(
    sender: &mut Sender,
    outgoing: &'a Outgoing,
) -> Result<Option<Permit<'a, Result<Frame>>>> {
    Handle::current().block_on(async {
        let started = Instant::now();
        while started.elapsed() < KEEP_UP_FOR {
            match tokio::time::timeout(KEEP_UP_EVERY, outgoing.reserve()).await {
                Ok(room) => return Ok(room.ok()),
                Err(_) => sender.keep_up()?,
            }
        }
        Ok(outgoing.reserve().await.ok())
    })
}

fn receive(
    mut receiver: Receiver,
    mut incoming: Incoming,
    outgoing: Outgoing,
    _slot: StreamSlot,
) -> Result<()> {
    let runtime = Handle::current();
    while let Some(frame) = runtime.block_on(incoming.next()) {
        if let Some(applied) = receiver.push(frame?)?
            && outgoing
                .blocking_send(Ok(applied.acknowledgement()))
                .is_err()
        {
            return Ok(());
        }
    }
    Ok(receiver.finish()?)
}
