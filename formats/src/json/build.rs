//! JSON values to an array of a given type, one level at a time.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray, MapArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields};

use super::is_json_text;
use super::node::{self, Kind};
use crate::error::{Error, argument, invalid, quoted};
use crate::event::Places;
use crate::text::{self, Misfit, Spelling, nulls};

/// An error, and the row to blame if there is one.
pub struct Refusal(pub Option<usize>, pub Error);

impl Refusal {
    pub fn placed(self, places: &Places) -> Error {
        match self {
            Self(Some(row), error) => error.at(places.of(row)),
            Self(None, error) => error,
        }
    }

    pub fn at(row: usize) -> impl Fn(Error) -> Self {
        move |error| Self(Some(row), error)
    }
}

impl From<ArrowError> for Refusal {
    fn from(error: ArrowError) -> Self {
        Self(None, error.into())
    }
}

type Result<T> = std::result::Result<T, Refusal>;

/// Reads cells of text that nobody has checked.
pub fn parse_cells(cells: &[Option<&str>], field: &Field, how: &Spelling) -> Result<ArrayRef> {
    let mut values = Vec::with_capacity(cells.len());
    for (row, cell) in cells.iter().enumerate() {
        let in_column = |error| {
            Refusal(
                Some(row),
                invalid!("column {}: {error}", quoted(field.name())),
            )
        };
        values.push(cell.map(node::valid).transpose().map_err(in_column)?);
    }
    Column::new(field.name(), how).build(&values, field)
}

/// A column, or a field inside one.
pub struct Column<'a> {
    name: &'a str,
    path: String,
    how: &'a Spelling,
}

impl<'a> Column<'a> {
    pub fn new(name: &'a str, how: &'a Spelling) -> Self {
        let path = name.into();
        Self { name, path, how }
    }

    pub fn build(&self, values: &[Option<&str>], field: &Field) -> Result<ArrayRef> {
        let is_present = |value: &&str| node::kind(value) != Kind::Null;
        let values: Vec<_> = values.iter().map(|it| it.filter(is_present)).collect();
        match field.data_type() {
            DataType::Struct(fields) => self.structs(&values, fields),
            DataType::Map(entries, is_sorted) => self.maps(&values, entries, *is_sorted),
            DataType::List(item)
            | DataType::LargeList(item)
            | DataType::ListView(item)
            | DataType::LargeListView(item)
            | DataType::FixedSizeList(item, _) => {
                let lists = self.lists(&values, item)?;
                text::cast(lists, field.data_type()).map_err(|it| self.misfit(it, &[], field))
            }
            _ => self.scalars(&values, field),
        }
    }

    fn scalars(&self, values: &[Option<&str>], field: &Field) -> Result<ArrayRef> {
        let keeps_json = is_json_text(field);
        let mut texts = Vec::with_capacity(values.len());
        for (row, value) in values.iter().enumerate() {
            texts.push(match value {
                None => None,
                Some(value) if keeps_json => Some(node::compact(value)),
                Some(value) => Some(node::text(value).map_err(Refusal::at(row))?),
            });
        }
        let cells: Vec<_> = texts.iter().map(Option::as_deref).collect();
        text::parse(&cells, field.data_type(), self.how)
            .map_err(|it| self.misfit(it, &cells, field))
    }

    fn structs(&self, values: &[Option<&str>], fields: &Fields) -> Result<ArrayRef> {
        let indexes: HashMap<_, _> = fields
            .iter()
            .map(|it| it.name().as_str())
            .zip(0..)
            .collect();
        let mut children = vec![vec![None; values.len()]; fields.len()];
        for (row, object) in self.all_of_kind(values, Kind::Object)? {
            for (key, value) in node::members(object).map_err(Refusal::at(row))? {
                let Some(index): Option<&usize> = indexes.get(&*key) else {
                    let (path, key) = (quoted(&self.path), quoted(&key));
                    let error = invalid!("the type of column {path} has no field {key}");
                    return Err(Refusal(Some(row), error));
                };
                if children[*index][row].replace(value).is_some() {
                    return Err(Refusal(Some(row), repeated_key(&key)));
                }
            }
        }
        let arrays = (fields.iter().zip(&children))
            .map(|(field, values)| self.child(field.name()).build(values, field))
            .collect::<Result<_>>()?;
        let len = values.len();
        let array = StructArray::try_new_with_length(fields.clone(), arrays, nulls(values), len)?;
        Ok(Arc::new(array))
    }

