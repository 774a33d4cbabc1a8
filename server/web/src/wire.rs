//! What a WebSocket's messages hold. A binary one is a frame:
//!
//! ```text
//! u32 metadata length | u32 header length | metadata | padding | header | padding | body
//! ```
//!
//! Lengths are little-endian, and each part starts at a multiple of 8, so a browser can lay typed
//! arrays over the body.

use bytes::{Buf, BufMut, Bytes};
use ticktable_barrage::Frame;
use ticktable_hub::{Refusal, Result};

const ALIGNMENT: usize = 8;

pub fn encode(frame: &Frame) -> Bytes {
    let (metadata, header, body) = (&frame.app_metadata, &frame.data_header, &frame.data_body);
    let mut message =
        Vec::with_capacity(3 * ALIGNMENT + metadata.len() + header.len() + body.len());
    message.put_u32_le(metadata.len() as u32);
    message.put_u32_le(header.len() as u32);
    for part in [metadata, header] {
        message.put_slice(part);
        message.resize(message.len().next_multiple_of(ALIGNMENT), 0);
    }
    message.put_slice(body);
    message.into()
}

pub fn decode(mut message: Bytes) -> Result<Frame> {
    let cut_short = || Refusal::Invalid("a message is shorter than its lengths say".into());
    let (Ok(metadata), Ok(header)) = (message.try_get_u32_le(), message.try_get_u32_le()) else {
        return Err(cut_short());
    };
    let mut part = |len: u32| match (len as usize).next_multiple_of(ALIGNMENT) {
        padded if padded > message.len() => Err(cut_short()),
        padded => Ok(message.split_to(padded).slice(..len as usize)),
    };
    Ok(Frame {
        app_metadata: part(metadata)?,
        data_header: part(header)?,
        data_body: message,
    })
}
