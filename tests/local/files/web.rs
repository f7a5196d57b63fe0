//! Downloads and requests, against servers on the loopback interface.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde_json::json;
use sha2::{Digest, Sha256};

use super::archives::tar;
use super::{apply, assert_fails, converge, names_in};
use crate::project::Project;

/// Gives each of these answers once, and reports each request. Then the port is closed.
fn serve(answers: Vec<Vec<u8>>) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = format!("http://localhost:{}", listener.local_addr().unwrap().port());
    let (requests, received) = channel();
    std::thread::spawn(move || {
        for (answer, stream) in answers.into_iter().zip(listener.incoming()) {
            let mut stream = BufReader::new(stream.unwrap());
            let mut request = String::new();
            while stream.read_line(&mut request).unwrap() > 2 {}
            let head = request.to_lowercase();
            let length = head
                .lines()
                .find_map(|line| line.strip_prefix("content-length: "));
            let mut body = (&mut stream).take(length.map_or(0, |length| length.parse().unwrap()));
            body.read_to_string(&mut request).unwrap();
            let _ = requests.send(request);
            stream.get_mut().write_all(&answer).unwrap();
        }
    });
    (site, received)
}

fn answer(status: &str, body: &[u8]) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[test]
fn a_converged_run_downloads_nothing() {
    let project = Project::local();
    let archive = tar(&[(tar::EntryType::Regular, "app/a", "packed")]);
    let (site, _) = serve(vec![
        answer("302 Found\r\nLocation: /moved", b""),
        answer("200 OK", b"direct"),
        answer("200 OK", b"relayed"),
        answer("200 OK", &archive),
    ]);
    let source = |name: &str, content: &[u8]| json!({"name": format!("@DIR@/{name}"), "source": format!("{site}/{name}"), "source_hash": sha256(content)});
    let mut relayed = source("b", b"relayed");
    relayed["fetch_via"] = "controller".into();
    converge(
        &project,
        &[
            ("direct", "file.managed", source("a", b"direct")),
            ("relayed", "file.managed", relayed),
            ("archive", "archive.extracted", source("c.tar", &archive)),
        ],
    );
    assert_eq!(
        ["a", "b", "c.tar/app/a"].map(|name| project.read(name)),
        ["direct", "relayed", "packed"]
    );
}

#[test]
fn a_broken_download_leaves_the_old_file_and_shows_no_password() {
    let project = Project::local();
    project.write("app/conf", "old");
    let mut cut_short = answer("200 OK", b"all of the new content");
    cut_short.truncate(cut_short.len() - 5);
    let (site, requests) = serve(vec![cut_short]);
    let source = site.replace("://", "://deploy:hunter2@") + "/conf";
    let conf = json!({"name": "@DIR@/app/conf", "source": source, "skip_verify": true});
    let run = apply(&project, &[("conf", "file.managed", conf)], &[]);
    assert_fails(
        run.hides("hunter2"),
        "conf",
        "Failed to cache http://<redacted>@localhost",
    );
    assert!(
        requests
            .recv()
            .unwrap()
            .contains("Basic ZGVwbG95Omh1bnRlcjI=")
    );
    assert_eq!(project.read("app/conf"), "old");
    assert_eq!(names_in(&project, "app"), ["conf"]);
}

#[test]
fn a_query_is_repeated_until_it_succeeds_and_never_sent_by_a_preview() {
    let project = Project::local();
    let (site, requests) = serve(vec![answer("503 Busy", b""), answer("200 OK", b"ready")]);
    let query = json!({
        "name": site, "status": 200, "match": "ready", "wait_for": 60, "request_interval": 0,
        "method": "POST", "data": {"who": "a b&c"}, "header_dict": {"X-Token": "t"},
    });
    let states = [("up", "http.wait_for_successful_query", query)];
    apply(&project, &states, &["test=True"]).exits(0);
    assert!(requests.try_recv().is_err());
    apply(&project, &states, &[]).exits(0);
    let requests: Vec<_> = requests.iter().collect();
    assert_eq!(requests.len(), 2);
    assert!(requests[1].starts_with("POST / ") && requests[1].ends_with("who=a+b%26c"));
    assert!(requests[1].contains("x-token: t"));
}

#[test]
fn https_checks_the_certificate_unless_told_not_to() {
    let project = Project::local();
    project.write("served", "secure\n");
    let openssl = |arguments: &str| {
        let mut command = Command::new("openssl");
        command
            .args(arguments.split(' '))
            .current_dir(project.path(""));
        command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key";
    assert!(
        openssl(&format!("req -x509 {key} -subj /CN=localhost -out cert"))
            .wait()
            .unwrap()
            .success()
    );
    let mut server = openssl("s_server -accept 127.0.0.1:0 -cert cert -key key -WWW");
    let mut lines = BufReader::new(server.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let port = lines.find_map(|line| Some(line.strip_prefix("ACCEPT 127.0.0.1:")?.to_owned()));
    let url = format!("https://localhost:{}/served", port.unwrap());

    let file = |name: &str, verifies: bool| json!({"name": format!("@DIR@/{name}"), "source": url, "skip_verify": true, "verify_ssl": verifies});
    let run = apply(
        &project,
        &[
            ("strict", "file.managed", file("strict", true)),
            ("lax", "file.managed", file("lax", false)),
            (
                "trusted",
                "http.query",
                json!({"name": url, "status": 200, "ca_bundle": "@DIR@/cert"}),
            ),
        ],
        &[],
    );
    server.kill().unwrap();
    server.wait().unwrap();
    assert_fails(&run, "strict", "certificate");
    assert_eq!(project.read("lax"), "secure\n");
    assert_eq!(run.state("local", "trusted")["result"], true);
}
