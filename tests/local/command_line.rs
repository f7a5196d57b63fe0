//! Flags, output, exit codes and the example tree.

use std::process::Command;

use serde_json::json;

use crate::project::{Project, Run};

const STATES: &str = "\
greet:
  cmd.run:
    - name: echo one; echo two
quiet: test.nop
broken:
  test.fail_without_changes:
    - comment: |
        first line
        second line
";

/// Takes out what differs from run to run.
fn steady(text: &str) -> String {
    let varies = |line: &&str| {
        ["Started:", "Duration:", "run time:"]
            .iter()
            .any(|w| line.contains(w))
    };
    let mut lines: Vec<_> = text
        .lines()
        .filter(|line| !varies(line))
        .map(str::trim_end)
        .collect();
    if let Some(at) = lines.iter().position(|line| line.ends_with(" pid:")) {
        lines.remove(at + 1);
    }
    lines.join("\n")
}

#[test]
fn the_readme_demo_writes_only_its_scratch_folder_and_then_nothing() {
    let project = Project::under(Vec::new());
    let mut copy = Command::new("cp");
    copy.args(["-r", "states", "pillar"]).arg(project.path(""));
    assert!(
        copy.current_dir(env!("CARGO_MANIFEST_DIR"))
            .status()
            .unwrap()
            .success()
    );
    for (name, text) in [
        ("roster.example", include_str!("../../roster.example")),
        (
            "states/demo/init.sls",
            include_str!("../../states/demo/init.sls"),
        ),
    ] {
        project.write(name, &text.replace("/tmp/salina-demo", "@DIR@/scratch"));
    }
    let words = "--roster-file roster.example local state.apply demo";
    let line = format!("XDG_STATE_HOME=/tmp/salina-demo cargo run -- {words}");
    assert!(include_str!("../../README.md").contains(&line));
    let demo = || {
        let mut command = project.command(&["--out=json"]);
        command
            .args(words.split(' '))
            .env("XDG_STATE_HOME", project.path("scratch"));
        Run::from(command.output().unwrap())
    };

    assert_eq!(demo().exits(0).changed("local").len(), 3);
    assert!(
        project
            .read("scratch/greetings/hello.txt")
            .starts_with("Hello, world. This is local")
    );
    assert_eq!(demo().exits(0).changed("local"), [""; 0]);
    assert_eq!(std::fs::read_dir(project.path("home")).unwrap().count(), 0);
}

#[test]
fn states_are_shown_as_salt_shows_them() {
    let project = Project::local();
    project.write("states/app.sls", STATES);
    let run = project.run(&["local", "state.apply", "app"]);
    assert_eq!(run.exits(20).stderr, "");
    assert_eq!(steady(&run.stdout), steady(include_str!("highstate.txt")));

    let terse = project.run(&[
        "local",
        "state.apply",
        "app",
        "--state-output=mixed",
        "--state-verbose=False",
    ]);
    terse.mentions("  Name: echo one; echo two - Function: cmd.run - Result: Changed - Started: ");
    terse.mentions("          ID: broken").hides("quiet");
}

#[test]
fn values_parse_as_yaml_and_options_stand_anywhere() {
    let project = Project::local();
    let words = [
        "local",
        "--out",
        "json",
        "test.arg",
        "-5",
        "yes",
        "a: b",
        "-s",
        "x=[1, {y: 0644}]",
        "ls --all=1",
    ];
    let expected =
        json!({"args": [-5, true, "a: b", "ls --all=1"], "kwargs": {"x": [1, {"y": 644}]}});
    assert_eq!(project.run(&words).exits(0).host("local"), expected);

    let shown = |format: &str| {
        project
            .run(&[
                "local",
                "test.echo",
                "{b: [1, 'x\\y', {c: ~}], a: é}",
                format,
            ])
            .stdout
    };
    assert_eq!(
        shown("--out=yaml"),
        "local:\n  a: é\n  b:\n  - 1\n  - x\\y\n  - c: null\n"
    );
    assert_eq!(
        shown("--out=txt"),
        "local: {'b': [1, 'x\\\\y', {'c': None}], 'a': 'é'}\n"
    );
    assert_eq!(shown("--out=quiet"), "");
    let nested = "local:\n    ----------\n    a:\n        é\n    b:\n        - 1\n        - x\\y\n        \
                  |_\n          ----------\n          c:\n              None\n";
    assert_eq!(shown("--out=nested"), nested);
}

