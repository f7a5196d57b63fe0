//! Asking a server for JSON.

use percent_encoding::utf8_percent_encode;

use crate::system::Observe;
use crate::system::http::{self, IN_PATH, Request, Response};
use crate::value::{Value, json};

/// As Python's `urllib.parse.quote`.
pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, IN_PATH).to_string()
}

/// The answer whatever its status, and its body if that is JSON.
pub fn exchange(request: &Request) -> Result<(Response, Result<Value, json::Error>), http::Error> {
    let mut body = Vec::new();
    let response = request.send(&Observe::default(), &mut body)?;
    Ok((response, json::load_bytes(&body)))
}
