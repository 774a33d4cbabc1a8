//! Bounds on how much a schema or a batch of messages may stand for.

use anyhow::{Result, ensure};
use arrow_schema::Field;

use crate::limits::{BATCH_VALUES, FIELDS, NESTING};

/// A short schema that names a type many times can stand for a huge one.
#[derive(Default)]
pub struct Budget {
    fields: usize,
    depth: usize,
}

impl Budget {
    pub fn spend(&mut self, make: impl FnOnce(&mut Self) -> Result<Field>) -> Result<Field> {
        (self.fields, self.depth) = (self.fields + 1, self.depth + 1);
        // Debezium has each column twice, and in a union.
        ensure!(
            self.fields <= 5 * FIELDS,
            "it has more than {FIELDS} fields"
        );
        ensure!(self.depth <= NESTING, "it is over {NESTING} levels deep");
        let field = make(self);
        self.depth -= 1;
        field
    }
}

/// The values decoded so far in a batch. One that has too many is halved, as for any refusal.
#[derive(Default)]
pub struct Tally(usize);

impl Tally {
    pub fn add(&mut self, values: usize) -> Result<()> {
        self.0 += values;
        ensure!(
            self.0 <= BATCH_VALUES,
            "it has more than {BATCH_VALUES} values"
        );
        Ok(())
    }
}
