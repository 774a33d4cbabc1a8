//! A copy-on-write B-tree of items in sequence, each of which spans some positions.
//!
//! It holds a table's chunks, which span their rows, and serves as a plain list of items that
//! span one. Nodes split when full and go when empty; they are not rebalanced.

use zerocopy::FromBytes;

use super::Offset;
use super::object::{OBJECT_BYTES, Object};
use super::space::Space;
use crate::error::{Result, corrupt};
use crate::fault::raise;
use crate::os::mapping::{Mapping, Word, WordExt};

const FAN_OUT: usize = 32;
const MAX_HEIGHT: u64 = 16;

#[derive(FromBytes)]
#[repr(C)]
struct Entry {
    item: Word,
    /// The positions that this entry and those before it span.
    end: Word,
}

#[derive(FromBytes)]
#[repr(C)]
struct Node {
    object: Object,
    /// Zero if the entries are items, not nodes.
    height: Word,
    len: Word,
    entries: [Entry; FAN_OUT],
}
const _: () = assert!(size_of::<Node>() == 560);

impl Node {
    #[inline(always)]
    fn entries(&self) -> &[Entry] {
        &self.entries[..self.len.get() as usize]
    }

    #[inline(always)]
    fn start(&self, index: usize) -> u64 {
        index
            .checked_sub(1)
            .map_or(0, |before| self.entries[before].end.get())
    }

    #[inline(always)]
    fn span(&self) -> u64 {
        self.start(self.entries().len())
    }

    /// The entry that spans `position`, or the last. Entries are of much the same size, so a
    /// guess is mostly right, where a binary search would mispredict at every step.
    #[inline(always)]
    fn index_of(&self, position: u64) -> usize {
        let entries = self.entries();
        let last = entries.len() - 1;
        if position >= self.start(last) {
            return last;
        }
        let mut index = (position * last as u64 / self.start(last)) as usize;
        while position >= entries[index].end.get() {
            index += 1;
        }
        while position < self.start(index) {
            index -= 1;
        }
        index
    }

    /// Puts `new` in the place of `old` entries from `index` on.
    #[inline]
    fn splice(&self, index: usize, old: usize, new: &[Item]) {
        let (len, mut end) = (self.entries().len(), self.start(index));
        let new_end = end + new.iter().map(|item| item.span).sum::<u64>();
        let growth = new_end.wrapping_sub(self.start(index + old));
        let shift = |from: usize| {
            let to = &self.entries[from + new.len() - old];
            to.item.set(self.entries[from].item.get());
            to.end
                .set(self.entries[from].end.get().wrapping_add(growth));
        };
        if new.len() > old {
            (index + old..len).rev().for_each(shift);
        } else if new.len() < old || growth != 0 {
            (index + old..len).for_each(shift);
        }
        for (entry, item) in self.entries[index..].iter().zip(new) {
            end += item.span;
            entry.item.set(item.value);
            entry.end.set(end);
        }
        self.len.set((len + new.len() - old) as u64);
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Item {
    pub value: u64,
    /// At least one.
    pub span: u64,
}

#[derive(Clone, Copy)]
pub(crate) enum Edit {
    /// Goes before the item that starts at the position, or at the end.
    Insert(Item),
    Remove,
}

/// The offset of the top node. Zero is the empty tree.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Tree(pub Offset);

impl Tree {
    #[inline]
    pub fn span(self, memory: &Mapping) -> u64 {
        if self.0 == 0 {
            0
        } else {
            memory.get::<Node>(self.0).span()
        }
    }

    /// The item that spans `position`, which is within the tree, and where it starts.
    #[inline(always)]
    pub fn find(self, memory: &Mapping, position: u64) -> (Item, u64) {
        let (mut offset, mut start) = (self.0, 0);
        for _ in 0..MAX_HEIGHT {
            let node: &Node = memory.get(offset);
            let index = node.index_of(position - start);
            let (entry, before) = (&node.entries[index], node.start(index));
            (offset, start) = (entry.item.get(), start + before);
            if node.height.get() == 0 {
                let span = entry.end.get() - before;
                if position - start < span {
                    return (
                        Item {
                            value: offset,
                            span,
                        },
                        start,
                    );
                }
                break;
            }
        }
        raise(corrupt!(
            "its file is damaged: position {position} is missing"
        ))
    }

    /// Each item, and where it starts.
    pub fn items(self, memory: &Mapping) -> impl Iterator<Item = (Item, u64)> {
        let (mut position, end) = (0, self.span(memory));
        std::iter::from_fn(move || {
            let found = (position < end).then(|| self.find(memory, position))?;
            position += found.0.span;
            Some(found)
        })
    }

    /// The offsets of the tree's own nodes.
    pub fn nodes(self, memory: &Mapping) -> impl Iterator<Item = Offset> {
        let mut pending: Vec<Offset> = Some(self.0).into_iter().filter(|&at| at != 0).collect();
        std::iter::from_fn(move || {
            let offset = pending.pop()?;
            let node: &Node = memory.get(offset);
            if node.height.get() > 0 {
                pending.extend(node.entries().iter().map(|entry| entry.item.get()));
            }
            Some(offset)
        })
    }

    /// Replaces the item that spans `position`, whose span was `old_span`.
    #[inline]
    pub fn set(
        &mut self,
        space: &mut Space,
        mut position: u64,
        item: Item,
        old_span: u64,
    ) -> Result<()> {
        let growth = item.span.wrapping_sub(old_span);
        let mut node;
        (self.0, node) = own(space, self.0)?;
        for _ in 0..MAX_HEIGHT {
            let index = node.index_of(position);
            position -= node.start(index);
            if growth != 0 {
                for entry in &node.entries()[index..] {
                    entry.end.set(entry.end.get().wrapping_add(growth));
                }
            }
            let slot = &node.entries[index].item;
            if node.height.get() == 0 {
                slot.set(item.value);
                return Ok(());
            }
            let child;
            (child, node) = own(space, slot.get())?;
            slot.set(child);
        }
        Err(corrupt!("its file is damaged: a tree has no bottom"))
    }

    /// Adds one to the span of the last item. Returns the word that holds the item, which the tick
    /// may change, and its span before.
    #[inline(always)]
    pub fn lengthen_last<'a>(&mut self, space: &mut Space<'a>) -> Result<(&'a Word, u64)> {
        let mut node;
        (self.0, node) = own(space, self.0)?;
        for _ in 0..MAX_HEIGHT {
            let index = node.entries().len() - 1;
            let Entry { item, end } = &node.entries[index];
            let span = end.get() - node.start(index);
            end.set(end.get() + 1);
            if node.height.get() == 0 {
                return Ok((item, span));
            }
            let child;
            (child, node) = own(space, item.get())?;
            item.set(child);
        }
        raise(corrupt!("its file is damaged: a tree has no bottom"))
    }

    pub fn edit(&mut self, space: &mut Space, position: u64, edit: Edit) -> Result<()> {
        if self.0 == 0 {
            self.0 = new_node(space, 0)?.0;
        }
        let height = space.memory.get::<Node>(self.0).height.get();
        self.0 = match edit_node(space, self.0, position, edit, MAX_HEIGHT)? {
            (_, 0) => 0,
            ([only, _], 1) => only.value,
            (halves, _) => {
                let (offset, top) = new_node(space, height + 1)?;
                top.splice(0, 0, &halves);
                offset
            }
        };
        while matches!(edit, Edit::Remove) && self.0 != 0 {
            let top: &Node = space.memory.get(self.0);
            let ([only], 1..) = (top.entries(), top.height.get()) else {
                break;
            };
            space.retire_twinned(self.0)?;
            self.0 = only.item.get();
        }
        Ok(())
    }
}

#[inline]
fn new_node<'a>(space: &mut Space<'a>, height: u64) -> Result<(Offset, &'a Node)> {
    let offset = space.allocate_twinned(size_of::<Node>() as u64)?;
    let node: &Node = space.memory.get(offset);
    node.height.set(height);
    node.len.set(0);
    Ok((offset, node))
}

