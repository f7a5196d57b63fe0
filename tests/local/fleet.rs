//! `cp.push`, `--out=csv`, `salina ssh` and the functions that look at a machine.

use serde_json::json;

use crate::project::Project;

fn receiving(ids: &[&str]) -> Project {
    let project = Project::locals(ids);
    project.write("master", "file_recv_dir: in");
    project
}

#[test]
fn files_arrive_exactly_in_their_hosts_folders() {
    let project = receiving(&["web1", "web2"]);
    project.sh(r#"mkdir -p logs/old; cd logs; : >empty; mkfifo pipe; ln -s nowhere dangling
        head -c 5242880 /dev/urandom >old/big.log; printf 'a\r\n\0' >"$(printf 'odd \377\n.log')"; cd ..
        salina '*' cp.push_dir "$(pwd -P)/logs"; rm logs/pipe logs/dangling
        for id in web1 web2; do diff -r logs "in/$id$(pwd -P)/logs"; done"#);
    let found = project.sh(
        r#"rm -r in; salina web1 cp.push_dir "$PWD/logs" 'glob=b*' upload_path=/some >&2
        find in -type f -perm 600"#,
    );
    assert_eq!(found, "in/web1/some/old/big.log");

    project.write("kept", "words").write(
        "states/take.sls",
        "take: {module.run: [{cp.push: [path: '@DIR@/kept', upload_path: taken, remove_source: True]}]}",
    );
    project
        .run(&["web1", "state.apply", "take", "test=True"])
        .exits(0);
    assert!(!project.path("in/web1/taken").exists());
    project
        .run(&["web1", "state.apply", "take"])
        .exits(0)
        .mentions("in/web1");
    assert_eq!(project.read("in/web1/taken"), "words");
    assert!(!project.path("kept").exists());
}

#[test]
fn a_refused_push_says_why_and_keeps_its_source() {
    let project = receiving(&["web1"]);
    project.sh("truncate -s 9M big");
    let push =
        |words: &str| project.try_sh(&format!("salina web1 cp.push {words} remove_source=True"));
    push("big").exits(20).mentions("not an absolute path");
    push("$PWD/none").exits(20).mentions("No such file");
    push("$PWD").exits(20).mentions("not a regular file");
    push("$PWD/big upload_path=../web2/x")
        .exits(20)
        .mentions("`..`");
    project.write("master", "file_recv_dir: in\nfile_recv_max_size: 1");
    push("$PWD/big").exits(20).mentions("file_recv_max_size");
    project.write("master", "file_recv_dir: in\nfile_recv: False");
    push("$PWD/big").exits(20).mentions("no host may push");

    project.write("master", "file_recv_dir: in").write(
        "states/_modules/m.py",
        "def send(path):\n    return __salt__['cp.push'](path)\n",
    );
    project
        .try_sh("salina web1 m.send $PWD/big")
        .exits(20)
        .mentions("only while a job");
    assert_eq!(project.sh("find big in -type f"), "big");
}

#[test]
fn a_cut_link_leaves_the_earlier_file_and_nothing_else() {
    let project = receiving(&[]);
    // The link carries two megabytes from the host, and ends.
    let link =
        r#"mkfifo pipe$$; exec 3<&0; "$@" <&3 >pipe$$ & exec stdbuf -o0 head -c 2000000 <pipe$$"#;
    project.write("link", link);
    project.write(
        "roster",
        "web1: {transport: command, command: [sh, '@DIR@/link']}",
    );
    project
        .write("in/web1/big", "earlier")
        .sh("truncate -s 9M big");
    project
        .try_sh("salina web1 cp.push $PWD/big upload_path=big remove_source=True")
        .exits(20)
        .mentions("its files go to");
    assert_eq!(project.sh("find big in -type f"), "big\nin/web1/big");
    assert_eq!(project.read("in/web1/big"), "earlier");
}

#[test]
fn csv_has_one_heading_and_no_formula() {
    let project = Project::locals(&["web1", "web2"]);
    let run = project.run(&["--out=csv", "*", "test.echo", "=1+1"]);
    assert_eq!(run.exits(0).stdout, "Host,Value\nweb1,'=1+1\nweb2,'=1+1\n");
}

#[test]
fn a_shell_passes_on_its_streams_and_exit_code() {
    let project = Project::locals(&["web1", "web2"]);
    let run = project.try_sh("printf 'in' | salina ssh web1 -- cat -u ';' exit 7");
    assert_eq!(run.exits(7).stdout, "in");
    project
        .try_sh("echo 'exit 9' | SHELL=/bin/sh salina ssh web1")
        .exits(9);
    for (words, cause) in [
        ("'web*' touch made", "matches 2"),
        ("web1 touch -i made", "within the command"),
        ("web1 touch -r made", "within the command"),
        ("web1 touch made test=True", "no preview"),
        ("--confirm web1 touch made", "--confirm is for jobs"),
    ] {
        project
            .try_sh(&format!("salina ssh {words}"))
            .exits(64)
            .mentions(cause);
    }
    project.write("master", "publisher_acl_blacklist: {modules: [cmd]}");
    project
        .run(&["ssh", "web1", "touch made"])
        .exits(1)
        .mentions("blacklisted");
    assert!(!project.path("made").exists());

    project.write("master", "").write(
        "roster",
        "box: {transport: command, command: [env, PLACE=box]}",
    );
    project
        .run(&["ssh", "box", "echo in $PLACE; exit 3"])
        .exits(3)
        .mentions("in box");
}

#[test]
#[cfg(target_os = "linux")]
fn a_listening_process_is_found_and_described() {
    let (project, pid) = (Project::local(), std::process::id());
    let ask = |words: &[&str]| {
        project
            .run_json(&[&["local"], words].concat())
            .exits(0)
            .host("local")
    };
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let sockets = ask(&["network.netstat"]);
    let is_ours =
        |it: &&serde_json::Value| it["local-address"] == address && it["state"] == "LISTEN";
    let socket = sockets.as_array().unwrap().iter().find(is_ours).unwrap();
    assert_eq!(socket["remote-address"], "0.0.0.0:*");

    let info = ask(&["ps.proc_info", &pid.to_string()]);
    assert_eq!(info["cmdline"], json!(Vec::from_iter(std::env::args())));
    assert_eq!(info["ppid"], std::os::unix::process::parent_id());
    assert!(info.get("environ").is_none());
    let found = ask(&["ps.pgrep", info["name"].as_str().unwrap()]);
    assert!(found.as_array().unwrap().contains(&json!(pid)));
}
