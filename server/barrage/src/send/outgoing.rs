//! An update on its way out, cut into frames as they are asked for.

use std::collections::VecDeque;

use arrow_array::{Array, ArrayRef};
use bytes::Bytes;

use crate::error::{Result, too_large};
use crate::limits::{BATCH_BYTES, BATCH_ROWS};
use crate::wire::Frame;
use crate::wire::body::Body;
use crate::wire::request::Options;
use crate::wire::schema::WireSchema;

/// An array for each column of the table. They may differ in length, and may be in shared memory.
pub(super) type Columns = Vec<ArrayRef>;

#[derive(Default)]
pub(super) struct Outgoing {
    /// Empty once the first frame has gone.
    pub header: Bytes,
    pub batches: VecDeque<Columns>,
}

impl Outgoing {
    pub fn next_frame(&mut self, wire: &WireSchema, options: &Options) -> Result<Option<Frame>> {
        if self.header.is_empty() && self.batches.is_empty() {
            return Ok(None);
        }
        let columns = self
            .batches
            .pop_front()
            .unwrap_or_else(|| wire.empty.clone());
        let longest = columns.iter().map(|it| it.len()).max().unwrap_or(0);
        let mut rows = longest.min(match options.batch_size {
            0 => BATCH_ROWS,
            rows => rows,
        });
        let room = match options.max_message_size {
            0 => BATCH_BYTES,
            bytes => bytes.saturating_sub(self.header.len()).min(BATCH_BYTES),
        };
        let body = loop {
            let front = columns.iter().enumerate();
            let front = front.map(|(at, it)| wire.convert(at, &it.slice(0, rows.min(it.len()))));
            let body = Body::new(&front.collect::<Result<Columns>>()?, options)?;
            if body.frame_bytes() <= room || rows <= 1 {
                break body;
            }
            rows = (rows * room / body.frame_bytes() * 15 / 16).max(1);
        };
        let (bytes, most) = (
            body.frame_bytes() + self.header.len(),
            options.max_message_size,
        );
        if most > 0 && bytes > most {
            return Err(too_large!(
                "the next message needs {bytes} bytes, but max_message_size is {most}"
            ));
        }
        if rows < longest {
            let rest = |it: &ArrayRef| it.slice(rows.min(it.len()), it.len().saturating_sub(rows));
            self.batches.push_front(columns.iter().map(rest).collect());
        }
        Ok(Some(Frame {
            app_metadata: std::mem::take(&mut self.header),
            ..body.into_frame()
        }))
    }
}