/// The node at `offset`, as one that the tick may change.
#[inline(always)]
fn own<'a>(space: &mut Space<'a>, offset: Offset) -> Result<(Offset, &'a Node)> {
    let original: &Node = space.memory.get(offset);
    if space.owns(&original.object) {
        return Ok((offset, original));
    }
    let copy = space.renew(offset)?;
    let used = 2 * size_of::<Word>() + size_of_val(original.entries());
    space
        .memory
        .copy(offset + OBJECT_BYTES, copy + OBJECT_BYTES, used);
    Ok((copy, space.memory.get(copy)))
}

/// Returns the nodes that take this one's place, and how many they are: none, one or two.
fn edit_node(
    space: &mut Space,
    offset: Offset,
    position: u64,
    edit: Edit,
    levels_left: u64,
) -> Result<([Item; 2], usize)> {
    let (offset, node) = own(space, offset)?;
    if node.height.get() >= levels_left {
        return Err(corrupt!("its file is damaged: a tree has no bottom"));
    }
    let len = node.entries().len();
    let (index, old, (new, count)) = match (node.height.get(), edit) {
        (0, Edit::Insert(item)) if position >= node.span() => (len, 0, ([item; 2], 1)),
        (0, Edit::Insert(item)) => (node.index_of(position), 0, ([item; 2], 1)),

        (0, Edit::Remove) => (node.index_of(position), 1, Default::default()),
        _ => {
            let index = node.index_of(position);
            let (child, within) = (node.entries[index].item.get(), position - node.start(index));
            (
                index,
                1,
                edit_node(space, child, within, edit, levels_left - 1)?,
            )
        }
    };
    let item_for = |value, node: &Node| Item {
        value,
        span: node.span(),
    };
    if len + count - old <= FAN_OUT {
        node.splice(index, old, &new[..count]);
        if node.entries().is_empty() {
            space.retire_twinned(offset)?;
            return Ok(Default::default());
        }
        return Ok(([item_for(offset, node); 2], 1));
    }
    let mut items: Vec<Item> = (node.entries().iter().enumerate())
        .map(|(at, entry)| Item {
            value: entry.item.get(),
            span: entry.end.get() - node.start(at),
        })
        .collect();
    items.splice(index..index + old, new[..count].iter().copied());
    // A tree that grows at its end leaves full nodes behind.
    let (left, right) = items.split_at(if index + old == len {
        FAN_OUT
    } else {
        FAN_OUT / 2
    });
    let (sibling_offset, sibling) = new_node(space, node.height.get())?;
    node.splice(0, len, left);
    sibling.splice(0, 0, right);
    Ok((
        [item_for(offset, node), item_for(sibling_offset, sibling)],
        2,
    ))
}
