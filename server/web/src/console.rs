//! The console's files, which `build.rs` has bundled.

use std::borrow::Cow;

use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// Why there is no console, if there is none.
pub const ABSENCE: Option<&str> = match FILES {
    [] => Some("this server has no console, because npm was not installed where it was built"),
    _ => None,
};

pub async fn file(uri: Uri) -> Response {
    let name = match uri.path().trim_start_matches('/') {
        "" => "index.html",
        name => name,
    };
    match contents(name) {
        Some(bytes) => ([(CONTENT_TYPE, media_type(name))], bytes).into_response(),
        None => (StatusCode::NOT_FOUND, ABSENCE.unwrap_or("no such page")).into_response(),
    }
}

fn contents(name: &str) -> Option<Cow<'static, [u8]>> {
    // For work on the console: a debug build can serve a folder, so no Rust has to be compiled.
    #[cfg(debug_assertions)]
    if let Some(folder) = std::env::var_os("TICKTABLE_CONSOLE_DIR") {
        let mut files = std::fs::read_dir(folder).ok()?.flatten();
        let file = files.find(|file| file.file_name() == name)?;
        return std::fs::read(file.path()).ok().map(Cow::Owned);
    }
    let (_, bytes) = FILES.iter().find(|(file, _)| *file == name)?;
    Some(Cow::Borrowed(bytes))
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    }
}
