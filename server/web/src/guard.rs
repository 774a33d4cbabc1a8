//! Keeps other sites' pages out. They can reach a loopback port through the user's browser, either
//! directly, which `Origin` gives away, or under a name of their own that they point here, which
//! `Host` does.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use url::{Host, Url};

/// The grid sets styles inline. No script is inline.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; \
    img-src 'self' data:; font-src 'self' data:; connect-src 'self'; base-uri 'none'; \
    form-action 'none'; frame-ancestors 'none'";

const ON_EVERY_REPLY: [(HeaderName, &str); 6] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
    (
        HeaderName::from_static("cross-origin-opener-policy"),
        "same-origin",
    ),
    (
        HeaderName::from_static("cross-origin-resource-policy"),
        "same-origin",
    ),
];

/// The names and pages that are accepted beside the server's own.
pub struct Allowed {
    /// From [`parse_host`]. `localhost` and addresses need no mention: no site can own one.
    pub hosts: Vec<String>,
    /// From [`parse_origin`].
    pub origins: Vec<String>,
}

/// A host's name as a browser would send it.
pub fn parse_host(text: &str) -> Result<String, &'static str> {
    match Host::parse(text) {
        Ok(host) if !text.contains('*') => Ok(host.to_string()),
        _ => Err("give one name with no scheme or port, such as quotes.example.com"),
    }
}

/// A page's origin as a browser would send it.
pub fn parse_origin(text: &str) -> Result<String, &'static str> {
    match Url::parse(text) {
        Ok(url) if url.origin().is_tuple() && url.path() == "/" && !text.contains('*') => {
            Ok(url.origin().ascii_serialization())
        }
        _ => Err("give one scheme, host and port, such as https://app.example.com:8443"),
    }
}

impl Allowed {
    fn has_host(&self, host: &str) -> bool {
        match Host::parse(host) {
            Ok(Host::Domain(name)) => name == "localhost" || self.hosts.contains(&name),
            address => address.is_ok(),
        }
    }

    /// The origin of the page that asks, if it is another site's and is allowed.
    fn admit(&self, request: &Request) -> Result<Option<HeaderValue>, &'static str> {
        let authority = authority(request)
            .filter(|it| self.has_host(it.host()))
            .ok_or("This server does not answer to that name; see --allow-host.\n")?;
        let Some(origin) = request.headers().get(header::ORIGIN) else {
            return Ok(None);
        };
        // The scheme is left out, since a proxy in front may be the one that speaks TLS.
        let site = origin.to_str().ok().and_then(|it| it.split_once("://"));
        match site {
            Some((_, site)) if authority == site => Ok(None),
            _ if self.origins.iter().any(|it| it == origin) => Ok(Some(origin.clone())),
            _ => Err("This server does not answer pages of that origin; see --allow-origin.\n"),
        }
    }
}

/// HTTP/2 has it in the target, and HTTP/1 in a header.
fn authority(request: &Request) -> Option<Authority> {
    let from_header = || {
        request
            .headers()
            .get(header::HOST)?
            .as_bytes()
            .try_into()
            .ok()
    };
    request.uri().authority().cloned().or_else(from_header)
}

pub async fn check(State(allowed): State<Arc<Allowed>>, request: Request, next: Next) -> Response {
    let response = match allowed.admit(&request) {
        Err(cause) => (StatusCode::FORBIDDEN, cause).into_response(),
        Ok(None) => next.run(request).await,
        Ok(Some(origin)) => {
            let response = match *request.method() {
                Method::OPTIONS => StatusCode::NO_CONTENT.into_response(),
                _ => next.run(request).await,
            };
            let headers = [(header::ACCESS_CONTROL_ALLOW_HEADERS, "authorization")];
            (
                headers,
                [(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)],
                response,
            )
                .into_response()
        }
    };
    (ON_EVERY_REPLY, response).into_response()
}
