//! Sends rows. A batch is asked for only when the socket has taken the last, so a slow client
//! costs one batch and one buffer.

use bytes::{BufMut, BytesMut};
use datafusion::arrow::array::RecordBatch;
use futures::FutureExt;
use futures::stream::{BoxStream, Stream, StreamExt};
use pgwire::messages::copy::MESSAGE_TYPE_BYTE_COPY_DATA;
use pgwire::messages::data::{
    FieldDescription, MESSAGE_TYPE_BYTE_DATA_ROW, NoData, RowDescription,
};

use crate::connection::Connection;
use crate::copy::{BINARY_HEADER, CopyFormat};
use crate::error::{Error, Result, state};
use crate::types::{Column, put_field};

/// Text or binary: no code for all text, one for every value, or one each.
#[derive(Default)]
pub struct Formats(Vec<i16>);

impl Formats {
    pub fn new(codes: Vec<i16>, values: usize) -> Result<Self> {
        let fits = codes.len() <= 1 || codes.len() == values;
        match fits && codes.iter().all(|code| matches!(code, 0 | 1)) {
            true => Ok(Self(codes)),
            false => Err(Error::protocol(format!(
                "the format codes do not fit {values} values"
            ))),
        }
    }

    pub fn is_binary(&self, index: usize) -> bool {
        self.0.get(index).or(self.0.first()) == Some(&1)
    }
}

#[derive(Clone, Copy)]
pub enum Layout<'a> {
    Rows(&'a Formats),
    Copy(&'a CopyFormat),
}

/// The rows of a statement that have yet to be sent.
#[derive(Default)]
pub struct Cursor {
    batch: Option<RecordBatch>,
    next_row: usize,
    rest: Option<BoxStream<'static, Result<RecordBatch>>>,
    /// Whether the next batch may be long in coming.
    is_live: bool,
    /// Whether they are those of a write that has committed, which nothing must pass off as failed.
    pub is_committed: bool,
}

impl Cursor {
    pub fn of(batch: RecordBatch) -> Self {
        Self {
            batch: Some(batch),
            ..Self::default()
        }
    }

    pub fn new(batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static) -> Self {
        Self {
            rest: Some(batches.boxed()),
            ..Self::default()
        }
    }

    pub fn live(batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static) -> Self {
        Self {
            is_live: true,
            ..Self::new(batches)
        }
    }
}

impl Connection<'_> {
    pub fn describe(&mut self, columns: Option<&[Column]>, formats: &Formats) -> Result<()> {
        let Some(columns) = columns else {
            return self.wire.put(NoData::new());
        };
        let field = |(index, it): (usize, &Column)| {
            let (name, format) = (
                it.name.replace('\0', "\\0"),
                formats.is_binary(index).into(),
            );
            FieldDescription::new(name, 0, 0, it.kind.oid(), it.size(), it.modifier, format)
        };
        self.wire.put(RowDescription::new(
            columns.iter().enumerate().map(field).collect(),
        ))
    }

    /// Returns how many it sent, which is under `limit` only at the end.
    pub async fn send_rows(
        &mut self,
        cursor: &mut Cursor,
        columns: &[Column],
        layout: Layout<'_>,
        limit: u64,
    ) -> Result<u64> {
        let mut sent = 0;
        while sent < limit {
            match (&cursor.batch, &mut cursor.rest) {
                (Some(batch), _) if cursor.next_row < batch.num_rows() => {
                    put_row(
                        batch,
                        cursor.next_row,
                        sent == 0,
                        columns,
                        layout,
                        &mut self.wire.outgoing,
                    )
                    .map_err(|error| match cursor.is_committed {
                        true => error.within("the write is committed, but its rows cannot be sent"),
                        false => error,
                    })?;
                    cursor.next_row += 1;
                    sent += 1;
                    if self.wire.is_full() {
                        self.wire.flush().await?;
                        if !cursor.is_committed {
                            self.interrupt.check()?;
                        }
                    }
                }
                (_, Some(rest)) => {
                    cursor.batch = None;
                    let mut next = None;
                    if cursor.is_live {
                        next = rest.next().now_or_never();
                        if next.is_none() {
                            self.wire.flush().await?;
                        }
                    }
                    let next = match next {
                        Some(next) => next,
                        None => self.interrupt.attend(&mut self.wire, rest.next()).await?,
                    };
                    match next.transpose()? {
                        Some(batch) => (cursor.batch, cursor.next_row) = (Some(batch), 0),
                        None => cursor.rest = None,
                    }
                }
                (_, None) => break,
            }
        }
        Ok(sent)
    }
}

/// Writes the message in place, to save the copy that pgwire's would be. A failure writes nothing.
fn put_row(
    batch: &RecordBatch,
    row: usize,
    is_first: bool,
    columns: &[Column],
    layout: Layout,
    out: &mut BytesMut,
) -> Result<()> {
    let start = out.len();
    out.put_u8(match layout {
        Layout::Rows(_) => MESSAGE_TYPE_BYTE_DATA_ROW,
        Layout::Copy(_) => MESSAGE_TYPE_BYTE_COPY_DATA,
    });
    out.put_i32(0);
    let write = |index: usize, is_binary, out: &mut BytesMut| {
        columns[index].write(batch.column(index), row, is_binary, out)
    };
    let counted = |is_binary: &dyn Fn(usize) -> bool, out: &mut BytesMut| {
        out.put_i16(columns.len() as i16);
        (0..columns.len()).try_for_each(|at| put_field(out, |out| write(at, is_binary(at), out)))
    };
    let written = match layout {
        Layout::Rows(formats) => counted(&|at| formats.is_binary(at), out),
        Layout::Copy(CopyFormat::Binary) => {
            if is_first {
                out.put_slice(BINARY_HEADER);
            }
            counted(&|_| true, out)
        }
        Layout::Copy(CopyFormat::Lines(lines)) => {
            lines.put(columns.len(), out, |at, out| write(at, false, out))
        }
    };
    let too_large = |_| Error::new(state::LIMIT_EXCEEDED, "a row is larger than 2 GiB");
    let len = written.and_then(|()| i32::try_from(out.len() - start - 1).map_err(too_large));
    let len = len.inspect_err(|_| out.truncate(start))?;
    out[start + 1..start + 5].copy_from_slice(&len.to_be_bytes());
    Ok(())
}
