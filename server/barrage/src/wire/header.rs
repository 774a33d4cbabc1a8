//! The header of an update: which rows it removes, shifts, adds and modifies.

use bytes::Bytes;
use flatbuffers::{FlatBufferBuilder, VOffsetT};

use super::flat::{self, Fields, slot};
use super::row_set::RowSet;
use super::shifts::{self, Shift};
use crate::error::{Result, invalid, too_large};
use crate::limits::HEADER_BYTES;

const UPDATE: u8 = 6;

const FIRST_SEQ: VOffsetT = slot(0);
const LAST_SEQ: VOffsetT = slot(1);
const IS_SNAPSHOT: VOffsetT = slot(2);
const EFFECTIVE_VIEWPORT: VOffsetT = slot(3);
const EFFECTIVE_REVERSE_VIEWPORT: VOffsetT = slot(4);
const EFFECTIVE_COLUMN_SET: VOffsetT = slot(5);
const ADDED_ROWS: VOffsetT = slot(6);
const REMOVED_ROWS: VOffsetT = slot(7);
const SHIFT_DATA: VOffsetT = slot(8);
const ADDED_ROWS_INCLUDED: VOffsetT = slot(9);
const MOD_COLUMN_NODES: VOffsetT = slot(10);
const TABLE_SIZE: VOffsetT = slot(11);
/// Within each of the nodes.
const MODIFIED_ROWS: VOffsetT = slot(0);

/// Its parts apply in the order removed (old keys), shifts, added, modified (new keys).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Header {
    pub first_seq: i64,
    pub last_seq: i64,
    pub is_snapshot: bool,
    pub viewport: Option<RowSet>,
    pub reverse_viewport: bool,
    pub columns: Option<Vec<usize>>,
    pub removed: RowSet,
    pub shifts: Vec<Shift>,
    pub added: RowSet,
    /// The rows that the add batches hold, if they are not just the added ones.
    pub included: Option<RowSet>,
    /// For each column.
    pub modified: Vec<RowSet>,
    pub table_size: u64,
}

impl Header {
    pub fn included(&self) -> &RowSet {
        self.included.as_ref().unwrap_or(&self.added)
    }

    pub fn encode(&self) -> Bytes {
        let (mut builder, mut bytes) = (FlatBufferBuilder::with_capacity(512), Vec::new());
        shifts::encode(&self.shifts, &mut bytes);
        let shifts = builder.create_vector(&bytes);
        let columns = self.columns.as_deref().map(flat::encode_columns);
        let columns = columns.map(|bits| builder.create_vector(&bits));
        let mut vector = |set: &RowSet| {
            bytes.clear();
            set.encode(&mut bytes);
            builder.create_vector(&bytes)
        };
        let vectors = [
            (EFFECTIVE_VIEWPORT, self.viewport.as_ref().map(&mut vector)),
            (EFFECTIVE_COLUMN_SET, columns),
            (ADDED_ROWS, Some(vector(&self.added))),
            (REMOVED_ROWS, Some(vector(&self.removed))),
            (SHIFT_DATA, Some(shifts)),
            (ADDED_ROWS_INCLUDED, self.included.as_ref().map(&mut vector)),
        ];
        let modified: Vec<_> = self.modified.iter().map(vector).collect();
        let node = |rows| {
            let node = builder.start_table();
            builder.push_slot_always(MODIFIED_ROWS, rows);
            builder.end_table(node)
        };
        let nodes: Vec<_> = modified.into_iter().map(node).collect();
        let nodes = builder.create_vector(&nodes);

        let header = builder.start_table();
        builder.push_slot(FIRST_SEQ, self.first_seq, 0);
        builder.push_slot(LAST_SEQ, self.last_seq, 0);
        builder.push_slot(TABLE_SIZE, self.table_size, 0);
        builder.push_slot_always(MOD_COLUMN_NODES, nodes);
        for (slot, vector) in vectors {
            if let Some(vector) = vector {
                builder.push_slot_always(slot, vector);
            }
        }
        builder.push_slot(IS_SNAPSHOT, self.is_snapshot, false);
        builder.push_slot(EFFECTIVE_REVERSE_VIEWPORT, self.reverse_viewport, false);
        let header = builder.end_table(header);
        flat::wrap(UPDATE, builder, header)
    }

    pub fn decode(app_metadata: &[u8]) -> Result<Self> {
        let past_limit =
            || too_large!("an update's row sets are past the limit of {HEADER_BYTES} bytes");
        if app_metadata.len() > HEADER_BYTES {
            return Err(past_limit());
        }
        let (message_type, fields) = flat::unwrap(app_metadata)?;
        if message_type != UPDATE {
            return Err(invalid!(
                "a Barrage message of type {message_type} is not an update"
            ));
        }
        // Many fields may point at the same bytes, so the size of the message bounds nothing.
        let mut bytes_left = HEADER_BYTES;
        let mut row_set = |fields: Fields, slot| -> Result<Option<RowSet>> {
            let Some(mut bytes) = fields.bytes(slot)?.filter(|bytes| !bytes.is_empty()) else {
                return Ok(None);
            };
            bytes_left = bytes_left.checked_sub(bytes.len()).ok_or_else(past_limit)?;
            RowSet::decode(&mut bytes).map(Some)
        };
        let shifts = fields.bytes(SHIFT_DATA)?.filter(|bytes| !bytes.is_empty());
        let columns = fields.bytes(EFFECTIVE_COLUMN_SET)?;
        Ok(Self {
            first_seq: fields.number(FIRST_SEQ)?,
            last_seq: fields.number(LAST_SEQ)?,
            is_snapshot: fields.flag(IS_SNAPSHOT)?,
            viewport: row_set(fields, EFFECTIVE_VIEWPORT)?,
            reverse_viewport: fields.flag(EFFECTIVE_REVERSE_VIEWPORT)?,
            columns: columns.map(flat::decode_columns).transpose()?,
            removed: row_set(fields, REMOVED_ROWS)?.unwrap_or_default(),
            shifts: shifts.map_or(Ok(Vec::new()), shifts::decode)?,
            added: row_set(fields, ADDED_ROWS)?.unwrap_or_default(),
            included: row_set(fields, ADDED_ROWS_INCLUDED)?,
            modified: fields
                .tables(MOD_COLUMN_NODES)?
                .map(|node| Ok(row_set(node, MODIFIED_ROWS)?.unwrap_or_default()))
                .collect::<Result<_>>()?,
            table_size: fields.number(TABLE_SIZE)?,
        })
    }
}
