//! `GET /api/tables`.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use ticktable::{Table, type_name};
use ticktable_hub::{Hub, Result, blocking};

use crate::api;

pub async fn list(State(hub): State<Arc<Hub>>, headers: HeaderMap) -> Response {
    answer(hub, &headers).await.unwrap_or_else(api::refused)
}

async fn answer(hub: Arc<Hub>, headers: &HeaderMap) -> Result<Response> {
    api::admit(&hub, headers)?;
    let (mut tables, read_only) = (hub.list(describe).await?, hub.is_read_only());
    blocking(move || {
        for table in &mut tables {
            let status = hub
                .views()
                .status(table["name"].as_str().unwrap_or_default())?;
            table["view"] = json!(status.map(|it| json!({"query": it.query, "error": it.error})));
        }
        Ok(Json(json!({"read_only": read_only, "tables": tables})).into_response())
    })
    .await
}

fn describe(table: &Table) -> Result<Value> {
    let (schema, order_by) = (table.schema()?, table.order_by()?);
    let columns = schema.fields().iter();
    let columns = columns.map(|it| json!({"name": it.name(), "type": type_name(it.data_type())}));
    let order_by = order_by.iter();
    let order_by = order_by.map(|it| json!({"name": it.name, "descending": it.descending}));
    Ok(json!({
        "name": table.name(),
        "id": table.id().to_string(),
        "version": table.version(),
        "rows": table.len(),
        "key": table.key()?,
        "order_by": Value::from_iter(order_by),
        "columns": Value::from_iter(columns),
    }))
}
