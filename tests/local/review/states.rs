//! What `diff` says of states and files.

use serde_json::{Value, json};

use super::{commit, project};

const BEFORE: &str = "\
/etc/app.conf:
  file.managed: [source: 'salt://app.conf', template: jinja, mode: '0644']
cron: pkg.installed
restart: {cmd.run: [name: app restart]}
old-id: {user.present: [name: app]}
";
const AFTER: &str = "\
{% set mode = '0600' %}
/etc/app.conf:
  file.managed: [source: 'salt://app.conf', template: jinja, mode: '{{ mode }}']
restart: {cmd.run: [name: app reload]}
new-id: {user.present: [name: app]}
/etc/motd: {file.managed: [contents: '``` <b>']}
";

#[test]
fn each_kind_of_change_is_shown_once_for_like_hosts() {
    let project = project();
    project
        .write("states/app.sls", BEFORE)
        .write("states/app.conf", "port 80\n");
    commit(&project);
    let same = project.run(&["diff", "HEAD", "--detailed-exit-code"]);
    assert_eq!(
        same.exits(0).stdout,
        "hosts: 3, with differences: 0, with errors: 0, not fully checked: 0\n"
    );

    project
        .write("states/app.sls", AFTER)
        .write("states/app.conf", "port {{ 8000 + 80 }}\n");
    let expected = r#"2 hosts (web1, web2):
  added: file.managed /etc/motd (states/app.sls:6)
    # contents:
    @@ -0,0 +1 @@
    +``` <b>
  changed: file.managed /etc/app.conf (states/app.sls:2)
    -mode: "0644"
    +mode: "0600"
    # salt://app.conf:
    @@ -1 +1 @@
    -port 80
    +port 8080
  changed: cmd.run restart, app reload (states/app.sls:4)
    -name: "app restart"
    +name: "app reload"
  changed: user.present new-id, app (states/app.sls:5)
    -ID: "old-id"
    +ID: "new-id"
  no longer managed: pkg.installed cron (states/app.sls:3)

hosts: 3, with differences: 2, with errors: 0, not fully checked: 0
"#;
    assert_eq!(project.run(&["diff", "HEAD"]).exits(0).stdout, expected);
    project
        .run(&["diff", "HEAD", "lb1", "--detailed-exit-code"])
        .exits(0);

    let words = [
        "diff",
        "HEAD",
        "--out=json",
        "--detailed-exit-code",
        "--report=markdown=home/r.md",
    ];
    let data: Value = serde_json::from_str(&project.run(&words).exits(2).stdout).unwrap();
    assert_eq!(data["groups"][0]["hosts"], json!(["web1", "web2"]));
    let changed = &data["groups"][0]["changes"][1];
    assert_eq!(
        changed["arguments"],
        json!({"mode": {"old": "0644", "new": "0600"}})
    );
    let report = project.read("home/r.md");
    assert!(
        report.contains("**no longer managed**: pkg.installed cron"),
        "{report}"
    );
    assert!(report.contains("+``` <b>\n````\n"), "{report}");
    assert_eq!(
        project.run(&["diff", "HEAD", "--out=markdown"]).stdout,
        report
    );
    project
        .run(&["diff", "HEAD", "--report=junit=home/r.xml"])
        .exits(64);
}

#[test]
fn order_folders_and_binaries_count_and_chance_does_not() {
    let project = project();
    let rest = "/srv: {file.recurse: [source: 'salt://site']}\n\
                /salt: {file.managed: [contents: '{{ salt.random.rand_int(1, 1000000) }} {{ tplpath }}']}\n";
    project.write(
        "states/app.sls",
        &format!("a: test.nop\nb: test.nop\n{rest}"),
    );
    project
        .write("states/site/gone", "x")
        .write_bytes("states/site/logo", b"\0a");
    commit(&project);
    project.write(
        "states/app.sls",
        &format!("b: test.nop\na: test.nop\n{rest}"),
    );
    project
        .write_bytes("states/site/logo", b"\0b")
        .sh("rm states/site/gone");
    project
        .run(&["diff", "HEAD"])
        .mentions("order changed")
        .mentions("salt://site/gone: it is no longer sent")
        .mentions("salt://site/logo: it differs")
        .hides("file.managed /salt");
}

#[test]
fn what_needs_the_host_is_not_checked_and_never_taken_for_removed() {
    let project = project();
    commit(&project);
    let asks = "{% if salt['cmd.run']('touch @DIR@/home/ran') %}{% endif %}\napp: test.nop\n";
    project.write("states/top.sls", "base:\n  'web*': [app, more]\n");
    project
        .write("states/app.sls", asks)
        .write("states/more.sls", "more: test.nop");
    project
        .run(&["diff", "HEAD"])
        .exits(0)
        .mentions("not checked: cannot render states/app.sls, line 1")
        .mentions("added: test.nop more")
        .hides("no longer managed");
    commit(&project);
    project
        .run(&["diff", "HEAD", "--detailed-exit-code"])
        .exits(2);
    assert!(!project.path("home/ran").exists());

    project.write("states/top.sls", "base:\n  'G@role:db': [more]\n");
    commit(&project);
    project.write("states/more.sls", "other: test.nop");
    let run = project.run(&["diff", "HEAD", "--detailed-exit-code"]);
    run.exits(2)
        .mentions("not checked: what depends on the grains `role`");
    project.write("home/grains", "role: web\nlb1: {role: db}");
    let run = project.run(&["diff", "HEAD", "--grains=home/grains"]);
    run.mentions("lb1:\n  added: test.nop other")
        .mentions("not fully checked: 0");
}

#[test]
fn a_fault_of_the_working_tree_fails_and_one_of_the_revision_does_not() {
    let project = project();
    commit(&project);
    project.write("states/app.sls", "{{ nothing }}");
    let run = project.run(&["diff", "HEAD"]);
    run.exits(20)
        .mentions("error: cannot render states/app.sls")
        .hides("no longer managed");
    commit(&project);
    project.write("states/app.sls", "app: test.nop");
    let run = project.run(&["diff", "HEAD"]);
    run.exits(0)
        .mentions("not checked: at HEAD: cannot render states/app.sls");
}

#[test]
fn changed_python_is_not_checked() {
    let project = project();
    project.write(
        "states/_grains/rack.py",
        "def rack():\n    return {'rack': 1}\n",
    );
    commit(&project);
    project.write(
        "states/_grains/rack.py",
        "def rack():\n    return {'rack': 2}\n",
    );
    let run = project.run(&["diff", "HEAD", "--detailed-exit-code"]);
    run.exits(2)
        .mentions("not checked: what _grains/rack.py does on a host");
}
