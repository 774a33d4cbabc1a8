//! The changes that a view's table has yet to get.

use std::collections::HashMap;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::interleave_record_batch;
use datafusion::arrow::error::Result;
use datafusion::arrow::row::{RowConverter, SortField};
use ticktable_dataflow::Changes;

/// Fewer rows than this are not worth netting out while they wait.
const FEW_ROWS: usize = 256;

/// However long it waits, it stays within about twice its net size.
#[derive(Default)]
pub(super) struct Backlog {
    parts: Vec<Changes>,
    rows: usize,
    /// How many rows it had when it was last netted out.
    net_rows: usize,
}

impl Backlog {
    /// What turns `rows` into `wanted`.
    pub fn between(rows: Vec<RecordBatch>, wanted: Changes) -> Result<Self> {
        let mut backlog = Self::default();
        if rows.is_empty() {
            backlog.push(wanted);
        } else {
            let unwanted = rows.into_iter().map(Changes::removed);
            backlog.push(net_of(&unwanted.chain([wanted]).collect::<Vec<_>>())?);
        }
        Ok(backlog)
    }

    /// `changes` has each distinct row once.
    pub fn push(&mut self, changes: Changes) {
        if !changes.diffs.is_empty() {
            self.rows += changes.diffs.len();
            self.parts.push(changes);
        }
    }

    pub fn parts(&self) -> &[Changes] {
        &self.parts
    }

    pub fn clear(&mut self) {
        self.parts.clear();
        (self.rows, self.net_rows) = (0, 0);
    }

    pub fn trim(&mut self) -> Result<()> {
        if self.rows > FEW_ROWS.max(2 * self.net_rows) {
            self.net()?;
        }
        Ok(())
    }

    /// All of it, with each distinct row once. `None` if it comes to nothing.
    pub fn net(&mut self) -> Result<Option<&Changes>> {
        if self.parts.len() > 1 {
            let net = net_of(&self.parts)?;
            self.clear();
            self.push(net);
        }
        self.net_rows = self.rows;
        Ok(self.parts.first())
    }
}

fn net_of(parts: &[Changes]) -> Result<Changes> {
    let batches: Vec<_> = parts.iter().map(|part| &part.rows).collect();
    let fields = batches[0].schema_ref().fields().iter();
    let fields = fields.map(|field| SortField::new(field.data_type().clone()));
    let converter = RowConverter::new(fields.collect())?;
    let encoded = batches
        .iter()
        .map(|it| converter.convert_columns(it.columns()));
    let encoded = encoded.collect::<Result<Vec<_>>>()?;

    let (mut sums, mut found) = (Vec::<((usize, usize), i64)>::new(), HashMap::new());
    for (part, rows) in encoded.iter().enumerate() {
        for (index, (row, diff)) in rows.iter().zip(&parts[part].diffs).enumerate() {
            let at = *found.entry(row).or_insert_with(|| {
                sums.push(((part, index), 0));
                sums.len() - 1
            });
            sums[at].1 += diff;
        }
    }
    let (places, diffs): (Vec<_>, _) = sums.into_iter().filter(|&(_, sum)| sum != 0).unzip();
    let rows = interleave_record_batch(&batches, &places)?;
    Ok(Changes { rows, diffs })
}
