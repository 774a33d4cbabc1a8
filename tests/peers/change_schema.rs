//! Makes one commit of `test_schema_changes.py` to the table `quotes`.

use anyhow::{Result, bail};
use ticktable::{Store, Value, parse_type};

fn main() -> Result<()> {
    let quotes = Store::open_default()?.table("quotes")?;
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["add", column, data_type] => quotes.add_column(column, parse_type(data_type)?)?,
        ["rename", old, new] => quotes.rename_column(old, new)?,
        ["cast", column, data_type] => quotes.cast_column(column, parse_type(data_type)?)?,
        ["drop", column] => quotes.drop_column(column)?,
        ["set", symbol, column, number] => quotes.upsert_row([
            ("symbol", symbol.into()),
            (column, Value::Float(number.parse()?)),
        ])?,
        _ => bail!("unknown change {arguments:?}"),
    };
    Ok(())
}
