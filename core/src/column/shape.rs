//! A data type, analysed once.

use arrow_schema::{DataType, TimeUnit, UnionFields, UnionMode};

use super::int::Int;
use super::view::VIEW_BYTES;
use crate::error::invalid;
use crate::{Result, limits};

/// How one node keeps its rows.
#[derive(Clone, Debug)]
pub(super) enum Layout {
    Null,
    Bool,
    Fixed(usize),
    Bytes(Int),
    View,
    /// Lists and maps.
    List(Int),
    ListView(Int),
    FixedList(usize),
    Struct,
    Union(Variants),
    Dictionary(Int),
    Runs(Int),
}

/// The children of a union.
#[derive(Clone, Debug)]
pub(super) struct Variants {
    /// The type id of each child.
    pub ids: Vec<u8>,
    pub dense: bool,
}

/// The tree of nodes that holds a type, with every operation on a column of that type.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub(super) layout: Layout,
    /// This node's number in its column.
    pub(super) node: usize,
    pub(super) children: Vec<Shape>,
    pub(super) data_type: DataType,
    nodes: usize,
}

impl Shape {
    /// Refuses a type that is malformed or nested too deeply.
    pub(crate) fn of(data_type: &DataType) -> Result<Self> {
        Self::analyse(data_type, 0, 0)
    }

    fn analyse(data_type: &DataType, node: usize, depth: usize) -> Result<Self> {
        if depth > limits::NESTING {
            return Err(invalid!(
                "the type is nested more than {} levels deep",
                limits::NESTING
            ));
        }
        let mut nodes = 1;
        let mut children = Vec::new();
        for child_type in child_types(data_type) {
            let child = Self::analyse(child_type, node + nodes, depth + 1)?;
            nodes += child.nodes;
            children.push(child);
        }
        let layout = layout(data_type)
            .map_err(|reason| invalid!("{data_type} is not a valid Arrow type: {reason}"))?;
        Ok(Self {
            layout,
            node,
            children,
            data_type: data_type.clone(),
            nodes,
        })
    }

    /// What each row takes of the values lane, if that is where most of its value lies.
    #[inline]
    pub(crate) fn stride(&self) -> Option<usize> {
        match self.layout {
            Layout::Fixed(width) => Some(width),
            Layout::View => Some(VIEW_BYTES),
            _ => None,
        }
    }

    /// The width of its values, if all have the same.
    #[inline]
    pub(crate) fn plain_width(&self) -> Option<usize> {
        match self.layout {
            Layout::Fixed(width) => Some(width),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn nodes(&self) -> usize {
        self.nodes
    }

    /// The width of every cell that is not null, if they all have the same.
    pub(crate) fn cell_width(&self) -> Option<usize> {
        match self.layout {
            Layout::Null => Some(0),
            Layout::Bool => Some(1),
            Layout::Fixed(width) => Some(width),
            Layout::Dictionary(_) | Layout::Runs(_) => self.values().cell_width(),
            _ => None,
        }
    }

    /// Whether [`Shape::overwrite`] takes any value, but for a rare rewrite.
    pub(crate) fn overwrites_in_place(&self) -> bool {
        use Layout::{Bool, Dictionary, Fixed, Null, View};
        matches!(self.layout, Null | Bool | Fixed(_) | View | Dictionary(_))
    }

    /// Whether one array can have `count` nulls, which run ends and fixed-size lists limit.
    pub(crate) fn holds_nulls(&self, count: usize) -> bool {
        let children_hold = |count| self.children.iter().all(|child| child.holds_nulls(count));
        match self.layout {
            Layout::Runs(int) => count <= int.max && children_hold(1),
            Layout::FixedList(size) => {
                let items = count.saturating_mul(size);
                items <= Int::I32.max && children_hold(items)
            }
            Layout::Struct | Layout::Union(_) => children_hold(count),
            _ => true,
        }
    }

    /// The items of a list, or the values of a dictionary or of runs.
    #[inline]
    pub(super) fn values(&self) -> &Shape {
        &self.children[self.children.len() - 1]
    }
}

fn child_types(data_type: &DataType) -> Vec<&DataType> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            vec![item.data_type()]
        }
        FixedSizeList(item, _) | Map(item, _) => vec![item.data_type()],
        Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
        Union(fields, _) => fields.iter().map(|(_, field)| field.data_type()).collect(),
        Dictionary(_, values) => vec![values],
        RunEndEncoded(ends, values) => vec![ends.data_type(), values.data_type()],
        _ => Vec::new(),
    }
}

fn layout(data_type: &DataType) -> Result<Layout, &'static str> {
    use DataType::*;
    use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
    let size = |size: i32| usize::try_from(size).map_err(|_| "its size is negative");
    Ok(match data_type {
        Null => Layout::Null,
        Boolean => Layout::Bool,
        FixedSizeBinary(width) => Layout::Fixed(size(*width)?),
        Utf8 | Binary => Layout::Bytes(Int::I32),
        LargeUtf8 | LargeBinary => Layout::Bytes(Int::I64),
        Utf8View | BinaryView => Layout::View,
        List(_) => Layout::List(Int::I32),
        LargeList(_) => Layout::List(Int::I64),
        ListView(_) => Layout::ListView(Int::I32),
        LargeListView(_) => Layout::ListView(Int::I64),
        FixedSizeList(_, items) => Layout::FixedList(size(*items)?),
        Struct(_) => Layout::Struct,
        Map(entry, _) => match entry.data_type() {
            Struct(fields) if fields.len() == 2 => Layout::List(Int::I32),
            _ => return Err("its entries must be structs of a key and a value"),
        },
        Union(fields, mode) => Layout::Union(variants(fields, *mode)?),
        Dictionary(index, _) => {
            Layout::Dictionary(Int::of(index).ok_or("its indices must be integers")?)
        }
        RunEndEncoded(ends, _) => Layout::Runs(
            Int::of(ends.data_type())
                .filter(|_| ends.data_type().is_run_ends_type())
                .ok_or("its run ends must be int16, int32 or int64")?,
        ),
        Time32(Microsecond | Nanosecond) | Time64(Second | Millisecond) => {
            return Err("its unit does not suit its width");
        }
        Decimal32(0 | 10.., _)
        | Decimal64(0 | 19.., _)
        | Decimal128(0 | 39.., _)
        | Decimal256(0 | 77.., _) => return Err("its precision is out of range"),
        _ => Layout::Fixed(data_type.primitive_width().ok_or("its layout is unknown")?),
    })
}

fn variants(fields: &UnionFields, mode: UnionMode) -> Result<Variants, &'static str> {
    let mut ids = Vec::new();
    for (id, _) in fields.iter() {
        match u8::try_from(id) {
            Ok(id) if !ids.contains(&id) => ids.push(id),
            _ => return Err("its type ids must be distinct and not negative"),
        }
    }
    if ids.is_empty() {
        return Err("it needs at least one child");
    }
    Ok(Variants {
        ids,
        dense: mode == UnionMode::Dense,
    })
}
