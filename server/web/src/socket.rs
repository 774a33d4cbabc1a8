//! `GET /api/exchange`: a WebSocket that carries a token, and then one Barrage exchange.

use std::sync::Arc;

use axum::extract::State;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::http::Extensions;
use axum::response::Response;
use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt, future};
use serde_json::Value;
use ticktable_barrage::Frame;
use ticktable_hub::limits::{EXCHANGE_MESSAGE_BYTES, GREETING_TIME, REQUEST_BYTES};
use ticktable_hub::{Hub, Refusal, Result};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;

use crate::wire;

type Outgoing = SplitSink<WebSocket, Message>;
type Incoming = SplitStream<WebSocket>;

pub async fn open(
    State((hub, logins)): State<(Arc<Hub>, Arc<Semaphore>)>,
    connection: Extensions,
    upgrade: WebSocketUpgrade,
) -> Response {
    let turn = logins.acquire_owned().await;
    let upgrade = upgrade.max_message_size(EXCHANGE_MESSAGE_BYTES);
    upgrade
        .max_frame_size(EXCHANGE_MESSAGE_BYTES)
        .on_upgrade(async move |socket| {
            let (mut outgoing, mut incoming) = socket.split();
            let admitted = log_in(&hub, &mut incoming).await;
            let outcome = match admitted {
                Ok(()) => {
                    drop(turn);
                    relay(&hub, &mut incoming, &mut outgoing).await
                }
                refused => refused,
            };
            timeout(GREETING_TIME, close(outcome, incoming, outgoing))
                .await
                .ok();
            // The listener counts a connection for as long as its requests' extensions live.
            drop(connection);
        })
}

async fn log_in(hub: &Hub, incoming: &mut Incoming) -> Result<()> {
    let login = match timeout(GREETING_TIME, incoming.next()).await {
        Ok(Some(Ok(Message::Text(text)))) if text.len() <= REQUEST_BYTES => {
            text.parse::<Value>().ok()
        }
        _ => None,
    };
    let login = login.ok_or(Refusal::Unauthenticated(
        r#"the first message must be the text {"token": "..."}"#,
    ))?;
    hub.admit(login["token"].as_str())
}

/// Until either side ends the exchange.
async fn relay(hub: &Arc<Hub>, incoming: &mut Incoming, outgoing: &mut Outgoing) -> Result<()> {
    let (requests, mut queued) = mpsc::channel(1);
    let frames = futures::stream::poll_fn(move |context| queued.poll_recv(context));
    let mut replies = hub.exchange(None, frames.boxed());
    let receiving = async {
        while let Some(frame) = next_frame(incoming).await {
            let is_refused = frame.is_err();
            if requests.send(frame).await.is_err() || is_refused {
                // The exchange has ended, and its last replies are still to be sent.
                return future::pending().await;
            }
        }
        Ok(())
    };
    let sending = async {
        while let Some(frame) = replies.recv().await {
            if outgoing
                .send(Message::Binary(wire::encode(&frame?)))
                .await
                .is_err()
            {
                break;
            }
        }
        Ok(())
    };
    tokio::select! {
        outcome = receiving => outcome,
        outcome = sending => outcome,
    }
}

/// `None` once the client has closed.
async fn next_frame(incoming: &mut Incoming) -> Option<Result<Frame>> {
    loop {
        return Some(match incoming.next().await? {
            Ok(Message::Binary(message)) => wire::decode(message),
            Ok(Message::Text(_)) => Err(Refusal::Invalid("only the login may be text".into())),
            Ok(Message::Ping(_) | Message::Pong(_)) => continue,
            Ok(Message::Close(_)) => return None,
            Err(error) => Err(Refusal::Invalid(error.to_string())),
        });
    }
}

async fn close(outcome: Result<()>, incoming: Incoming, mut outgoing: Outgoing) {
    if let Err(refusal) = outcome {
        let error = Message::text(wire::error_json(&refusal).to_string());
        outgoing.send(error).await.ok();
    }
    let farewell = CloseFrame {
        code: close_code::NORMAL,
        reason: Default::default(),
    };
    outgoing.send(Message::Close(Some(farewell))).await.ok();
    // Closing with input unread would reset the connection, and might lose what was just sent.
    incoming
        .take_while(|it| future::ready(it.is_ok()))
        .count()
        .await;
}
