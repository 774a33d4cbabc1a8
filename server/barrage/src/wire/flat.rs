//! Flatbuffer tables, read and written by slot, and the wrapper around every Barrage message.

use bytes::Bytes;
use flatbuffers::{
    FlatBufferBuilder, Follow, ForwardsUOffset, InvalidFlatbuffer, Table, TableFinishedWIPOffset,
    VOffsetT, Vector, Verifiable, Verifier, VerifierOptions, WIPOffset,
};

use crate::error::{Error, Result, invalid};

/// The place of a table's field, by its index in the declaration.
pub(super) const fn slot(index: VOffsetT) -> VOffsetT {
    4 + 2 * index
}

/// "dphn", as a little-endian number.
const MAGIC: u32 = 0x6E68_7064;
const WRAPPER_MAGIC: VOffsetT = slot(0);
const WRAPPER_TYPE: VOffsetT = slot(1);
const WRAPPER_PAYLOAD: VOffsetT = slot(2);

/// A table of any type. Each field is verified when it is read.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(Table<'a>);

impl<'a> Follow<'a> for Fields<'a> {
    type Inner = Self;

    unsafe fn follow(buffer: &'a [u8], at: usize) -> Self {
        // SAFETY: the caller has verified that there is a table here.
        Self(unsafe { Table::new(buffer, at) })
    }
}

impl Verifiable for Fields<'_> {
    fn run_verifier(verifier: &mut Verifier, at: usize) -> Result<(), InvalidFlatbuffer> {
        verifier.visit_table(at)?.finish();
        Ok(())
    }
}

impl<'a> Fields<'a> {
    fn root(bytes: &'a [u8]) -> Result<Self> {
        flatbuffers::root::<Self>(bytes).map_err(malformed)
    }

    fn get<T: Follow<'a> + Verifiable + 'a>(self, slot: VOffsetT) -> Result<Option<T::Inner>> {
        Verifier::new(&VerifierOptions::default(), self.0.buf())
            .visit_table(self.0.loc())
            .and_then(|table| table.visit_field::<T>("", slot, false).map(drop))
            .map_err(malformed)?;
        // SAFETY: the slot has just been verified to be empty or to hold a `T`.
        Ok(unsafe { self.0.get::<T>(slot, None) })
    }

    /// An integer, which is zero if it is absent.
    pub fn number<T>(self, slot: VOffsetT) -> Result<T>
    where
        T: Follow<'a, Inner = T> + Verifiable + Default + 'a,
    {
        Ok(self.get::<T>(slot)?.unwrap_or_default())
    }

    pub fn flag(self, slot: VOffsetT) -> Result<bool> {
        Ok(self.number::<u8>(slot)? != 0)
    }

    pub fn bytes(self, slot: VOffsetT) -> Result<Option<&'a [u8]>> {
        let vector = self.get::<ForwardsUOffset<Vector<u8>>>(slot)?;
        Ok(vector.map(|vector| vector.bytes()))
    }

    pub fn table(self, slot: VOffsetT) -> Result<Option<Self>> {
        self.get::<ForwardsUOffset<Self>>(slot)
    }

    pub fn tables(self, slot: VOffsetT) -> Result<impl Iterator<Item = Self>> {
        let vector = self.get::<ForwardsUOffset<Vector<ForwardsUOffset<Self>>>>(slot)?;
        Ok(vector.into_iter().flatten())
    }
}

fn malformed(error: InvalidFlatbuffer) -> Error {
    let error = error.to_string();
    let cause = error.lines().next().unwrap_or_default();
    invalid!("the Barrage message is malformed: {cause}")
}

/// The type of a message, and its fields.
pub(super) fn unwrap(app_metadata: &[u8]) -> Result<(u8, Fields<'_>)> {
    let wrapper = Fields::root(app_metadata)?;
    if wrapper.number::<u32>(WRAPPER_MAGIC)? != MAGIC {
        return Err(invalid!("the app_metadata is not a Barrage message"));
    }
    let payload = wrapper.bytes(WRAPPER_PAYLOAD)?.unwrap_or_default();
    Ok((wrapper.number(WRAPPER_TYPE)?, Fields::root(payload)?))
}

pub(super) fn wrap(
    message_type: u8,
    mut payload: FlatBufferBuilder,
    root: WIPOffset<TableFinishedWIPOffset>,
) -> Bytes {
    payload.finish_minimal(root);
    let payload = payload.finished_data();
    let mut builder = FlatBufferBuilder::with_capacity(payload.len() + 64);
    let payload = builder.create_vector(payload);
    let wrapper = builder.start_table();
    builder.push_slot_always(WRAPPER_MAGIC, MAGIC);
    builder.push_slot_always(WRAPPER_PAYLOAD, payload);
    builder.push_slot_always(WRAPPER_TYPE, message_type);
    let wrapper = builder.end_table(wrapper);
    builder.finish_minimal(wrapper);
    into_bytes(builder)
}

pub(super) fn into_bytes(builder: FlatBufferBuilder) -> Bytes {
    let (buffer, start) = builder.collapse();
    Bytes::from(buffer).slice(start..)
}

/// A set of columns, as a little-endian bit set.
pub(super) fn encode_columns(columns: &[usize]) -> Vec<u8> {
    let mut bits = vec![0; columns.iter().max().map_or(0, |last| last / 8 + 1)];
    for column in columns {
        bits[column / 8] |= 1 << (column % 8);
    }
    bits
}

pub(super) fn decode_columns(bits: &[u8]) -> Result<Vec<usize>> {
    let most = ticktable::limits::COLUMNS;
    if bits.len() > most.div_ceil(64) * 8 {
        return Err(invalid!("a set of columns is past the limit of {most}"));
    }
    let is_set = |column: &usize| bits[column / 8] & (1 << (column % 8)) != 0;
    Ok((0..bits.len() * 8).filter(is_set).collect())
}