#[test]
fn exit_codes_are_those_of_salt_ssh() {
    let project = Project::local();
    project.run(&["local", "test.ping"]).exits(0);
    project.run(&["local", "cmd.run", "exit 3"]).exits(20);
    project
        .run(&["local", "-r", "exit 3"])
        .exits(20)
        .mentions("retcode");
    project
        .run(&["local", "test.pnig"])
        .exits(20)
        .mentions("did you mean `test.ping`?");
    project
        .run(&["local", "state.apply", "tset=True"])
        .exits(20)
        .mentions("did you mean `test`?");
    project
        .run(&["locl", "test.ping"])
        .exits(1)
        .mentions("did you mean `local`?");
    project.run(&["-E", "(", "test.ping"]).exits(1);
    project.run(&["local"]).exits(64);
    project
        .run(&["local", "test.ping", "--max-procs=0"])
        .exits(64);
    project
        .run(&["local", "test.ping", "--statik"])
        .exits(64)
        .mentions("--static");
    project.run(&["--help"]).exits(0).mentions("Examples:");
}

#[test]
fn a_saltfile_gives_defaults_that_flags_override() {
    let project = Project::local();
    project.write("hosts", "other: {transport: local}\n");
    project.write(
        "Saltfile",
        "salt-ssh:\n  roster_file: hosts\n  output: json\n  static: true\n  pki_dir: pki\n",
    );
    let run = project.run(&["*", "test.ping"]);
    assert_eq!(
        run.exits(0)
            .mentions("`pki_dir` is no option")
            .host("other"),
        true
    );
    assert_eq!(
        project.run(&["*", "test.ping", "--out=txt"]).stdout,
        "other: True\n"
    );

    project.write("Saltfile", "salt-ssh:\n  ssh_max_procs: many\n");
    project
        .run(&["*", "test.ping"])
        .exits(1)
        .mentions("Saltfile")
        .mentions("many");
    project.write("Saltfile", "salt-ssh:\n  ssh_passwd: plum\n bad: [\n");
    project
        .run(&["*", "test.ping"])
        .exits(1)
        .mentions("Saltfile, line 3")
        .hides("plum");
}

#[test]
fn one_hosts_failure_stops_no_other_and_leaves_it_untouched() {
    let project = Project::local();
    let entry = |id: &str| {
        format!("{id}: {{transport: local, minion_opts: {{cachedir: '@DIR@/home/{id}'}}}}\n")
    };
    project.write(
        "roster",
        &(entry("good") + &entry("bad") + "closed: {host: 127.0.0.1, port: 1}\n"),
    );
    project.write(
        "states/app.sls",
        "{% set proxy = {'path': '/x'} %}\n@DIR@/{{ grains.id }}: file.touch\n\
         {% if grains.id == 'bad' %}\nx: {test.nop: [name: {{ proxy.pth }}]}\n{% endif %}\n",
    );
    let run = project.run(&["*", "state.apply", "app"]);
    run.exits(20).mentions("closed: cannot ").mentions(
        "bad: cannot render states/app.sls, line 4\n    4 | x: {test.nop: [name: {{ proxy.pth }}]}\n  \
         `proxy` has no key `pth`\n  hint: did you mean `path`?",
    );
    assert!(project.path("good").exists() && !project.path("bad").exists());
}

#[test]
fn a_hosts_text_cannot_control_the_terminal() {
    let project = Project::local();
    let command = r"printf '\033]0;title\007\302\233x'";
    for format in ["nested", "json", "yaml", "txt", "raw"] {
        let run = project.run(&["local", "cmd.run", command, "--out", format]);
        run.exits(0)
            .mentions("title")
            .hides("\x1b")
            .hides("\x07")
            .hides("\u{9b}");
    }
}

#[test]
fn progress_and_the_summary_show_on_a_terminal_and_stay_out_of_the_result() {
    let project = Project::local();
    project.write(
        "roster",
        "one: {transport: local}\ntwo: {transport: local}\n",
    );
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut command = project.command(&["*", "test.sleep", "1", "--out=txt"]);
    command
        .env("TERM", "xterm")
        .stdout(std::process::Stdio::piped());
    let child = command.stderr(terminal.slave).spawn().unwrap();
    drop(command);
    let mut screen = Vec::new();
    // Reading ends in an error once the program has closed the terminal.
    let _ = std::io::Read::read_to_end(&mut std::fs::File::from(terminal.master), &mut screen);
    let screen = String::from_utf8_lossy(&screen);
    for words in ["0/2 hosts done", "one: test.sleep", "Host", "Result"] {
        assert!(screen.contains(words), "no {words} in {screen}");
    }
    let mut lines: Vec<_> = Run::from(child)
        .exits(0)
        .stdout
        .lines()
        .map(String::from)
        .collect();
    lines.sort();
    assert_eq!(lines, ["one: True", "two: True"]);
}

#[test]
fn sys_doc_shows_arguments_and_an_example() {
    let project = Project::local();
    let doc = project.run(&["run", "sys.doc", "cmd.script"]);
    doc.exits(0)
        .mentions("(state)")
        .mentions("(function)")
        .mentions("- `cwd`: ")
        .mentions("```yaml");
    project
        .run(&["run", "sys.doc", "file.manged"])
        .exits(1)
        .mentions("`file.managed`");
}
