//! The relations of `pg_catalog` that describe the store.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, BooleanArray, Float32Array, Int16Array, Int32Array, ListArray, RecordBatch,
    StringArray,
};
use datafusion::arrow::datatypes::Int16Type;
use datafusion::arrow::error::Result;
use ticktable_sql::{CATALOG, SCHEMA};

use super::{Client, OWNER, PG_CATALOG, Relation, oid};
use crate::types::{Column, Nanoseconds};

pub type Builder = fn(&Client, &[Relation]) -> Result<RecordBatch>;

pub fn builder(name: &str) -> Option<Builder> {
    Some(match name {
        "pg_attribute" => attributes,
        "pg_class" => classes,
        "pg_constraint" => constraints,
        "pg_database" => databases,
        "pg_index" => indexes,
        "pg_matviews" => views,
        "pg_namespace" => namespaces,
        "pg_settings" => settings,
        "pg_tables" => tables,
        _ => return None,
    })
}

pub const NAMESPACES: [(i32, &str); 2] = [(oid::PG_CATALOG, PG_CATALOG), (oid::PUBLIC, SCHEMA)];
const NO_TEXT: Option<&str> = None;
const NO_LIST: Option<Vec<i16>> = None;
const UTF8: i32 = 6;

/// A type that a column can be made of.
trait Cell: Sized {
    fn column(values: Vec<Self>) -> ArrayRef;
}

macro_rules! cells {
    ($($type:ty => $array:ty),*) => {$(
        impl Cell for $type {
            fn column(values: Vec<Self>) -> ArrayRef {
                Arc::new(<$array>::from(values))
            }
        }
    )*};
}

cells!(bool => BooleanArray, i16 => Int16Array, i32 => Int32Array, f32 => Float32Array,
    &str => StringArray, String => StringArray, Option<&str> => StringArray);

impl Cell for Option<Vec<i16>> {
    fn column(values: Vec<Self>) -> ArrayRef {
        let lists = values
            .into_iter()
            .map(|list| Some(list?.into_iter().map(Some)));
        Arc::new(ListArray::from_iter_primitive::<Int16Type, _, _>(lists))
    }
}

/// A batch with a row for each item. Columns that share a value are joined by `|`.
macro_rules! batch {
    (for $item:pat in $items:expr; $($($name:ident)|+ : $value:expr),* $(,)?) => {{
        let items: Vec<_> = $items.into_iter().collect();
        let mut columns = Vec::new();
        $(
            #[allow(unused_variables, reason = "each column uses a part of the item")]
            let column = Cell::column(items.iter().map(|$item| $value).collect());
            columns.extend([$(stringify!($name)),+].map(|name| (name, column.clone(), true)));
        )*
        RecordBatch::try_from_iter_with_nullable(columns)
    }};
}

fn keyed(relations: &[Relation]) -> impl Iterator<Item = &Relation> {
    relations.iter().filter(|it| !it.key.is_empty())
}

fn classes(_: &Client, relations: &[Relation]) -> Result<RecordBatch> {
    let tables = relations.iter().map(|it| (it, false));
    batch! {
        for &(it, is_index) in tables.chain(keyed(relations).map(|it| (it, true)));
        oid | relfilenode: it.oid + i32::from(is_index),
        relname: if is_index { it.index_name() } else { it.table.name().into() },
        relnamespace: oid::PUBLIC,
        relowner: oid::OWNER,
        relam: if is_index { oid::HASH } else { 0 },
        reltuples: it.table.len() as f32,
        relhasindex: !is_index && !it.key.is_empty(),
        relpersistence: "p",
        relkind: if is_index { "i" } else if it.is_view { "m" } else { "r" },
        relnatts: if is_index { it.key.len() } else { it.schema.fields().len() } as i16,
        relchecks: 0_i16,
        relispopulated: true,
        relreplident: "d",
        reltype | reloftype | reltablespace | relpages | relallvisible | reltoastrelid: 0,
        relisshared | relhasrules | relhastriggers | relhassubclass | relrowsecurity
            | relforcerowsecurity | relispartition: false,
        relacl | reloptions | relpartbound: NO_TEXT,
    }
}

