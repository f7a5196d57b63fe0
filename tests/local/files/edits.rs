//! Edits in place, where Salt would lose data or never converge.

use std::fs;

use serde_json::json;

use super::{apply, assert_fails, converge};
use crate::project::Project;

#[test]
fn an_edit_keeps_stray_bytes_line_endings_and_hard_links() {
    let project = Project::local();
    project.write_bytes("conf", b"# caf\xe9\r\nport=1\r\n");
    fs::hard_link(project.path("conf"), project.path("twin")).unwrap();
    let name = "@DIR@/conf";
    converge(
        &project,
        &[
            (
                "replace",
                "file.replace",
                json!({"name": name, "pattern": "=1", "repl": "=2"}),
            ),
            (
                "append",
                "file.append",
                json!({"name": name, "text": "a=(é", "ignore_whitespace": false}),
            ),
            (
                "keyvalue",
                "file.keyvalue",
                json!({"name": name, "key": "b", "value": 3, "append_if_not_found": true}),
            ),
        ],
    );
    let expected = [b"# caf\xe9\r\nport=2\r\n", "a=(é\r\nb=3\r\n".as_bytes()].concat();
    assert_eq!(fs::read(project.path("twin")).unwrap(), expected);
}

#[test]
fn every_edit_converges() {
    let project = Project::local();
    project
        .write("a", "x 1\nx 2\n")
        .write("b", "body")
        .write("c", "#one\ntwo\n")
        .write("d", "[a]\n");
    let line = |mode: &str, place: &str, value: &str, content: &str| json!({"name": "@DIR@/a", "mode": mode, place: value, "content": content});
    converge(
        &project,
        &[
            ("replace", "file.line", line("replace", "match", "^x", "y")),
            (
                "start",
                "file.line",
                line("insert", "location", "start", "top"),
            ),
            (
                "lines",
                "file.line",
                line("ensure", "after", "^top", "one\ntwo"),
            ),
            (
                "header",
                "file.prepend",
                json!({"name": "@DIR@/b", "text": ["head", "body"], "header": true}),
            ),
            (
                "comment",
                "file.comment",
                json!({"name": "@DIR@/c", "regex": "(?i)^.*O"}),
            ),
            (
                "sections",
                "ini.sections_present",
                json!({"name": "@DIR@/d", "sections": ["a", "b"]}),
            ),
            (
                "created",
                "file.line",
                json!({"name": "@DIR@/e", "create": true, "mode": "insert", "location": "end", "content": "e"}),
            ),
        ],
    );
    let texts = ["a", "b", "c", "d", "e"].map(|name| project.read(name));
    assert_eq!(
        texts,
        [
            "top\none\ntwo\ny\ny\n",
            "head\nbody\nbody",
            "#one\n#two\n",
            "[a]\n\n[b]\n",
            "e"
        ]
    );
}

#[test]
fn a_value_never_becomes_another_line() {
    let project = Project::local();
    project.write("conf", "a=1\n");
    let (name, value) = ("@DIR@/conf", "2\nadmin=yes");
    let run = apply(
        &project,
        &[
            (
                "keyvalue",
                "file.keyvalue",
                json!({"name": name, "key": "a", "value": value}),
            ),
            (
                "ini",
                "ini.options_present",
                json!({"name": name, "sections": {"a": value}}),
            ),
        ],
        &[],
    );
    assert_fails(&run, "keyvalue", "one line");
    assert_fails(&run, "ini", "not indented");
    assert_eq!(project.read("conf"), "a=1\n");
}

