//! Files as tables, for a local session. They are read as `ticktable load` reads them.

use std::path::Path;
use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::memory_pool::MemoryReservation;
use ticktable_formats::{Event, ReadOptions, Reader};

use crate::error::{Error, Result, error};
use crate::values::bytes_of;

/// All the rows, in at least one batch.
pub(crate) fn read(
    path: &Path,
    options: ReadOptions,
    memory: &MemoryReservation,
) -> Result<Vec<RecordBatch>> {
    let named = |cause: ticktable_formats::Error| -> Error {
        match &cause {
            ticktable_formats::Error::Io(io) if io.kind() == std::io::ErrorKind::NotFound => {
                error!(UndefinedTable, "there is no file {path:?}")
            }
            ticktable_formats::Error::Io(_) => error!(Io, "{path:?}: {cause}"),
            _ => error!(InvalidData, "{path:?}: {cause}"),
        }
    };
    let (mut reader, mut batches) = (Reader::open(path, options).map_err(named)?, Vec::new());
    loop {
        match reader.poll(Duration::from_secs(1)).map_err(named)? {
            Event::Batch(batch) => {
                memory.try_grow(bytes_of(&batch.rows))?;
                batches.push(batch.rows);
            }
            Event::Restart => memory.shrink(batches.drain(..).map(|it| bytes_of(&it)).sum()),
            Event::Note(_) | Event::Idle => {}
            Event::End => return Ok(batches),
        }
    }
}
