//! UNNEST of lists, which makes rows, and of structs, which makes columns.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::Unnest;

use super::lower::{Lowered, Lowering, Wanted};
use super::relation::{column, schema_of};
use crate::error::{Result, unsupported};
use crate::operator::Step;

impl<'a> Lowering<'a> {
    pub fn unnest(&self, unnest: &Unnest, wanted: &Wanted) -> Result<Lowered<'a>> {
        let (lists, sources) = (&unnest.list_type_columns, &unnest.dependency_indices);
        let is_list = |source: usize| lists.iter().any(|(list, _)| *list == source);
        let mut kept: Wanted = wanted.iter().map(|&at| sources[at]).collect();
        kept.retain(|&source| !is_list(source));
        let read = kept
            .iter()
            .copied()
            .chain(lists.iter().map(|(list, _)| *list))
            .collect();
        let input = self.lower(&unnest.input, &read)?;
        let field_of = |source: usize| input.columns[source].clone().expect("it was asked for");

        let depth = lists.iter().map(|(_, list)| list.depth).max().unwrap_or(0);
        if depth > 1 && lists.len() > 1 {
            return unsupported("UNNEST of a list of lists beside another UNNEST");
        }
        let mut kept = input.fields(&kept);
        kept.sort_by(|a, b| a.name().cmp(b.name()));
        kept.dedup();
        let mut items: Vec<_> = lists.iter().map(|(list, _)| field_of(*list)).collect();
        let mut rows = input.rows.clone();
        for _ in 0..depth {
            let exprs: Vec<_> = kept.iter().chain(&items).map(column).collect();
            for item in &mut items {
                *item = self.context.new_column(item_type(item.data_type())?);
            }
            let fields = [&kept[..], &items].concat();
            let (lists, nulls) = (items.len(), unnest.options.null_handling);
            let step = Step::Unnest {
                lists,
                nulls,
                schema: schema_of(&fields),
            };
            rows = rows.project(&exprs)?.then(step, fields);
        }

        // The output has the input's columns in order, each replaced by what comes out of it.
        let (mut items, mut columns) = (items.into_iter(), Vec::new());
        for run in sources.chunk_by(|a, b| a == b) {
            let parent = input.columns[run[0]]
                .as_ref()
                .filter(|field| kept.contains(field));
            match parent.map(|parent| (parent, parent.data_type())) {
                _ if is_list(run[0]) => columns.extend(items.by_ref().take(run.len()).map(Some)),
                Some((parent, DataType::Struct(children)))
                    if unnest.struct_type_columns.contains(&run[0]) =>
                {
                    let at = rows.fields.iter().position(|field| field == parent);
                    let mut fields = rows.fields.clone();
                    for child in children {
                        fields.push(self.context.new_column(child.data_type().clone()));
                        columns.push(fields.last().cloned());
                    }
                    rows = rows.then(
                        Step::Flatten(at.expect("it was kept"), schema_of(&fields)),
                        fields,
                    );
                }
                _ => columns.extend(run.iter().map(|_| parent.cloned())),
            }
        }
        let schema = unnest.schema.clone();
        Ok(Lowered {
            rows,
            schema,
            columns,
        })
    }
}

fn item_type(list: &DataType) -> Result<DataType> {
    match list {
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _) => Ok(item.data_type().clone()),
        other => unsupported(format!("UNNEST of {other}")),
    }
}
