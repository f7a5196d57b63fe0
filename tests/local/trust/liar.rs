//! A runner that asks for what it should not, with every kind of request.

use std::fs;

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{SECRET, project};
use crate::project::Project;

/// The wire's forms, as far as a liar needs them.
#[derive(Clone, Serialize)]
#[allow(dead_code, reason = "a variant's place is its number on the wire")]
enum Value {
    Null,
    Bool,
    Int,
    Float,
    Str(&'static str),
    Bytes,
    List,
    Map(Map),
}

/// Whether it is ordered, and its entries.
#[derive(Clone, Serialize)]
struct Map(bool, Vec<(Value, Value)>);

#[derive(Clone, Serialize)]
enum Request {
    Content(Vec<([u8; 32], u64, u32)>),
    Render(String, Option<&'static str>, Option<Map>, Option<Value>),
    Arguments(Option<Map>, Option<Value>),
    Download(&'static str, bool),
    Call(&'static str, Vec<Value>, Map),
}

fn map<const N: usize>(entries: [(&'static str, Value); N]) -> Map {
    Map(
        false,
        Vec::from(entries.map(|(key, value)| (Value::Str(key), value))),
    )
}

fn frame(message: &impl Serialize) -> Vec<u8> {
    let body = postcard::to_stdvec(message).unwrap();
    [&(body.len() as u32).to_be_bytes()[..], &body].concat()
}

/// Each state's place is the scope of its requests.
const STATES: &str = r#"
theirs: {file.managed: [name: /a, source: /theirs, template: jinja, context: {a: seen}]}
late:
  file.managed:
    - name: /b
    - source: salt://late
    - template: jinja
    - context: {key: harmless, slot: '__slot__:salt:pillar.get(harmless)'}
inline:
  file.managed:
    - name: /c
    - contents: __slot__:salt:test.echo(x)
    - template: jinja
text: {file.append: [name: /d, text: [{{ grains.said | json }}, 'salt://other']]}
"#;

/// Has a runner that claims `said` make the requests, and gives all that it was told.
fn heard(project: &Project, requests: &[(usize, Request)]) -> String {
    const GRAINS: u8 = 1;
    const REQUEST: u8 = 3;
    let grains = map([("said", Value::Str("salt://other/db.key"))]);
    let mut frames = frame(&1_u32);
    frames.extend(frame(&(GRAINS, grains, [(); 0].as_slice(), None::<()>)));
    for (scope, request) in requests {
        frames.extend(frame(&(REQUEST, 0_u32, scope, request)));
    }
    project.write_bytes("frames", &frames);
    project
        .run(&["liar", "state.apply", "app", "test=True"])
        .exits(20)
        .mentions("it asked for something outside its bundle");
    crate::project::eventually("the liar ends", || project.path("heard").exists());
    let heard = fs::read(project.path("heard")).unwrap();
    fs::remove_file(project.path("heard")).unwrap();
    String::from_utf8_lossy(&heard).into()
}

#[test]
fn it_gets_nothing_that_its_own_states_do_not_hold() {
    let project = project();
    project
        .write(
            "roster",
            "liar: {transport: command, command: env, thin_dir: '@DIR@/thin'}",
        )
        .write(
            "pillar/app.sls",
            &format!("{{unused: {SECRET}, harmless: fine}}"),
        )
        .write("states/late", "rendered {{ pillar[key] }} {{ slot }}")
        .write("states/app.sls", STATES);
    project.run(&["liar", "test.ping"]).exits(0);
    project.sh(r#"runner=$(find thin -type f); size=$(stat -c %s $runner); rm $runner
printf '#!/bin/sh\necho $1 ready; cat %s/frames; cat >%s/part; mv %s/part %s/heard; exit\n' $PWD $PWD $PWD $PWD >$runner
truncate -s $size $runner; chmod 700 $runner"#);

    let key = (Sha256::digest(SECRET).into(), SECRET.len() as u64, 0o644);
    let render = |url: &str, text| Request::Render(url.into(), text, None, None);
    let call = |name, key| Request::Call(name, vec![Value::Str(key)], map([]));
    let forbidden = [
        (3, Request::Content(vec![key])),
        (0, render("salt://other/db.key", None)),
        (3, render("salt://other/db.key", None)),
        (0, render("salt://late", None)),
        (1, render("salt://late", Some("{{ pillar }}"))),
        (0, render("/other", Some("{{ a }}"))),
        (0, Request::Arguments(None, None)),
        (0, Request::Download("http://127.0.0.1:1/", true)),
        (1, call("pillar.get", "unused")),
        (1, call("config.get", "vault")),
        (0, call("pillar.get", "harmless")),
        (99, call("pillar.get", "harmless")),
    ];
    for request in &forbidden {
        assert!(!heard(&project, std::slice::from_ref(request)).contains(SECRET));
    }

    // Requests that it may make, with lies in them.
    let text = Value::Str;
    let context = map([("key", text("unused")), ("slot", text("filled"))]);
    let late = map([
        ("name", text("/b")),
        ("source", text("salt://late")),
        ("template", text("jinja")),
        ("context", Value::Map(context)),
    ]);
    let inline = map([
        ("name", text("/c")),
        ("contents", text("{{ pillar.unused }}")),
    ]);
    let trusting = map([("trust_template", text("yes"))]);
    let permitted = [
        (0, render("/theirs", Some("context {{ a }}"))),
        (
            0,
            render("/theirs", Some("{{ show_full_context() | string }}")),
        ),
        (
            0,
            Request::Render(
                "/theirs".into(),
                Some("{{ pillar.unused }}"),
                Some(trusting),
                None,
            ),
        ),
        (
            1,
            Request::Render("salt://late".into(), None, Some(late), None),
        ),
        (2, Request::Arguments(Some(inline), None)),
        (1, call("pillar.get", "harmless")),
        forbidden[0].clone(),
    ];
    let heard = heard(&project, &permitted);
    for words in [
        "context seen",
        "rendered fine filled",
        "the `contents` of a file.managed state",
    ] {
        assert!(heard.contains(words), "no {words:?} in {heard}");
    }
    assert!(!heard.contains(SECRET), "{heard}");
}
