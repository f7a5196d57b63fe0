//! How `diff` reads a revision.

use super::{GIT, ROSTER, commit, project};

#[test]
fn the_revision_has_its_own_roster_master_file_and_commands() {
    let project = project();
    let master = |root| {
        format!(
            "file_roots: {{base: ['@DIR@/{root}']}}\ninclude: '@DIR@/more.conf'\n\
             ext_pillar: [cmd_yaml: cat @DIR@/cmdb/a, cmd_json: cat @DIR@/cmdb/b]\n"
        )
    };
    let app = "app: {test.nop: [is: '{{ pillar.a }} {{ pillar.b }} {{ pillar.c }} {{ opts.d }}']}";
    let write = |word| {
        for name in ["a", "b"] {
            project.write(
                &format!("cmdb/{name}"),
                &format!(r#"{{"{name}": "{word}"}}"#),
            );
        }
        project
            .write("cmdb/c", word)
            .write("more.conf", &format!("d: {word}"));
    };
    write("old");
    project
        .write("master", &master("states"))
        .write("states/app.sls", app);
    project.write("pillar/top.sls", "base: {'*': [c]}");
    project.write(
        "pillar/c.sls",
        "c: {{ salt['cmd.run']('cat @DIR@/cmdb/c') }}",
    );
    commit(&project);

    write("new");
    project.sh("mv states salt");
    project.write("master", &master("salt"));
    project.write(
        "roster",
        &ROSTER
            .replace("web2", "web3")
            .replacen("port: 1", "port: 2", 1),
    );
    project
        .run(&["diff", "HEAD"])
        .exits(0)
        .mentions("-is: \"old old old old\"\n    +is: \"new new new new\"")
        .mentions("from 127.0.0.1:1 to 127.0.0.1:2")
        .mentions("web2:\n  host removed\n  no longer managed: test.nop app")
        .mentions("web3:\n  host added\n  added: test.nop app");
    for id in ["web2", "web3"] {
        project
            .run(&["diff", "HEAD", id])
            .exits(0)
            .mentions("hosts: 1, with differences: 1");
    }
    project
        .run(&["diff", "HEAD", "web4"])
        .exits(1)
        .mentions("no host matches");
}

#[test]
fn nothing_in_the_repository_is_touched_and_nothing_is_left_behind() {
    let project = project();
    commit(&project);
    project
        .write("states/app.sls", "stashed: test.nop")
        .sh(&format!("{GIT} stash -q"));
    project
        .write("states/app.sls", "staged: test.nop")
        .sh("git add -A; git config core.splitIndex true");
    project.write("states/app.sls", "unstaged: test.nop");
    project.write(
        ".git/hooks/post-index-change",
        "#!/bin/sh\ntouch @DIR@/hooked\n",
    );
    let fingerprint = "find . -path ./home -prune -o -type f -exec cksum {} + | sort";
    let before = project.sh(&format!(
        "chmod +x .git/hooks/*; mkdir home/tmp; {fingerprint}"
    ));
    let output = project.sh("TMPDIR=$PWD/home/tmp salina diff HEAD; ls home/tmp");
    assert!(
        output.contains("added: test.nop unstaged") && output.ends_with("checked: 0"),
        "{output}"
    );
    assert_eq!(project.sh(fingerprint), before);
}

#[test]
fn links_ignored_files_and_submodules_are_followed() {
    let project = project();
    project
        .write(".gitignore", "/home\n/roster\n")
        .write("home/formula/init.sls", "one: test.nop");
    project
        .write("states/top.sls", "base: {web1: [formula, linked]}")
        .write("real.sls", "old: test.nop");
    project.sh(&format!(
        "(cd home/formula; git init -q; git add -A; {GIT} commit -qm one)
         {GIT} submodule -q add $PWD/home/formula states/formula; ln -s $PWD/real.sls states/linked.sls"
    ));
    commit(&project);
    project
        .write("states/formula/init.sls", "two: test.nop")
        .write("real.sls", "new: test.nop");
    project
        .run(&["diff", "HEAD"])
        .mentions("no longer managed: test.nop one")
        .mentions("no longer managed: test.nop old")
        .hides("host added");
    project.sh("git submodule -q deinit -f states/formula");
    project
        .run(&["diff", "HEAD"])
        .exits(1)
        .mentions("the submodule states/formula");
}

#[test]
fn a_revision_runs_no_python_that_check_would_not() {
    let project = project();
    project.write(
        "states/app.sls",
        "#!py\ndef run():\n    open('@DIR@/home/ran', 'w')\n    return {}\n",
    );
    commit(&project);
    project.write("states/app.sls", "app: test.nop");
    project
        .run(&["diff", "HEAD"])
        .exits(0)
        .mentions("not checked: at HEAD");
    assert!(!project.path("home/ran").exists());
}

#[test]
fn a_revision_that_cannot_be_had_is_an_error() {
    let project = project();
    project.sh(&format!("{GIT} commit -q --allow-empty -m empty"));
    project
        .run(&["diff", "HEAD"])
        .exits(0)
        .mentions("host added");
    for name in ["main~9", "--output=x", ""] {
        project
            .run(&["diff", "--", name])
            .exits(1)
            .mentions("has no such commit");
    }
    project.sh("rm -rf .git");
    project
        .run(&["diff", "HEAD"])
        .exits(1)
        .mentions("no git repository holds");
}
