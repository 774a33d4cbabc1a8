//! The functions of `pg_catalog` that clients call.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, AsArray, Int32Array, ListArray, StructArray, new_empty_array,
};
use datafusion::arrow::datatypes::{DataType, Field, Fields};
use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::utils::quote_identifier;
use datafusion::common::{ScalarValue, TableReference, exec_datafusion_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature,
    Volatility, create_udf,
};
use datafusion::prelude::SessionContext;
use datafusion_pg_catalog::pg_catalog as library;
use datafusion_pg_catalog::pg_catalog::generate_series_arg_coercion::CoerceIntArgsToBigInt;
use ticktable_sql::{CATALOG, SCHEMA};

use super::relations::NAMESPACES;
use super::schema::FIXED;
use super::{Client, OWNER, Relation};
use crate::settings::SERVER_VERSION;

pub fn register(client: &Client, context: &SessionContext) {
    use DataType::{Boolean, Int32, Int64, Utf8};
    let add = |names: &[&'static str], returns: DataType, call: Call| {
        for &name in names {
            let any = vec![TypeSignature::Nullary, TypeSignature::VariadicAny];
            let signature = Signature::one_of(any, Volatility::Stable);
            let (returns, client) = (returns.clone(), client.clone());
            context.register_udf(ScalarUDF::from(Function {
                name,
                signature,
                returns,
                client,
                call,
            }));
        }
    };
    add(&["version"], Utf8, |_, _| {
        Ok(format!("PostgreSQL {SERVER_VERSION}").into())
    });
    add(&["current_database", "current_catalog"], Utf8, |_, _| {
        Ok(CATALOG.into())
    });
    add(&["current_schema"], Utf8, |_, _| Ok(SCHEMA.into()));
    add(&["current_user", "session_user"], Utf8, |client, _| {
        Ok(client.user.as_str().into())
    });
    add(&["current_setting"], Utf8, current_setting);
    add(&["pg_backend_pid"], Int32, |client, _| {
        Ok(client.pid.into())
    });
    add(&["pg_encoding_to_char"], Utf8, |_, _| Ok("UTF8".into()));
    add(&["pg_get_viewdef"], Utf8, view_definition);
    add(&["pg_get_userbyid"], Utf8, |_, _| Ok(OWNER.into()));
    add(&["pg_is_in_recovery"], Boolean, |_, _| Ok(false.into()));
    add(&TRUE_OF_ALL, Boolean, |_, _| Ok(true.into()));
    add(&NULL_OF_ALL, Utf8, |_, _| Ok(ScalarValue::Null));
    add(&["pg_get_indexdef"], Utf8, index_definition);
    add(&["pg_get_constraintdef"], Utf8, constraint_definition);
    add(
        &[
            "pg_table_size",
            "pg_relation_size",
            "pg_total_relation_size",
        ],
        Int64,
        size,
    );
    add(&["pg_size_pretty"], Utf8, pretty_size);
    add(&["to_regclass"], Int32, |client, values| {
        Ok(class_number(client, values).into())
    });
    add(&["regclassin"], Int32, |client, values| {
        let missing = || exec_datafusion_err!("there is no table {}", text(values, 0));
        Ok(class_number(client, values).ok_or_else(missing)?.into())
    });
    add(&["regclassout"], Utf8, class_name);
    add(&["regnamespaceout"], Utf8, |_, values| {
        let found = NAMESPACES
            .iter()
            .find(|it| Some(it.0.into()) == integer(values, 0));
        Ok(found.map(|it| it.1).into())
    });

    for function in [
        library::create_current_schemas_udf(),
        library::format_type::create_format_type_udf(),
        library::quote_ident_udf::create_quote_ident_udf(),
        library::array_bounds_udf::create_array_lower_udf(),
        library::array_bounds_udf::create_array_upper_udf(),
        expand_array(),
    ] {
        context.register_udf(function);
    }
    context.register_udtf("pg_get_keywords", Arc::new(Keywords));
    CoerceIntArgsToBigInt::widen(context);
}