#[test]
fn data_is_merged_into_toml_and_written_as_pairs() {
    let project = Project::local();
    project.write("a.toml", "mine = 1\n[log]\nlevel = \"info\"\n");
    let toml = json!({"name": "@DIR@/a.toml", "serializer": "toml", "dataset": {"log": {"level": "warn"}}, "merge_if_exists": true});
    let pairs = json!({"name": "@DIR@/a.env", "serializer": "keyvalue", "dataset": {"A": "b c"}, "serializer_opts": [{"quoting": true}]});
    converge(
        &project,
        &[
            ("toml", "file.serialize", toml),
            ("pairs", "file.serialize", pairs),
        ],
    );
    assert_eq!(
        project.read("a.toml"),
        "mine = 1\n\n[log]\nlevel = \"warn\"\n\n"
    );
    assert_eq!(project.read("a.env"), "A='b c'\n");
}

#[test]
fn a_byte_order_mark_stays_in_front_and_hides_no_first_line() {
    let project = Project::local();
    project.write("conf", "\u{feff}a=1\n");
    project.write_bytes("wide", b"\xfe\xff\0a\0\n");
    let name = "@DIR@/conf";
    converge(
        &project,
        &[
            (
                "keyvalue",
                "file.keyvalue",
                json!({"name": name, "key": "a", "value": 2}),
            ),
            (
                "prepend",
                "file.prepend",
                json!({"name": name, "text": "top"}),
            ),
            (
                "append",
                "file.append",
                json!({"name": "@DIR@/wide", "text": "b"}),
            ),
        ],
    );
    assert_eq!(project.read("conf"), "\u{feff}top\na=2\n");
    assert_eq!(
        fs::read(project.path("wide")).unwrap(),
        b"\xfe\xff\0a\0\n\0b\0\n"
    );
    let unmark = json!({"name": name, "pattern": "^\\ufeff", "repl": ""});
    converge(&project, &[("unmark", "file.replace", unmark)]);
    assert_eq!(project.read("conf"), "top\na=2\n");
}

#[test]
fn a_key_is_found_however_its_line_is_spaced() {
    let project = Project::local();
    project.write("equals", "a = 1\n  b=1\nab=1\n");
    project.write("spaces", "Port\t1\nMatch all\n  Port 3\n");
    let set = |name: &str, separator: &str, pairs| json!({"name": format!("@DIR@/{name}"), "separator": separator, "key_values": pairs, "append_if_not_found": true});
    converge(
        &project,
        &[
            (
                "equals",
                "file.keyvalue",
                set("equals", "=", json!({"a": 2, "b": 2})),
            ),
            (
                "spaces",
                "file.keyvalue",
                set("spaces", " ", json!({"Port": 2})),
            ),
        ],
    );
    assert_eq!(project.read("equals"), "a = 2\n  b=2\nab=1\n");
    assert_eq!(project.read("spaces"), "Port\t2\nMatch all\n  Port 3\n");
}

#[test]
fn a_block_is_not_taken_for_one_with_a_longer_name() {
    let project = Project::local();
    let other = "# begin app-2\nother\n# end app-2\n";
    project.write("conf", other);
    let block = |content: &str| json!({"name": "@DIR@/conf", "marker_start": "# begin app", "marker_end": "# end app", "content": content, "append_if_not_found": true});
    converge(&project, &[("block", "file.blockreplace", block("own"))]);
    let run = apply(
        &project,
        &[("block", "file.blockreplace", block("# end app here"))],
        &[],
    );
    assert_fails(&run, "block", "would not be found again");
    assert_eq!(
        project.read("conf"),
        format!("{other}# begin app\nown\n# end app\n")
    );
}

#[test]
fn a_merge_reads_an_ini_file_with_its_defaults() {
    let project = Project::local();
    project.write("conf", "[web]\nroot = %(base)s/www\n");
    let merge = json!({
        "name": "@DIR@/conf", "serializer": "configparser", "merge_if_exists": true,
        "dataset": {"web": {"port": 80}}, "deserializer_opts": [{"defaults": {"base": "/srv"}}],
    });
    converge(&project, &[("merge", "file.serialize", merge)]);
    assert_eq!(
        project.read("conf").trim_end(),
        "[web]\nroot = /srv/www\nbase = /srv\nport = 80"
    );
}
