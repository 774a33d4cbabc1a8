//! The cell format, written out again over Arrow's typed arrays.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, downcast_run_array};
use arrow_schema::DataType;

pub type Cell = Option<Vec<u8>>;

pub fn cells(array: &dyn Array) -> Vec<Cell> {
    (0..array.len()).map(|row| cell(array, row)).collect()
}

fn framed(cells: impl IntoIterator<Item = Cell>) -> Vec<u8> {
    let mut out = Vec::new();
    for cell in cells {
        out.extend(
            cell.as_ref()
                .map_or(0, |bytes| bytes.len() as u32 + 1)
                .to_le_bytes(),
        );
        out.extend(cell.unwrap_or_default());
    }
    out
}

fn cell(array: &dyn Array, row: usize) -> Cell {
    use DataType::*;
    if array.is_null(row) {
        return None;
    }
    let items = |items: ArrayRef| framed(cells(&items));
    Some(match array.data_type() {
        Null => return None,
        Boolean => vec![array.as_boolean().value(row).into()],
        Utf8 => array.as_string::<i32>().value(row).into(),
        LargeUtf8 => array.as_string::<i64>().value(row).into(),
        Utf8View => array.as_string_view().value(row).into(),
        Binary => array.as_binary::<i32>().value(row).into(),
        LargeBinary => array.as_binary::<i64>().value(row).into(),
        BinaryView => array.as_binary_view().value(row).into(),
        FixedSizeBinary(_) => array.as_fixed_size_binary().value(row).into(),
        List(_) => items(array.as_list::<i32>().value(row)),
        LargeList(_) => items(array.as_list::<i64>().value(row)),
        ListView(_) => items(array.as_list_view::<i32>().value(row)),
        LargeListView(_) => items(array.as_list_view::<i64>().value(row)),
        FixedSizeList(..) => items(array.as_fixed_size_list().value(row)),
        Map(..) => framed(cells(&array.as_map().value(row))),
        Struct(_) => framed(
            array
                .as_struct()
                .columns()
                .iter()
                .map(|field| cell(field, row)),
        ),
        Union(..) => {
            let union = array.as_union();
            [vec![union.type_id(row) as u8], items(union.value(row))].concat()
        }
        Dictionary(..) => {
            let one = array.slice(row, 1);
            let dictionary = one.as_any_dictionary();
            return cell(dictionary.values(), dictionary.normalized_keys()[0]);
        }
        RunEndEncoded(..) => downcast_run_array!(
            array => return cell(array.values(), array.get_physical_index(row)),
            other => unreachable!("{other} is run-end encoded"),
        ),
        _ => array.slice(row, 1).to_data().buffers()[0].to_vec(),
    })
}
