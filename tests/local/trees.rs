//! Where states and pillar come from: git, external sources and the cache; and `salina run`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::project::{Project, Run};

const COMMIT: &str = "git -C origin add .; git -C origin -c user.name=test -c user.email=test@example.org commit -qm next";

fn with_gitfs() -> Project {
    let project = Project::local();
    project.write("origin/app.sls", "one: test.nop\n");
    project.sh(&format!(
        "git init -q -b master origin; {COMMIT}; git -C origin branch qa"
    ));
    let master = "fileserver_backend: [gitfs]\ngitfs_remotes: ['file://@DIR@/origin']\n";
    project.write("master", master);
    project
}

const SHOW: [&str; 3] = ["local", "state.show_sls", "app"];

#[test]
fn gitfs_serves_branches_as_environments() {
    let project = with_gitfs();
    project.run(&SHOW).exits(0).mentions("one");
    project.run(&["run", "fileserver.update"]).exits(0);
    assert_eq!(project.sh("salina run fileserver.envs"), "- base\n- qa");
    assert_eq!(
        project.sh("salina run fileserver.file_list saltenv=qa"),
        "- app.sls"
    );
    project.sh("mv origin away");
    project.run(&["run", "fileserver.update"]).exits(1);
}

#[test]
fn gitfs_is_held_up_by_neither_other_runs_nor_a_killed_fetch() {
    let project = with_gitfs();
    let runs: Vec<_> = (0..4).map(|_| project.start_json(&SHOW)).collect();
    for run in runs {
        Run::from(run).exits(0).hides("warning");
    }
    let leave_locks =
        "for head in $(find home -name HEAD); do touch $(dirname $head)/packed-refs.lock; done
        for ref in $(find home -name master); do touch $ref.lock; done";
    project
        .write("origin/app.sls", "two: test.nop\n")
        .sh(&format!("{COMMIT}; {leave_locks}"));
    project.run(&SHOW).exits(0).mentions("two").hides("warning");
    project.sh(leave_locks);
    project
        .run(&["run", "cache.clear_git_lock", "gitfs"])
        .exits(0)
        .mentions("packed-refs.lock");
}

#[test]
fn http_json_is_asked_for_each_host_and_a_failing_source_fails_the_pillar() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<_> = head.take_while(|line| !line.is_empty()).collect();
            let status = if head[0].contains("/good ") {
                "200 OK"
            } else {
                "500 Broken"
            };
            let _ = write!(client, "HTTP/1.0 {status}\r\n\r\n{{\"tier\": 2}}");
        }
    });
    let project = Project::locals(&["good", "bad"]);
    project.write(
        "master",
        &format!("ext_pillar: [http_json: {{url: 'http://{address}/%s'}}]"),
    );
    let run = project.run_json(&["*", "pillar.items"]);
    assert_eq!(run.exits(20).host("good"), json!({"tier": 2}));
    assert!(run.host("bad").to_string().contains("500"));

    for (source, cause) in [
        ("cmd_yaml: exit 3", "exit code 3"),
        ("cmd_json: echo nonsense", "JSON"),
    ] {
        let run = project
            .write("master", &format!("ext_pillar: [{source}]"))
            .run(&["good", "pillar.items"]);
        run.exits(20).mentions(cause);
    }
    project
        .write("master", "ext_pillar: [mongo: {}]")
        .run(&["good", "pillar.items"])
        .mentions("mongo");
}

#[test]
fn the_pillar_cache_is_off_until_asked_for_and_private() {
    let project = Project::local();
    project.write("pillar/top.sls", "base: {'*': [app]}");
    let after_writing = |release: u32| {
        project.write("pillar/app.sls", &format!("release: {release}"));
        project
            .run_json(&["local", "pillar.get", "release"])
            .exits(0)
            .host("local")
    };
    assert_eq!([after_writing(1), after_writing(2)], [1, 2]);
    project.write("master", "pillar_cache: true");
    project.run(&["check"]).exits(0);
    assert_eq!([after_writing(3), after_writing(4)], [3, 3]);
    assert_eq!(project.sh("find home/.cache/salina -perm /077"), "");
    assert_eq!(
        project
            .run_json(&["local", "saltutil.refresh_pillar"])
            .host("local"),
        true
    );
    assert_eq!(after_writing(5), 5);
    project.run(&["run", "pillar.clear_pillar_cache"]).exits(0);
    assert_eq!(after_writing(6), 6);
    project.write("master", "pillar_cache: true\npillar_cache_ttl: 0");
    assert_eq!(after_writing(7), 7);
}

#[test]
fn each_kind_of_target_works_on_the_command_line() {
    let project = Project::under(Vec::new());
    let roster = "web1: {host: 127.0.0.1, port: 1, grains: {role: web, ipv4: [10.0.0.1]}}\n\
                  db1: {host: 127.0.0.1, port: 1, grains: {role: db, ipv4: [10.1.0.1]}}\nnew1: {host: 127.0.0.1, port: 1}\n";
    project
        .write("roster", roster)
        .write("master", "nodegroups: {front: 'web* or new*'}");
    project
        .write("pillar/top.sls", "base: {'db*': [db]}")
        .write(
            "pillar/db.sls",
            "tier: {{ grains.role }}-{{ grains.zone | default(1) }}",
        );
    for (flag, target, wanted) in [
        ("-G", "role:web", "web1"),
        ("-P", "role:(db|cache)", "db1"),
        ("-I", "tier:db*", "db1"),
        ("-S", "10.1.0.0/16", "db1"),
        ("-N", "front", "new1 web1"),
        ("-C", "*1 and not G@role:db", "web1"),
    ] {
        let run = project.run_json(&["-H", flag, target]);
        let hosts = run.exits(if flag == "-N" { 0 } else { 20 }).host("roster");
        let mut hosts: Vec<_> = hosts.as_object().unwrap().keys().cloned().collect();
        hosts.sort();
        assert_eq!(hosts.join(" "), wanted, "{flag}");
        assert_eq!(
            run.stderr.contains("new1"),
            flag != "-N",
            "{flag}: {}",
            run.stderr
        );
    }
    assert_eq!(
        project.sh("salina run pillar.show_pillar db1 role=db zone=7 --out=txt"),
        "tier: db-7"
    );
}

#[test]
fn an_existing_master_file_loads_and_what_is_not_honoured_is_named() {
    let project = Project::local();
    project.write("master", "auto_accept: true\ngitfs_provider: pygit2\nextra_filerefs: ['salt://x']\npillar_mask_output: true\n");
    assert_eq!(project.run(&["local", "test.ping"]).exits(0).stderr, "");
    project.write(
        "master",
        "interface: 0.0.0.0\nclient_acl: {ops: ['.*']}\nreactor: [a: [b]]\n",
    );
    project
        .run(&["local", "test.ping"])
        .exits(0)
        .mentions("`client_acl` in master, line 2")
        .mentions("`reactor`");
}

#[test]
fn a_mistake_in_the_master_file_does_not_show_its_password() {
    let project = Project::local();
    for (settings, cause) in [
        ("gitfs_password: !Xy7secret", "needs quotes"),
        (
            "fileserver_backend: [gitfs]\ngitfs_remotes: ['https://bob:Xy7/secret@127.0.0.1/r.git']",
            "%2F",
        ),
    ] {
        project.write("master", settings);
        project.run(&SHOW).mentions(cause).hides("Xy7");
    }
}
