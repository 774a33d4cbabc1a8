//! `dump`: publishing a table to a server.

use ticktable::{Store, Table};
use ticktable_barrage::{Applied, Frame, KEEP_UP_EVERY, Next, Request, RequestKind, Sender};
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::connection::{Connection, Incoming};
use crate::error::{Error, Failure};
use crate::follow::{self, Progress};
use crate::remote::{LinkArgs, RemoteTable};

/// The arguments of [`dump`].
#[derive(clap::Args)]
pub struct DumpArgs {
    /// The table to publish
    table: String,
    /// dh://HOST:PORT/TABLE. It is created if need be, and any rows that it has are replaced
    destination: RemoteTable,
    #[command(flatten)]
    link: LinkArgs,
}

/// Copies a table of the store to a ticktable server.
pub fn dump(store: &Store, args: DumpArgs) -> Result<(), Error> {
    let table = store.table(&args.table).map_err(Failure::from)?;
    Ok(follow::run(args.link.follow, |progress| {
        publish(&table, &args, progress)
    })?)
}

fn publish(table: &Table, args: &DumpArgs, progress: &Progress) -> Result<(), Failure> {
    let request = args.destination.request(RequestKind::Publication);
    let Connection {
        outgoing,
        incoming,
        runtime,
    } = Connection::open(&args.destination, &args.link, &request)?;

    let kind = if args.link.follow {
        RequestKind::Subscription
    } else {
        RequestKind::Snapshot
    };
    let mut rows = Request::new(kind, "");
    rows.options.min_update_interval = args.link.interval();
    let mut sender = Sender::new(table.clone(), &rows)?;

    let (control, progress) = (sender.control(), progress.clone());
    let verdict = runtime.spawn(async move {
        let verdict = read_acknowledgements(incoming, progress).await;
        control.close();
        verdict
    });
    let sent = send(&mut sender, &outgoing, &runtime, || verdict.is_finished());
    // Whatever stopped it here, the server still commits the updates that it has been sent.
    drop(outgoing);
    let verdict = runtime.block_on(verdict).unwrap_or(Err(Failure::Ended));
    sent.and(verdict)
}

fn send(
    sender: &mut Sender,
    outgoing: &mpsc::Sender<Frame>,
    runtime: &Runtime,
    has_ended: impl Fn() -> bool,
) -> Result<(), Failure> {
    while !has_ended() {
        match runtime.block_on(async { timeout(KEEP_UP_EVERY, outgoing.reserve()).await }) {
            Ok(Ok(room)) => match sender.next_frame(None)? {
                Next::Frame(frame) => room.send(frame),
                Next::Idle | Next::End => break,
            },
            Ok(Err(_closed)) => break,
            Err(_still_full) => sender.keep_up()?,
        }
    }
    Ok(())
}

async fn read_acknowledgements(mut incoming: Incoming, progress: Progress) -> Result<(), Failure> {
    while let Some(frame) = incoming.next().await? {
        progress.note(&Applied::acknowledged_by(&frame)?);
    }
    Ok(())
}
