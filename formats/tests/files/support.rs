use std::io::Cursor;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde_json::Value;
use ticktable_formats::{Event, Format, ReadOptions, Reader, Result, WriteOptions, Writer};

pub const PATIENCE: Duration = Duration::from_secs(120);

/// `ReadOptions` with these fields set.
macro_rules! options {
    ($($field:ident: $value:expr),* $(,)?) => {
        ticktable_formats::ReadOptions { $($field: $value.into(),)* ..Default::default() }
    };
}
pub(crate) use options;

#[derive(Debug, Default)]
pub struct Loaded {
    pub batches: Vec<RecordBatch>,
    pub notes: Vec<String>,
    pub restarts: usize,
}

impl Loaded {
    pub fn rows(&self) -> Value {
        Value::Array(self.batches.iter().flat_map(rows).collect())
    }

    pub fn schema(&self) -> SchemaRef {
        self.batches[0].schema()
    }

    pub fn types(&self) -> Vec<DataType> {
        let schema = self.schema();
        schema
            .fields()
            .iter()
            .map(|it| it.data_type().clone())
            .collect()
    }

    pub fn names(&self) -> Vec<String> {
        self.schema()
            .fields()
            .iter()
            .map(|it| it.name().clone())
            .collect()
    }
}

/// By Arrow's own writer, so a null is an absent key.
pub fn rows(batch: &RecordBatch) -> Vec<Value> {
    let mut writer = arrow_json::ArrayWriter::new(Vec::new());
    writer.write(batch).unwrap();
    writer.finish().unwrap();
    serde_json::from_slice(&writer.into_inner()).unwrap()
}

pub fn try_load(file: impl AsRef<[u8]>, options: ReadOptions) -> Result<Loaded> {
    drain(Reader::from_pipe(
        Cursor::new(file.as_ref().to_vec()),
        options,
    )?)
}

pub fn drain(mut reader: Reader) -> Result<Loaded> {
    let mut loaded = Loaded::default();
    loop {
        match reader.poll(PATIENCE)? {
            Event::Batch(batch) => loaded.batches.push(batch.rows),
            Event::Restart => (loaded.batches, loaded.restarts) = (vec![], loaded.restarts + 1),
            Event::Note(note) => loaded.notes.push(note),
            Event::Idle => panic!("the reader hangs"),
            Event::End => break,
        }
    }
    assert!(
        loaded
            .batches
            .iter()
            .all(|it| it.schema() == loaded.schema())
    );
    Ok(loaded)
}

#[track_caller]
pub fn load(file: impl AsRef<[u8]>) -> Loaded {
    load_with(file, ReadOptions::default())
}

#[track_caller]
pub fn load_with(file: impl AsRef<[u8]>, options: ReadOptions) -> Loaded {
    let start = String::from_utf8_lossy(file.as_ref())
        .chars()
        .take(200)
        .collect::<String>();
    match try_load(file, options) {
        Ok(loaded) => loaded,
        Err(error) => panic!("{start:?} is refused: {error}"),
    }
}

#[track_caller]
pub fn assert_refused(file: impl AsRef<[u8]>, options: ReadOptions, parts: &[&str]) {
    assert_mentions(&try_load(file, options).unwrap_err().to_string(), parts);
}

#[track_caller]
pub fn assert_mentions(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{message:?} lacks {part:?}");
    }
}

pub fn field(name: &str, data_type: DataType) -> Field {
    Field::new(name, data_type, true)
}

pub fn table<const N: usize>(columns: [(&str, DataType); N]) -> SchemaRef {
    let fields = columns.map(|(name, data_type)| field(name, data_type));
    Arc::new(Schema::new(fields.to_vec()))
}

pub fn strings<const N: usize>(texts: [&str; N]) -> Vec<String> {
    texts.map(String::from).to_vec()
}

pub fn written(batches: &[RecordBatch], format: Format, options: &WriteOptions) -> Vec<u8> {
    let mut out = Vec::new();
    let mut writer = Writer::new(&mut out, format, batches[0].schema(), options).unwrap();
    for batch in batches {
        writer.write(batch).unwrap();
    }
    writer.finish().unwrap();
    out
}
