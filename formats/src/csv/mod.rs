//! Delimited text.
//!
//! The types of the columns are those of the whole file. Most files are read once, because their
//! first chunk tells the types. When a later chunk disagrees, all are surveyed and read again.

mod dialect;
mod header;
mod plan;
mod reading;
mod records;
mod survey;

use std::iter;

use header::Layout;
use plan::Plan;
use records::Records;
use survey::Survey;

use crate::ReadOptions;
use crate::error::Result;
use crate::event::{Event, Sink};
use crate::input::{Chunk, Chunks, Input};
use crate::parallel::map_in_order;

pub fn read(input: &Input, mut chunks: Chunks, options: &ReadOptions, sink: &Sink) -> Result<()> {
    let layout = Layout::find(&mut chunks, options)?;
    let survey = Survey::new(&layout, options)?;
    sink.notes(layout.note.clone())?;
    let file = File {
        input,
        layout,
        options,
        sink,
    };
    match options.follow {
        true => file.follow(chunks, survey),
        false => file.load(chunks, survey),
    }
}

struct File<'a> {
    input: &'a Input,
    layout: Layout,
    options: &'a ReadOptions,
    sink: &'a Sink,
}

impl File<'_> {
    fn cut(&self, mut chunks: Chunks) -> Result<impl Iterator<Item = Result<Chunk>> + Send> {
        let dialect = self.layout.dialect;
        chunks.count_lines_by(dialect.newline);
        chunks.skip_to_line(self.layout.first_line)?;
        chunks.resume(self.options.resume)?;
        Ok(chunks.cut(move |bytes| dialect.end_of_records(bytes)))
    }

    fn records<'a>(&self, chunk: &'a Chunk) -> Result<Records<'a>> {
        self.layout.data(chunk, self.options)
    }

    fn load(&self, chunks: Chunks, mut survey: Survey) -> Result<()> {
        let mut chunks = self.cut(chunks)?;
        // A file with no data still has its header here.
        let first = chunks.next().transpose()?;
        if let Some(first) = &first {
            survey.narrow(&self.records(first)?);
        }
        if let Ok(plan) = survey.plan() {
            let misfit = self.send_all(&plan, first.map(Ok).into_iter().chain(chunks))?;
            let Some((chunk, error)) = misfit else {
                return self.sink.notes(plan.notes);
            };
            survey.narrow(&self.records(&chunk)?);
            if survey.plan().is_ok_and(|new| new.columns == plan.columns) {
                return Err(error);
            }
            self.sink.send(Event::Restart)?;
        }
        self.survey_all(&mut survey)?;
        let plan = survey.plan()?;
        match self.send_all(&plan, self.cut(self.input.chunks_again()?)?)? {
            None => self.sink.notes(plan.notes),
            Some((_, error)) => Err(error),
        }
    }

    /// Sends the chunks as far as the first that does not fit the plan, which it returns.
    fn send_all(
        &self,
        plan: &Plan,
        chunks: impl Iterator<Item = Result<Chunk>> + Send,
    ) -> Result<Option<(Chunk, crate::Error)>> {
        let build = |chunk: Chunk| {
            let batch = plan.build(&self.records(&chunk)?);
            Ok(batch.map_err(|error| (chunk, error)))
        };
        map_in_order(chunks, build, |batches| {
            let mut batches = batches.peekable();
            let no_rows = batches.peek().is_none().then(|| Ok(Ok(plan.empty_batch())));
            for batch in iter::chain(no_rows, batches) {
                match batch? {
                    Ok(batch) => self.sink.batch(batch)?,
                    Err(misfit) => return Ok(Some(misfit)),
                }
            }
            Ok(None)
        })
    }

    fn survey_all(&self, survey: &mut Survey) -> Result<()> {
        let base = survey.clone();
        let narrow = |chunk: Chunk| {
            let mut part = base.clone();
            part.narrow(&self.records(&chunk)?);
            Ok(part)
        };
        map_in_order(self.cut(self.input.chunks_again()?)?, narrow, |parts| {
            for part in parts {
                survey.merge(part?);
            }
            Ok(())
        })
    }

    fn follow(&self, chunks: Chunks, mut survey: Survey) -> Result<()> {
        // What is wrong with the file is reported below, once the rows before it have been sent.
        let _ = self.survey_all(&mut survey);
        let mut noted = Vec::new();
        for chunk in self.cut(chunks)? {
            let parse = |chunk: &Chunk| {
                let records = self.records(chunk)?;
                let mut narrowed = survey.clone();
                narrowed.narrow(&records);
                let mut plan = narrowed.plan()?;
                let batch = plan.build(&records)?;
                narrowed.commit_to(&plan);
                survey = narrowed;
                plan.notes.retain(|note| !noted.contains(note));
                noted.extend_from_slice(&plan.notes);
                self.sink.notes(plan.notes).map(|()| batch)
            };
            let end_of_records = |bytes: &[u8]| self.layout.dialect.end_of_records(bytes);
            chunk?.send_good_rows(end_of_records, parse, self.sink)?;
        }
        Ok(())
    }
}
