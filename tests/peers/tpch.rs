//! TPC-H from the tpchgen crate: `tpch load STORE SCALE` makes its eight tables, each with its
//! key, and `tpch query NUMBER` prints the template of a query.

use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use ticktable::arrow_array::RecordBatchReader;
use ticktable::{Store, TableSpec};
use tpchgen::distribution::Distributions;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator,
    PartSuppGenerator, RegionGenerator, SupplierGenerator,
};
use tpchgen::text::TextPool;
use tpchgen_arrow::{
    CustomerArrow, LineItemArrow, NationArrow, OrderArrow, PartArrow, PartSuppArrow, RegionArrow,
    SupplierArrow,
};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["load", store, scale] => load(&Store::open(store)?, scale.parse()?),
        ["query", number] => {
            let query = tpchgen::q_and_a::queries::query(number.parse()?);
            println!("{}", query.context("there are 22 queries")?);
            Ok(())
        }
        _ => bail!("usage: tpch load STORE SCALE | tpch query NUMBER"),
    }
}

/// Comments are cut from this text. The standard's 300 MiB of it take longer to make than a small
/// database does.
fn text_pool(scale: f64) -> &'static TextPool {
    static SMALL: OnceLock<TextPool> = OnceLock::new();
    match scale < 1.0 {
        true => SMALL.get_or_init(|| TextPool::new(1 << 20, Distributions::static_default())),
        false => TextPool::get_or_init_default(),
    }
}

fn load(store: &Store, scale: f64) -> Result<()> {
    let (words, text) = (Distributions::static_default(), text_pool(scale));
    let fill = |name, key: &[&str], rows: &mut dyn RecordBatchReader| -> Result<()> {
        let spec = TableSpec::new(rows.schema()).key(key.iter().copied());
        let table = store.create_unnamed(name, spec)?;
        for batch in rows {
            table.append(&batch?)?;
        }
        store.publish(table)?;
        Ok(())
    };
    macro_rules! fill {
        ($name:literal, $key:expr, $arrow:ident, $generator:ident $(, $part:expr)*) => {{
            let rows = $generator::new_with_distributions_and_text_pool($($part,)* words, text);
            fill($name, &$key, &mut $arrow::new(rows))?
        }};
    }
    fill!("region", ["r_regionkey"], RegionArrow, RegionGenerator);
    fill!("nation", ["n_nationkey"], NationArrow, NationGenerator);
    fill!("part", ["p_partkey"], PartArrow, PartGenerator, scale, 1, 1);
    fill!(
        "supplier",
        ["s_suppkey"],
        SupplierArrow,
        SupplierGenerator,
        scale,
        1,
        1
    );
    fill!(
        "customer",
        ["c_custkey"],
        CustomerArrow,
        CustomerGenerator,
        scale,
        1,
        1
    );
    fill!(
        "orders",
        ["o_orderkey"],
        OrderArrow,
        OrderGenerator,
        scale,
        1,
        1
    );
    fill!(
        "lineitem",
        ["l_orderkey", "l_linenumber"],
        LineItemArrow,
        LineItemGenerator,
        scale,
        1,
        1
    );
    let mut supplies = PartSuppArrow::new(PartSuppGenerator::new_with_text_pool(scale, 1, 1, text));
    fill("partsupp", &["ps_partkey", "ps_suppkey"], &mut supplies)
}
