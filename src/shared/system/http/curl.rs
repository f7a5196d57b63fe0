//! HTTP through the machine's curl.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use super::{Error, PATIENCE, Request, Response};
use crate::system::Observe;

/// How curl ends at a redirect, whose body it has dropped, when it may follow none.
const REDIRECTED: i32 = 47;

pub fn send(
    curl: &Path,
    machine: &Observe,
    request: &Request,
    body: &mut dyn Write,
) -> Result<Response, Error> {
    // The options go in a private file, since a URL or a header may hold a secret.
    let scratch = crate::system::files::private_folder()?;
    let options = scratch.path().join("options");
    fs::write(&options, configuration(request, scratch.path())?)?;

    let mut command = Command::new(curl);
    command.arg("--disable").arg("--config").arg(options);
    command.env_clear().envs(machine.variables());
    command.stdin(Stdio::null());
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let output = child.stdout.take();
    let copied = output.map(|mut output| io::copy(&mut output, body));
    let ended = child.wait_with_output()?;
    copied.transpose()?;
    if !matches!(ended.status.code(), Some(0 | REDIRECTED)) {
        let complaint = String::from_utf8_lossy(&ended.stderr);
        return Err(Error::Failed(complaint.trim().into()));
    }
    let headers = fs::read(scratch.path().join("headers"))?;
    Ok(last_response(&headers))
}

fn configuration(request: &Request, scratch: &Path) -> io::Result<String> {
    let mut text = String::from("silent\nshow-error\nlocation\nmax-redirs = 0\ngloboff\n");
    if !request.verify_ssl {
        text.push_str("insecure\n");
    }
    if request.method == "HEAD" {
        text.push_str("head\noutput = /dev/null\n");
    }
    let mut set = |name: &str, value: &str| {
        let escaped = value.replace('\\', r"\\").replace('"', r#"\""#);
        let one_line = escaped.replace(['\r', '\n'], " ");
        text.push_str(&format!("{name} = \"{one_line}\"\n"));
    };
    set("url", &request.url);
    set("proto", "=http,https,ftp");
    set("dump-header", &scratch.join("headers").to_string_lossy());
    set("connect-timeout", &PATIENCE.as_secs().to_string());
    match request.timeout {
        Some(timeout) => set("max-time", &timeout.as_secs_f64().to_string()),
        None => set("speed-time", &PATIENCE.as_secs().to_string()),
    }
    if request.body.is_some() || !matches!(&*request.method, "GET" | "HEAD") {
        set("request", &request.method);
    }
    for (name, value) in &request.headers {
        set("header", &format!("{name}: {value}"));
    }
    if let Some(bundle) = &request.ca_bundle {
        set("cacert", bundle);
    }
    if let Some(content) = &request.body {
        let path = scratch.join("body");
        fs::write(&path, content)?;
        set("data-binary", &format!("@{}", path.display()));
    }
    Ok(text)
}

/// curl lists the answers of a proxy, and interim ones, too. FTP has no status, so success there is 200.
fn last_response(headers: &[u8]) -> Response {
    let mut response = Response {
        status: 200,
        headers: Vec::new(),
    };
    for line in headers.split(|byte| *byte == b'\n') {
        let text = String::from_utf8_lossy(line);
        if text.starts_with("HTTP/") {
            let status = text
                .split_whitespace()
                .nth(1)
                .and_then(|code| code.parse().ok());
            response.status = status.unwrap_or_default();
            response.headers.clear();
        } else if let Some(colon) = line.iter().position(|byte| *byte == b':') {
            let name = String::from_utf8_lossy(&line[..colon]);
            response.add_header(&name, line[colon + 1..].trim_ascii());
        }
    }
    response
}
