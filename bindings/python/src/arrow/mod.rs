//! The Arrow PyCapsule interface.

mod export;
mod import;
mod repair;
mod tidy;

use std::ffi::CStr;

use arrow_schema::DataType;
pub use export::{schema_capsule, stream_capsule};
pub use import::{Chunks, import_field, offers_data, offers_schema};

const SCHEMA: &CStr = c"arrow_schema";
const ARRAY: &CStr = c"arrow_array";
const STREAM: &CStr = c"arrow_array_stream";

/// The types of the children of an array, or that of its dictionary.
fn child_types(data_type: &DataType) -> Vec<&DataType> {
    use DataType::*;
    match data_type {
        Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
        Union(fields, _) => fields.iter().map(|(_, field)| field.data_type()).collect(),
        RunEndEncoded(ends, values) => vec![ends.data_type(), values.data_type()],
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            vec![item.data_type()]
        }
        FixedSizeList(item, _) | Map(item, _) => vec![item.data_type()],
        Dictionary(_, values) => vec![values],
        _ => Vec::new(),
    }
}
