//! Column names on the command line.

use anyhow::{Result, anyhow};
use arrow_schema::Schema;
use ticktable_formats::find_column;

/// The names in options such as `--select a,b --select c`. A comma in a name is written `\,`.
pub fn split(lists: &[String]) -> Vec<String> {
    // No argument can hold this.
    const ESCAPED: &str = "\0";
    let mut names = Vec::new();
    for list in lists {
        let list = list.replace(r"\,", ESCAPED);
        names.extend(list.split(',').map(|name| name.replace(ESCAPED, ",")));
    }
    names
}

/// The schema's own spelling of a name given to `option`, which may differ in case and spaces.
pub fn resolve(schema: &Schema, name: &str, option: &str) -> Result<String> {
    const LISTED: usize = 20;
    let found = find_column(schema, name).map(|index| schema.field(index).name().clone());
    found.ok_or_else(|| {
        let names = schema
            .fields()
            .iter()
            .map(|field| format!("{:?}", field.name()));
        let names = names.take(LISTED).collect::<Vec<_>>().join(", ");
        let more = if schema.fields().len() > LISTED {
            ", ..."
        } else {
            ""
        };
        anyhow!("{option}: there is no column {name:?} among {names}{more}")
    })
}

pub fn resolve_all(schema: &Schema, lists: &[String], option: &str) -> Result<Vec<String>> {
    split(lists)
        .iter()
        .map(|name| resolve(schema, name, option))
        .collect()
}
