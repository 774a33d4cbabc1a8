//! `GET /api/tables`.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use ticktable::{Table, type_name};
use ticktable_hub::{Hub, Result};

use crate::wire::error_json;

pub async fn list(State(hub): State<Arc<Hub>>, headers: HeaderMap) -> Response {
    let authorization = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok());
    if let Err(refusal) = hub.admit(authorization.and_then(|it| it.strip_prefix("Bearer "))) {
        let challenge = [(WWW_AUTHENTICATE, "Bearer")];
        return (
            StatusCode::UNAUTHORIZED,
            challenge,
            Json(error_json(&refusal)),
        )
            .into_response();
    }
    match hub.list(describe).await {
        Ok(tables) => {
            Json(json!({"read_only": hub.is_read_only(), "tables": tables})).into_response()
        }
        Err(refusal) => (
            StatusCode::INTERNAL_SERVER_ERROR,
            Json(error_json(&refusal)),
        )
            .into_response(),
    }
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
