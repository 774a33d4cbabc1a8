//! `GET /api/exchange`: a WebSocket that carries a token, perhaps with an order and filters, and
//! then one Barrage exchange.

use std::sync::Arc;

use axum::extract::State;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::http::Extensions;
use axum::response::Response;
use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt, future, stream};
use serde_json::Value;
use ticktable_barrage::Frame;
use ticktable_hub::limits::{EXCHANGE_MESSAGE_BYTES, GREETING_TIME, REQUEST_BYTES};
use ticktable_hub::{Hub, Refusal, Result};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;

use crate::arrangement::{self, Arrangement};
use crate::{api, wire};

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
                Ok(arrangement) => {
                    drop(turn);
                    relay(&hub, &arrangement, &mut incoming, &mut outgoing).await
                }
                Err(refusal) => Err(refusal),
            };
            timeout(GREETING_TIME, close(outcome, incoming, outgoing))
                .await
                .ok();
            // The listener counts a connection for as long as its requests' extensions live.
            drop(connection);
        })
}

async fn log_in(hub: &Hub, incoming: &mut Incoming) -> Result<Arrangement> {
    let login = match timeout(GREETING_TIME, incoming.next()).await {
        Ok(Some(Ok(Message::Text(text)))) if text.len() <= REQUEST_BYTES => {
            text.parse::<Value>().ok()
        }
        _ => None,
    };
    let login = login.ok_or(Refusal::Unauthenticated(
        r#"the first message must be the text {"token": "..."}"#,
    ))?;
    hub.admit(login["token"].as_str())?;
    serde_json::from_value(login)
        .map_err(|error| Refusal::Invalid(format!("the first message is malformed: {error}")))
}

/// Until either side ends the exchange.
async fn relay(
    hub: &Arc<Hub>,
    arrangement: &Arrangement,
    incoming: &mut Incoming,
    outgoing: &mut Outgoing,
) -> Result<()> {
    let (requests, mut queued) = mpsc::channel(1);
    let mut frames = stream::poll_fn(move |context| queued.poll_recv(context)).boxed();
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
        if arrangement.is_empty() {
            return send(hub.exchange(None, frames), outgoing).await;
        }
        let first = frames.next().await.transpose()?.unwrap_or_default();
        let view = arrangement.view(hub, &first).await?;
        let frames = stream::iter([Ok(first)]).chain(frames).boxed();
        tokio::select! {
            sent = send(hub.exchange_over(view.table(), frames), outgoing) => {
                sent.map_err(arrangement::in_terms_of_its_table)
            }
            refusal = arrangement::failure(&view) => Err(refusal),
        }
    };
    tokio::select! {
        outcome = receiving => outcome,
        outcome = sending => outcome,
    }
}

async fn send(mut replies: mpsc::Receiver<Result<Frame>>, outgoing: &mut Outgoing) -> Result<()> {
    while let Some(frame) = replies.recv().await {
        let message = Message::Binary(wire::encode(&frame?));
        if outgoing.send(message).await.is_err() {
            break;
        }
    }
    Ok(())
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
        let error = Message::text(api::error_json(&refusal).to_string());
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
