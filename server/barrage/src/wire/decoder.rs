//! From frames to whole updates.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_buffer::Buffer;
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::batches::{Batches, read_message};
use super::header::Header;
use super::request::Options;
use super::{Frame, nulls};
use crate::error::{Result, invalid, too_large};

pub(crate) enum Event {
    Schema(SchemaRef),
    Update(Box<Update>),
}

/// A header, with the values that it announces.
pub(crate) struct Update {
    pub header: Header,
    /// The included rows, in the subscribed columns.
    pub added: Vec<RecordBatch>,
    /// For each column, the values of its modified rows, in pieces.
    pub modified: Vec<Vec<ArrayRef>>,
}

/// There is no end marker: an update is complete when its rows have been counted.
struct Partial {
    update: Box<Update>,
    adds_left: u64,
    modifies_left: Vec<u64>,
}

pub(crate) struct Decoder {
    options: Options,
    most_rows: u64,
    /// In the updates that have not been committed. The pieces of a snapshot add up.
    held_rows: u64,
    batches: Option<Batches>,
    /// The schema without any lists around its columns.
    schema: SchemaRef,
    subscribed: Vec<usize>,
    partial: Option<Partial>,
}

impl Decoder {
    pub fn new(options: Options, most_rows: u64) -> Self {
        Self {
            options,
            most_rows,
            held_rows: 0,
            batches: None,
            schema: Schema::empty().into(),
            subscribed: Vec::new(),
            partial: None,
        }
    }

    pub fn is_within_update(&self) -> bool {
        self.partial.is_some()
    }

    pub fn mark_committed(&mut self) {
        self.held_rows = 0;
    }

    pub fn push(&mut self, frame: Frame) -> Result<Option<Event>> {
        let message = (!frame.data_header.is_empty())
            .then(|| read_message(&frame.data_header))
            .transpose()?;
        if let Some(message) = message
            && let Some(schema) = message.header_as_schema()
        {
            self.require_complete()?;
            self.set_schema(Batches::new(schema, message.version())?)?;
            return Ok(Some(Event::Schema(self.schema.clone())));
        }
        if message.is_none() && frame.app_metadata.is_empty() {
            return Ok(None);
        }
        let (body, batches) = (Buffer::from(frame.data_body), self.batches.as_mut());
        let batches = batches.ok_or_else(|| invalid!("the stream must start with a schema"))?;
        if let Some(dictionary) = message.and_then(|it| it.header_as_dictionary_batch()) {
            batches.learn(dictionary, &body)?;
        }
        let batch = message.and_then(|it| it.header_as_record_batch());
        let columns = batch.map(|batch| batches.read(batch, &body)).transpose()?;
        if !frame.app_metadata.is_empty() {
            self.require_complete()?;
            self.begin(Header::decode(&frame.app_metadata)?)?;
        }
        if let Some(columns) = columns {
            let columns = columns.into_iter().map(|column| self.unwrap(column));
            self.take(columns.collect::<Result<_>>()?)?;
        }
        let is_complete =
            |it: &mut Partial| it.adds_left == 0 && it.modifies_left.iter().all(|&left| left == 0);
        Ok(self
            .partial
            .take_if(is_complete)
            .map(|it| Event::Update(it.update)))
    }

    fn require_complete(&self) -> Result<()> {
        match self.partial {
            Some(_) => Err(invalid!("an update has fewer rows than its header names")),
            None => Ok(()),
        }
    }

    fn set_schema(&mut self, batches: Batches) -> Result<()> {
        let unwrap = |field: &Field| match field.data_type() {
            _ if !self.options.columns_as_list => Ok(field.clone()),
            DataType::List(item) => {
                let (data_type, is_nullable) = (item.data_type().clone(), item.is_nullable());
                Ok(field
                    .clone()
                    .with_data_type(data_type)
                    .with_nullable(is_nullable))
            }
            _ => Err(invalid!(
                "column {:?} is not wrapped in a list",
                field.name()
            )),
        };
        let fields = batches.schema.fields().iter().map(|field| unwrap(field));
        let fields: Vec<Field> = fields.collect::<Result<_>>()?;
        if fields.is_empty() || fields.len() > ticktable::limits::COLUMNS {
            let most = ticktable::limits::COLUMNS;
            return Err(invalid!(
                "a stream needs 1 to {most} columns, not {}",
                fields.len()
            ));
        }
        let metadata = batches.schema.metadata().clone();
        self.subscribed = (0..fields.len()).collect();
        self.schema = Schema::new_with_metadata(fields, metadata).into();
        self.batches = Some(batches);
        Ok(())
    }

    fn unwrap(&self, mut column: ArrayRef) -> Result<ArrayRef> {
        if self.options.columns_as_list {
            if column.len() != 1 {
                return Err(invalid!("a batch of lists must have one row"));
            }
            column = column.as_list::<i32>().value(0);
        }
        if self.options.use_deephaven_nulls {
            column = nulls::restore(column)?;
        }
        Ok(column)
    }

    fn begin(&mut self, mut header: Header) -> Result<()> {
        let width = self.schema.fields().len();
        if header.modified.len() > width {
            return Err(invalid!(
                "an update modifies more columns than the schema's {width}"
            ));
        }
        header.modified.resize(width, Default::default());
        let modifies_left: Vec<u64> = header.modified.iter().map(|rows| rows.len()).collect();
        let adds_left = header.included().len();
        let rows = adds_left + modifies_left.iter().max().unwrap_or(&0);
        self.held_rows = self.held_rows.saturating_add(rows);
        if self.held_rows > self.most_rows {
            let (rows, most) = (self.held_rows, self.most_rows);
            return Err(too_large!(
                "an update claims {rows} rows; the limit is {most}"
            ));
        }
        if let Some(columns) = header.columns.as_ref().filter(|it| !it.is_empty()) {
            self.subscribed = columns.iter().copied().filter(|&it| it < width).collect();
        }
        let update = Box::new(Update {
            header,
            added: Vec::new(),
            modified: vec![Vec::new(); width],
        });
        self.partial = Some(Partial {
            update,
            adds_left,
            modifies_left,
        });
        Ok(())
    }

    /// Add batches come first, and then modify batches.
    fn take(&mut self, columns: Vec<ArrayRef>) -> Result<()> {
        let rows = columns.iter().map(|it| it.len()).max().unwrap_or(0);
        if rows == 0 {
            return Ok(());
        }
        let excess = || invalid!("a batch has rows that no update's header names");
        let partial = self.partial.as_mut().ok_or_else(excess)?;
        if partial.adds_left > 0 {
            partial.adds_left = partial
                .adds_left
                .checked_sub(rows as u64)
                .ok_or_else(excess)?;
            let schema = match self.subscribed.len() == columns.len() {
                true => self.schema.clone(),
                false => self.schema.project(&self.subscribed)?.into(),
            };
            let columns = self
                .subscribed
                .iter()
                .map(|&it| columns[it].clone())
                .collect();
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            let batch = RecordBatch::try_new_with_options(schema, columns, &options)?;
            partial.update.added.push(batch);
            return Ok(());
        }
        for (index, column) in columns.into_iter().enumerate() {
            let left = &mut partial.modifies_left[index];
            *left = left.checked_sub(column.len() as u64).ok_or_else(excess)?;
            partial.update.modified[index].push(column);
        }
        Ok(())
    }
}