fn attributes(_: &Client, relations: &[Relation]) -> Result<RecordBatch> {
    let columns = relations.iter().flat_map(|it| {
        it.schema
            .fields()
            .iter()
            .zip(1_i16..)
            .map(move |(field, number)| {
                let is_required = !field.is_nullable() || it.key.contains(&number);
                (
                    it.oid,
                    number,
                    Column::new(field, Nanoseconds::AsText),
                    is_required,
                )
            })
    });
    batch! {
        for (table, number, column, is_required) in columns;
        attrelid: *table,
        attname: column.name.as_str(),
        atttypid: column.kind.oid() as i32,
        attlen: column.size(),
        attnum: *number,
        atttypmod: column.modifier,
        attnotnull: *is_required,
        attstattarget: -1,
        attstorage: "p",
        attislocal: true,
        attndims | attinhcount | attcollation: 0,
        atthasdef | atthasmissing | attisdropped: false,
        attidentity | attgenerated | attcompression: "",
        attacl | attoptions | attfdwoptions: NO_TEXT,
    }
}

fn indexes(_: &Client, relations: &[Relation]) -> Result<RecordBatch> {
    batch! {
        for it in keyed(relations);
        indexrelid: it.oid + 1,
        indrelid: it.oid,
        indnatts | indnkeyatts: it.key.len() as i16,
        indkey: Some(it.key.clone()),
        indoption: Some(vec![0_i16; it.key.len()]),
        indisunique | indisprimary | indimmediate | indisvalid | indisready | indislive: true,
        indnullsnotdistinct | indisexclusion | indisclustered | indisreplident: false,
        indexprs | indpred: NO_TEXT,
    }
}

fn constraints(_: &Client, relations: &[Relation]) -> Result<RecordBatch> {
    batch! {
        for it in keyed(relations);
        oid: it.oid + 2,
        conname: it.index_name(),
        connamespace: oid::PUBLIC,
        contype: "p",
        conrelid: it.oid,
        conindid: it.oid + 1,
        conkey: Some(it.key.clone()),
        confkey: NO_LIST,
        conbin: NO_TEXT,
        convalidated | conislocal | connoinherit: true,
        condeferrable | condeferred: false,
        contypid | conparentid | confrelid: 0,
        confupdtype | confdeltype | confmatchtype: " ",
    }
}

fn tables(_: &Client, relations: &[Relation]) -> Result<RecordBatch> {
    batch! {
        for it in relations.iter().filter(|it| !it.is_view);
        schemaname: SCHEMA,
        tablename: it.table.name(),
        tableowner: OWNER,
        tablespace: NO_TEXT,
        hasindexes: !it.key.is_empty(),
        hasrules | hastriggers | rowsecurity: false,
    }
}

fn views(_: &Client, relations: &[Relation]) -> Result<RecordBatch> {
    batch! {
        for it in relations.iter().filter(|it| it.is_view);
        schemaname: SCHEMA,
        matviewname: it.table.name(),
        matviewowner: OWNER,
        tablespace: NO_TEXT,
        hasindexes: false,
        ispopulated: true,
    }
}

fn namespaces(_: &Client, _: &[Relation]) -> Result<RecordBatch> {
    batch! {
        for &(number, name) in NAMESPACES;
        oid: number,
        nspname: name,
        nspowner: oid::OWNER,
        nspacl: NO_TEXT,
    }
}

fn databases(_: &Client, _: &[Relation]) -> Result<RecordBatch> {
    batch! {
        for &name in [CATALOG];
        oid: oid::FIRST_FREE,
        datname: name,
        datdba: oid::OWNER,
        encoding: UTF8,
        datlocprovider: "c",
        datcollate | datctype: "C",
        datistemplate: false,
        datallowconn: true,
        datconnlimit: -1,
        dattablespace: 0,
        daticulocale: NO_TEXT,
        datacl: NO_LIST,
    }
}

fn settings(client: &Client, _: &[Relation]) -> Result<RecordBatch> {
    batch! {
        for (name, value) in client.settings.all();
        name: name.as_str(),
        setting: value.as_str(),
    }
}
