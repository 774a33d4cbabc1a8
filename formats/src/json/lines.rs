//! JSON Lines.

use super::JsonDecoder;
use crate::ReadOptions;
use crate::error::Result;
use crate::event::{Places, Sink};
use crate::input::{Chunk, Chunks, Input};
use crate::parallel::map_in_order;

pub fn read_lines(input: &Input, chunks: Chunks, options: &ReadOptions, sink: &Sink) -> Result<()> {
    let mut decoder = JsonDecoder::new(options);
    if options.follow {
        // What is wrong with the file is reported below, once the rows before it have been sent.
        let _ = survey(&mut decoder, input.chunks_again()?, options);
        return cut(chunks, &decoder, options)?.try_for_each(|chunk| {
            let parse = |chunk: &Chunk| {
                let (objects, places) = lines(chunk)?;
                decoder.widen_and_build(&objects, places)
            };
            chunk?.send_good_rows(end_of_lines, parse, sink)
        });
    }
    survey(&mut decoder, chunks, options)?;
    decoder.check_complete()?;
    sink.batch(decoder.build(&[], Places::Lines(Vec::new()))?)?;
    let build = |chunk: Chunk| {
        let (objects, places) = lines(&chunk)?;
        decoder.build(&objects, places)
    };
    let chunks = cut(input.chunks_again()?, &decoder, options)?;
    map_in_order(chunks, build, |batches| {
        for batch in batches {
            sink.batch(batch?)?;
        }
        Ok(())
    })
}

fn survey(decoder: &mut JsonDecoder, chunks: Chunks, options: &ReadOptions) -> Result<()> {
    cut(chunks, decoder, options)?.try_for_each(|chunk| {
        let chunk = chunk?;
        let (objects, places) = lines(&chunk)?;
        decoder.observe(&objects, &places)
    })
}

fn cut(
    mut chunks: Chunks,
    decoder: &JsonDecoder,
    options: &ReadOptions,
) -> Result<impl Iterator<Item = Result<Chunk>> + Send + use<>> {
    chunks.chunk_bytes = decoder.chunk_bytes();
    chunks.resume(options.resume)?;
    Ok(chunks.cut(end_of_lines))
}

fn end_of_lines(bytes: &[u8]) -> usize {
    memchr::memrchr(b'\n', bytes).map_or(0, |newline| newline + 1)
}

fn lines(chunk: &Chunk) -> Result<(Vec<&str>, Places)> {
    let numbered = chunk.text()?.lines().zip(chunk.first_line()..);
    let (lines, numbers) = numbered
        .filter(|(line, _)| !line.trim_ascii().is_empty())
        .unzip();
    Ok((lines, Places::Lines(numbers)))
}
