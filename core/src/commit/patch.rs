//! Changing rows where they lie.

use super::chunks::Run;
use super::draft::Draft;
use crate::catalog::definition::{Column, Definition};
use crate::catalog::packed::same_cell;
use crate::column::Fit;
use crate::error::Result;
use crate::read::reader::Placed;

/// A row to write over another. Both are offsets of packed rows.
#[derive(Clone, Copy)]
pub(super) struct Patch {
    pub position: u64,
    pub old: usize,
    pub new: usize,
}

impl<'a> Draft<'a, '_> {
    /// Writes the cells that differ. `patches` are in order of position.
    pub(super) fn patch(
        &mut self,
        definition: &Definition,
        mut patches: &[Patch],
        bytes: &[u8],
    ) -> Result<()> {
        while let Some(first) = patches.first() {
            let placed = self.open(self.locate(definition, first.position))?;
            let here;
            (here, patches) =
                patches.split_at(patches.partition_point(|it| it.position < placed.end()));
            for column in 0..definition.columns.len() {
                let done = self.patch_plain(definition, &placed, column, here, bytes)?;
                if done < here.len() {
                    self.patch_column(definition, &placed, column, &here[done..], bytes)?;
                }
            }
            self.put(&placed, placed.chunk, placed.rows)?;
        }
        Ok(())
    }

    /// As `patch`, for one row of a chunk that is open.
    #[inline(never)]
    pub(super) fn patch_row(
        &mut self,
        definition: &Definition,
        placed: &Placed<'a>,
        patch: Patch,
        bytes: &[u8],
    ) -> Result<()> {
        let (old, new, at) = (
            &bytes[patch.old..],
            &bytes[patch.new..],
            8 * placed.index(patch.position),
        );
        for (index, column) in definition.columns.iter().enumerate() {
            let Some((slot, values)) = column
                .word_slot
                .zip(placed.chunk.nodes[column.nodes.start].plain_values())
            else {
                self.patch_column(definition, placed, index, &[patch], bytes)?;
                continue;
            };
            match slot.word(new) {
                cell if cell == slot.word(old) => {}
                Some(cell) => self.space.edit_block(values)?.overwrite(at, cell),
                None => self.patch_column(definition, placed, index, &[patch], bytes)?,
            }
        }
        Ok(())
    }

    /// In a column of fixed width that has had no null, makes the patches up to the first null.
    /// Returns how many are done.
    #[inline(never)]
    fn patch_plain(
        &mut self,
        definition: &Definition,
        placed: &Placed<'a>,
        column: usize,
        patches: &[Patch],
        bytes: &[u8],
    ) -> Result<usize> {
        let Column {
            plain_width, nodes, ..
        } = &definition.columns[column];
        let plain = placed.chunk.nodes[nodes.start].plain_values();
        let (Some(_), Some(slot), Some(values)) =
            (plain_width, definition.layout.fixed_slot(column), plain)
        else {
            return Ok(0);
        };
        let first = placed
            .index(placed.start)
            .wrapping_sub(placed.start as usize);
        slot.by_width(
            #[inline(always)]
            |slot| {
                let mut done = 0;
                while let Some(patch) = patches.get(done)
                    && same_cell(slot.get(&bytes[patch.new..]), slot.get(&bytes[patch.old..]))
                {
                    done += 1;
                }
                if done == patches.len() {
                    return Ok(done);
                }
                let block = self.space.edit_block(values)?;
                let at = |patch: &Patch| first.wrapping_add(patch.position as usize) * slot.width;
                for patch in &patches[done + 1..] {
                    block.prefetch(at(patch));
                }
                while let Some(patch) = patches.get(done)
                    && let Some(cell) = slot.get(&bytes[patch.new..])
                {
                    block.overwrite(at(patch), cell);
                    done += 1;
                }
                Ok(done)
            },
        )
    }

    #[inline(never)]
    fn patch_column(
        &mut self,
        definition: &Definition,
        placed: &Placed<'a>,
        column: usize,
        patches: &[Patch],
        bytes: &[u8],
    ) -> Result<()> {
        let row = |offset: usize| definition.layout.row(&bytes[offset..]);
        let differs = |patch: &&Patch| !row(patch.new).same_in(row(patch.old), column);
        if !patches.iter().any(|patch| differs(&patch)) {
            return Ok(());
        }
        let (shape, len) = (&definition.columns[column].shape, placed.rows as usize);
        let (mut sink, scratch) = self.sink_of(definition, placed.chunk, column, len)?;
        for (at, patch) in patches
            .iter()
            .enumerate()
            .filter(|(_, patch)| differs(patch))
        {
            let cell = row(patch.new).cell(column);
            if shape.overwrite(&mut sink, placed.index(patch.position), cell, scratch)? == Fit::Full
            {
                let (mut runs, mut next) = (Vec::new(), 0);
                for patch in patches[at..].iter().filter(differs) {
                    let index = placed.index(patch.position);
                    runs.extend([Run::Old(next..index), Run::New(row(patch.new))]);
                    next = index + 1;
                }
                runs.push(Run::Old(next..len));
                return self.rewrite_column(definition, placed.chunk, column, &runs);
            }
        }
        Ok(())
    }
}
