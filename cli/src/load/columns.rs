//! Adding and widening a table's columns to suit a source.

use anyhow::{Result, ensure};
use arrow_schema::{Field, FieldRef, Fields, Schema, SchemaRef};
use ticktable::{Table, Transaction};
use ticktable_formats::{json_field, widen};

use super::{Load, source::Source};

#[derive(Default)]
pub struct ColumnChanges {
    added: Vec<FieldRef>,
    widened: Vec<FieldRef>,
}

impl ColumnChanges {
    /// `known` is what the load last knew the columns to be. Going by that, and not by the table
    /// as it is now, it never undoes another writer's change.
    pub fn between(known: &Fields, wanted: &Schema, load: &Load, source: &Source) -> Result<Self> {
        let mut changes = Self::default();
        for field in wanted.fields() {
            match known.find(field.name()) {
                None => changes.added.push(field.clone()),
                Some((_, old)) if is_same(old, field) => {}
                // The table converts these values to its own type, or refuses them.
                Some(_) if source.is_typed() || load.reading.declares(wanted, field.name()) => {}
                Some(_) => changes.widened.push(field.clone()),
            }
        }
        if let Some(field) = changes.added.first() {
            ensure!(
                source.is_json() || load.reading.widen,
                "{}: table {:?} has no column {:?}; add it with --widen, or leave it out with --drop",
                source.name,
                load.table,
                field.name()
            );
        }
        Ok(changes)
    }

    /// Stages the changes alone, which is right only if the table has no rows by then.
    pub fn stage_without_rows(&self, transaction: &mut Transaction) -> Result<()> {
        for field in &self.added {
            if transaction.schema().index_of(field.name()).is_err() {
                transaction.add_field(Field::clone(field))?;
            }
        }
        for field in &self.widened {
            transaction.cast_field(Field::clone(field))?;
        }
        Ok(())
    }

    /// Stages the changes, and carries the table's rows over.
    pub fn stage(&self, transaction: &mut Transaction, table: &Table) -> Result<()> {
        if !self.widened.iter().any(has_json_text) {
            return self.stage_without_rows(transaction);
        }
        // The table's own casts know nothing of JSON text, so the rows are written anew.
        let before = table.snapshot()?;
        transaction.if_version(before.version());
        transaction.clear();
        self.stage_without_rows(transaction)?;
        let schema: SchemaRef = transaction.schema().clone();
        for rows in before.batches()? {
            transaction.append(&widen(&rows, &schema)?)?;
        }
        Ok(())
    }
}

fn is_same(old: &Field, new: &Field) -> bool {
    old.data_type() == new.data_type() && (is_json_text(old) || !is_json_text(new))
}

fn is_json_text(field: &Field) -> bool {
    field.extension_type_name() == json_field("").extension_type_name()
}

fn has_json_text(field: &FieldRef) -> bool {
    let leaves = Fields::from([field.clone()]).filter_leaves(|_, leaf| is_json_text(leaf));
    !leaves.is_empty()
}