    fn lists(&self, values: &[Option<&str>], item: &FieldRef) -> Result<ArrayRef> {
        let (mut items, mut lengths) = (Vec::new(), vec![0; values.len()]);
        for (row, array) in self.all_of_kind(values, Kind::Array)? {
            let before = items.len();
            items.extend(node::items(array).map_err(Refusal::at(row))?.map(Some));
            lengths[row] = items.len() - before;
        }
        let offsets = OffsetBuffer::from_lengths(lengths);
        let items = self.build(&items, item).map_err(in_parent(&offsets))?;
        let lists = ListArray::try_new(item.clone(), offsets, items, nulls(values))?;
        Ok(Arc::new(lists))
    }

    fn maps(&self, values: &[Option<&str>], entry: &FieldRef, is_sorted: bool) -> Result<ArrayRef> {
        let parts = match entry.data_type() {
            DataType::Struct(parts) if parts.len() == 2 => parts,
            _ => return Err(Refusal(None, invalid!("the type of a map is malformed"))),
        };
        let (mut members, mut lengths) = (Vec::new(), vec![0; values.len()]);
        for (row, object) in self.all_of_kind(values, Kind::Object)? {
            let before = members.len();
            members.extend(node::members(object).map_err(Refusal::at(row))?);
            lengths[row] = members.len() - before;
        }
        let offsets = OffsetBuffer::from_lengths(lengths);
        let (keys, items): (Vec<_>, Vec<_>) = members
            .iter()
            .map(|(key, item)| (Some(&**key), Some(*item)))
            .unzip();
        let keys = text::parse(&keys, parts[0].data_type(), self.how)
            .map_err(|misfit| self.misfit(misfit, &keys, &parts[0]));
        let arrays = [keys, self.build(&items, &parts[1])].into_iter();
        let arrays = arrays.collect::<Result<_>>().map_err(in_parent(&offsets))?;
        let entries = StructArray::try_new(parts.clone(), arrays, None)?;
        let maps = MapArray::try_new(entry.clone(), offsets, entries, nulls(values), is_sorted)?;
        Ok(Arc::new(maps))
    }

    fn child(&self, name: &str) -> Self {
        let path = format!("{}.{name}", self.path);
        Self { path, ..*self }
    }

    /// The values that are not null, with their rows.
    fn all_of_kind<'v>(
        &self,
        values: &[Option<&'v str>],
        kind: Kind,
    ) -> Result<impl Iterator<Item = (usize, &'v str)>> {
        let present = (values.iter().enumerate()).filter_map(|(row, it)| Some((row, (*it)?)));
        let Some((row, value)) = present.clone().find(|(_, it)| node::kind(it) != kind) else {
            return Ok(present);
        };
        let wanted = if kind == Kind::Array {
            "an array"
        } else {
            "an object"
        };
        let (path, value, advice) = (quoted(&self.path), quoted(value), self.advice());
        let error = invalid!("column {path} holds {value}, which is not {wanted}; {advice}");
        Err(Refusal(Some(row), error))
    }

    fn misfit(&self, misfit: Misfit, cells: &[Option<&str>], field: &Field) -> Refusal {
        match misfit {
            Misfit::Type(error) => {
                Refusal(None, invalid!("column {}: {error}", quoted(&self.path)))
            }
            Misfit::Row(row) => {
                let (value, to) = (cells[row].unwrap_or_default(), field.data_type());
                let error = text::explain(&self.path, value, to, self.how, &self.advice());
                Refusal(Some(row), error)
            }
        }
    }

    fn advice(&self) -> String {
        let name = argument(self.name);
        match self.how.typed {
            text::TypeSource::Option => format!("give another --type, or pass --drop {name}"),
            _ => format!("pass --widen to let the table's column widen, or --drop {name}"),
        }
    }
}

pub fn repeated_key(key: &str) -> Error {
    let key = quoted(key);
    invalid!("the key {key} comes twice in one object, so one of its values would be lost")
}

/// Turns a refusal of an item into one of the row that holds it.
fn in_parent(offsets: &OffsetBuffer<i32>) -> impl Fn(Refusal) -> Refusal {
    let row_of = |item| offsets.partition_point(|start| *start as usize <= item) - 1;
    move |Refusal(item, error)| Refusal(item.map(row_of), error)
}