/// There is one schema of tables, and no privileges.
const TRUE_OF_ALL: [&str; 8] = [
    "pg_table_is_visible",
    "pg_type_is_visible",
    "pg_function_is_visible",
    "has_any_column_privilege",
    "has_column_privilege",
    "has_database_privilege",
    "has_schema_privilege",
    "has_table_privilege",
];
/// There are no comments, defaults or partitions.
const NULL_OF_ALL: [&str; 5] = [
    "col_description",
    "obj_description",
    "shobj_description",
    "pg_get_expr",
    "pg_get_partkeydef",
];

type Call = fn(&Client, &[ScalarValue]) -> Result<ScalarValue>;

/// Takes any arguments, a row at a time.
struct Function {
    name: &'static str,
    signature: Signature,
    returns: DataType,
    client: Client,
    call: Call,
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.returns.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let of_row = |row| {
            let value = |argument: &ColumnarValue| match argument {
                ColumnarValue::Scalar(value) => Ok(value.clone()),
                ColumnarValue::Array(array) => ScalarValue::try_from_array(array, row),
            };
            let values: Vec<_> = call.args.iter().map(value).collect::<Result<_>>()?;
            (self.call)(&self.client, &values)?.cast_to(&self.returns)
        };
        let values: Vec<_> = (0..call.number_rows).map(of_row).collect::<Result<_>>()?;
        Ok(ColumnarValue::Array(match values.is_empty() {
            true => new_empty_array(&self.returns),
            false => ScalarValue::iter_to_array(values)?,
        }))
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

fn text(values: &[ScalarValue], index: usize) -> &str {
    values
        .get(index)
        .and_then(|it| it.try_as_str()?)
        .unwrap_or_default()
}

fn integer(values: &[ScalarValue], index: usize) -> Option<i64> {
    values
        .get(index)?
        .cast_to(&DataType::Int64)
        .ok()?
        .try_into()
        .ok()
}

/// The relation that the first argument belongs to, by its number.
fn relation(client: &Client, values: &[ScalarValue]) -> Option<Relation> {
    client
        .catalog
        .owner_of(integer(values, 0)?.try_into().ok()?)
}

fn current_setting(client: &Client, values: &[ScalarValue]) -> Result<ScalarValue> {
    let may_be_missing = values.get(1) == Some(&true.into());
    match client.settings.get(&text(values, 0).to_lowercase()) {
        Err(error) if !may_be_missing => Err(DataFusionError::Plan(error.message)),
        found => Ok(found.ok().as_deref().into()),
    }
}

fn key_names(relation: &Relation) -> Vec<String> {
    let fields = relation
        .key
        .iter()
        .map(|&at| relation.schema.field(at as usize - 1));
    fields
        .map(|it| quote_identifier(it.name()).into())
        .collect()
}

/// With a position from 1, only the column there.
fn index_definition(client: &Client, values: &[ScalarValue]) -> Result<ScalarValue> {
    let definition = relation(client, values).and_then(|it| match integer(values, 1) {
        Some(position @ 1..) => key_names(&it).into_iter().nth(position as usize - 1),
        _ => Some(format!(
            "CREATE UNIQUE INDEX {} ON {} USING hash ({})",
            quote_identifier(&it.index_name()),
            quote_identifier(it.table.name()),
            key_names(&it).join(", "),
        )),
    });
    Ok(ScalarValue::Utf8(definition))
}

fn constraint_definition(client: &Client, values: &[ScalarValue]) -> Result<ScalarValue> {
    let key = relation(client, values).map(|it| key_names(&it).join(", "));
    Ok(ScalarValue::Utf8(
        key.map(|key| format!("PRIMARY KEY ({key})")),
    ))
}

fn view_definition(client: &Client, values: &[ScalarValue]) -> Result<ScalarValue> {
    let views = client.catalog.hub.views();
    let status = relation(client, values).and_then(|it| views.status(it.table.name()).ok()?);
    Ok(ScalarValue::Utf8(status.map(|it| it.query)))
}

fn size(client: &Client, values: &[ScalarValue]) -> Result<ScalarValue> {
    let oid = integer(values, 0).or_else(|| Some(class_number(client, values)?.into()));
    let table = relation(client, &[oid.into()]).filter(|it| Some(it.oid.into()) == oid);
    Ok(table
        .and_then(|it| Some(it.table.stats().ok()?.bytes))
        .into())
}

fn pretty_size(_: &Client, values: &[ScalarValue]) -> Result<ScalarValue> {
    Ok(ScalarValue::Utf8(integer(values, 0).map(|mut size| {
        let mut unit = "bytes";
        for larger in ["kB", "MB", "GB", "TB"] {
            if size >= 10 << 10 {
                (size, unit) = (size.saturating_add(512) >> 10, larger);
            }
        }
        format!("{size} {unit}")
    })))
}

/// The number of the relation that the first argument names.
fn class_number(client: &Client, values: &[ScalarValue]) -> Option<i32> {
    let name = text(values, 0);
    let bare = name.strip_prefix("pg_catalog.").unwrap_or(name);
    if let Some((_, oid)) = OWN_CLASSES.iter().find(|it| it.0 == bare) {
        return Some(*oid);
    }
    let name = TableReference::parse_str(name);
    let is_public = name.schema().is_none_or(|it| it == SCHEMA);
    let found = client
        .catalog
        .relation(name.table())
        .ok()
        .filter(|_| is_public);
    found.map(|it| it.oid)
}

/// Those that clients name, to find the comments of their rows.
const OWN_CLASSES: [(&str, i32); 6] = [
    ("pg_class", 1259),
    ("pg_constraint", 2606),
    ("pg_database", 1262),
    ("pg_namespace", 2615),
    ("pg_proc", 1255),
    ("pg_type", 1247),
];

fn class_name(client: &Client, values: &[ScalarValue]) -> Result<ScalarValue> {
    Ok(ScalarValue::Utf8(relation(client, values).map(|it| {
        let is_table = Some(it.oid.into()) == integer(values, 0);
        let name = if is_table {
            it.table.name().into()
        } else {
            it.index_name()
        };
        quote_identifier(&name).into()
    })))
}

/// Pairs each item `x` of a key with its position `n`. The rewrite unnests the result.
fn expand_array() -> ScalarUDF {
    let pair = [("x", DataType::Int16), ("n", DataType::Int32)];
    let pair = Fields::from_iter(pair.map(|(name, it)| Field::new(name, it, true)));
    let item = Arc::new(Field::new_list_field(DataType::Struct(pair.clone()), true));
    let returns = DataType::List(item.clone());
    let expand = move |arguments: &[ColumnarValue]| {
        let lists = ColumnarValue::values_to_arrays(arguments)?.remove(0);
        let lists = lists.as_list::<i32>();
        let mut positions = vec![0; lists.values().len()];
        for range in lists.offsets().windows(2) {
            (range[0]..range[1]).for_each(|at| positions[at as usize] = at - range[0] + 1);
        }
        let columns = vec![
            lists.values().clone(),
            Arc::new(Int32Array::from(positions)),
        ];
        let pairs = Arc::new(StructArray::try_new(pair.clone(), columns, None)?);
        let (offsets, nulls) = (lists.offsets().clone(), lists.nulls().cloned());
        Ok(ColumnarValue::Array(Arc::new(ListArray::try_new(
            item.clone(),
            offsets,
            pairs,
            nulls,
        )?)))
    };
    let takes = vec![DataType::new_list(DataType::Int16, true)];
    create_udf(
        "_pg_expandarray",
        takes,
        returns,
        Volatility::Immutable,
        Arc::new(expand),
    )
}

/// Loads the fixed relations only when it is called.
#[derive(Debug)]
struct Keywords;

impl TableFunctionImpl for Keywords {
    fn call_with_args(&self, _: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        Ok(FIXED.pg_get_keywords.try_into_memtable()?)
    }
}
