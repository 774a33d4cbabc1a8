//! Compiling a registry's schema, with all that it imports.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost_reflect::FileDescriptor;
use protox::file::{File, FileResolver, GoogleFileResolver};

const ROOT: &str = "the-schema.proto";

/// A registry knows these without being told, and so gives no reference to them.
const BUILT_IN: [(&str, &str); 7] = [
    (
        "confluent/meta.proto",
        "package confluent; import 'google/protobuf/descriptor.proto';
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }",
    ),
    (
        "confluent/type/decimal.proto",
        "package confluent.type;
        message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    (
        "google/type/date.proto",
        "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }",
    ),
    (
        "google/type/decimal.proto",
        "package google.type; message Decimal { string value = 1; }",
    ),
    (
        "google/type/latlng.proto",
        "package google.type; message LatLng { double latitude = 1; double longitude = 2; }",
    ),
    (
        "google/type/money.proto",
        "package google.type;
        message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    (
        "google/type/timeofday.proto",
        "package google.type;
        message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
];

pub fn compile(text: String, references: Vec<(String, String)>) -> Result<FileDescriptor> {
    let files = references.into_iter().chain([(ROOT.into(), text)]);
    let mut compiler = protox::Compiler::with_file_resolver(Files(files.collect()));
    compiler.open_file(ROOT).map_err(|it| anyhow!("{it}"))?;
    let file = compiler.descriptor_pool().get_file_by_name(ROOT);
    file.context("it is empty")
}

/// Schemas by the names that they are imported by. No file is ever read.
struct Files(HashMap<String, String>);

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        if let Ok(well_known) = GoogleFileResolver::new().open_file(name) {
            return Ok(well_known);
        }
        let Some(schema) = self.0.get(name) else {
            let (_, source) = (BUILT_IN.iter().find(|it| it.0 == name))
                .ok_or_else(|| protox::Error::file_not_found(name))?;
            return File::from_source(name, &format!("syntax = 'proto3'; {source}"));
        };
        // Some clients register a compiled schema, and some registries give it back so.
        let Ok(bytes) = BASE64_STANDARD.decode(schema) else {
            return File::from_source(name, schema);
        };
        let file = File::decode_file_descriptor_proto(&bytes[..]).map_err(protox::Error::new)?;
        let mut descriptor = file.file_descriptor_proto().clone();
        descriptor.name = Some(name.into());
        Ok(File::from_file_descriptor_proto(descriptor))
    }
}
