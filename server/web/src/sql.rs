//! `POST /api/sql`: runs the statements of its body, and answers with what the last one gave.
//!
//! A client cancels by going away, for which its answer is dropped.

use std::sync::Arc;

use axum::Json;
use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use datafusion::arrow::array::{Array, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::ipc::writer::StreamWriter;
use futures::TryStreamExt;
use serde_json::json;
use ticktable_barrage::{cast, plain};
use ticktable_hub::{Hub, Refusal, Result};
use ticktable_sql::limits::STATEMENT_BYTES;
use ticktable_sql::{Error, Output, RowStream, Session, Statement, with_distinct_names};

use crate::api;

/// The most that a page is sent of a query's result.
const RESULT_ROWS: usize = 10_000;
const RESULT_BYTES: usize = 16 << 20;
const ARROW_STREAM: &str = "application/vnd.apache.arrow.stream";
/// In the metadata of a result's schema.
const TRUNCATED: &str = "ticktable:truncated";

pub async fn run(State(hub): State<Arc<Hub>>, request: Request) -> Response {
    answer(&hub, request).await.unwrap_or_else(api::refused)
}

async fn answer(hub: &Hub, request: Request) -> Result<Response> {
    api::admit(hub, request.headers())?;
    let _slot = hub.stream_slot()?;
    let text = to_bytes(request.into_body(), STATEMENT_BYTES).await;
    let text = text.map_err(|_| {
        Refusal::TooLarge(format!(
            "the SQL is cut short, or is past the limit of {STATEMENT_BYTES} bytes"
        ))
    })?;
    let text = str::from_utf8(&text).map_err(|_| Refusal::Invalid("SQL must be UTF-8".into()))?;
    let (session, statements) = (hub.sql_session(None), ticktable_sql::parse(text)?);
    let mut last = None;
    for (done, statement) in statements.into_iter().enumerate() {
        last = Some(reply_to(&session, statement).await.map_err(|error| {
            if done == 0 {
                return error;
            }
            let place = done + 1;
            let message = format!("statement {place} failed, after those before it ran: {error}");
            Error::new(error.kind(), message)
        })?);
    }
    last.ok_or_else(|| Refusal::Invalid("there is no statement to run".into()))
}

async fn reply_to(session: &Session, statement: Statement) -> Result<Response, Error> {
    let prepared = session.prepare_statement(statement, &[]).await?;
    Ok(match session.execute(&prepared, Vec::new()).await? {
        Output::Done { command, rows, .. } => {
            Json(json!({"command": command.tag(), "rows": rows})).into_response()
        }
        Output::Rows(rows) => {
            ([(CONTENT_TYPE, ARROW_STREAM)], first_rows(rows).await?).into_response()
        }
    })
}

/// An Arrow stream of as many rows as the limits allow, in types that a browser reads.
async fn first_rows(mut stream: RowStream) -> Result<Vec<u8>, Error> {
    let as_plain = |field: &Field| Field::new(field.name(), plain(field.data_type()), true);
    let fields: Vec<Field> = stream
        .schema()
        .fields()
        .iter()
        .map(|it| as_plain(it))
        .collect();
    let schema = with_distinct_names(&Schema::new(fields));
    let (mut parts, mut rows, mut bytes) = (Vec::new(), 0, 0);
    let is_truncated = 'query: loop {
        let Some(mut batch) = stream.try_next().await? else {
            break false;
        };
        while batch.num_rows() > 0 {
            // Each part at most doubles the rows, so large ones are noticed before many are copied.
            let count = batch.num_rows().min(RESULT_ROWS - rows).min(rows + 1);
            let part = converted(&batch.slice(0, count), &schema)?;
            for column in part.columns() {
                bytes += column.to_data().get_slice_memory_size()?;
            }
            if count == 0 || bytes > RESULT_BYTES {
                break 'query true;
            }
            parts.push(part);
            (rows, batch) = (rows + count, batch.slice(count, batch.num_rows() - count));
        }
    };
    let metadata = is_truncated.then(|| (TRUNCATED.into(), "true".into()));
    let schema = Schema::new_with_metadata(schema.fields().clone(), metadata.into_iter().collect());
    let mut writer = StreamWriter::try_new(Vec::new(), &schema)?;
    parts.iter().try_for_each(|part| writer.write(part))?;
    Ok(writer.into_inner()?)
}

fn converted(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let columns = batch.columns().iter().zip(schema.fields());
    let columns = columns.map(|(values, field)| cast(values, field.data_type()));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_, _>>()?, &options)
}
