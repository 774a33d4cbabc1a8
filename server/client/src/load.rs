//! `load`: mirroring a server's table.

use ticktable::Store;
use ticktable_barrage::limits::BATCH_ROWS;
use ticktable_barrage::{Receiver, ReceiverOptions, RequestKind};

use crate::connection::Connection;
use crate::error::{Error, Failure};
use crate::follow::{self, Progress};
use crate::remote::{LinkArgs, RemoteTable};

/// The arguments of [`load`].
#[derive(clap::Args)]
pub struct LoadArgs {
    /// The mirror. It is created if need be, and any rows that it has are replaced
    table: String,
    /// dh://HOST:PORT/TABLE
    source: RemoteTable,
    /// Give the mirror this key, and not the order of the source. Repeat it for several columns
    #[arg(long, value_name = "COLUMN")]
    key: Vec<String>,
    #[command(flatten)]
    link: LinkArgs,
}

/// Copies a table of Deephaven or of a ticktable server into the store.
pub fn load(store: &Store, args: LoadArgs) -> Result<(), Error> {
    Ok(follow::run(args.link.follow, |progress| {
        mirror(store, &args, progress)
    })?)
}

fn mirror(store: &Store, args: &LoadArgs, progress: &Progress) -> Result<(), Failure> {
    let mut request = args.source.request(RequestKind::Subscription);
    request.options.min_update_interval = args.link.interval();
    request.options.batch_size = BATCH_ROWS;
    let mut connection = Connection::open(&args.source, &args.link, &request)?;
    let options = ReceiverOptions::mirror(args.key.clone());
    let mut receiver = Receiver::new(store.clone(), &args.table, options);
    while let Some(frame) = connection.runtime.block_on(connection.incoming.next())? {
        if let Some(applied) = receiver.push(frame)? {
            progress.note(&applied);
            if !args.link.follow {
                break;
            }
        }
    }
    Ok(())
}
