//! Odd shells and folders, the runner's cache, and the roster's hooks.

use super::*;

/// Every file and folder of salina's on a host.
fn traces(host: &Host) -> String {
    host.sh("find /var /root /home /tmp /run /dev/shm -name '*salina*' -o -name .cache")
}

fn runners(host: &Host) -> Vec<String> {
    let all = traces(host);
    all.lines()
        .filter(|path| path.contains("/salina-runner-"))
        .map(String::from)
        .collect()
}

#[test]
#[ignore = "needs root: run tests/run"]
fn fish_and_tcsh_pass_the_start_up_text_on() {
    let host = debian();
    host.install(&["fish", "tcsh"]);
    for shell in ["fish", "tcsh"] {
        host.sh(&format!("usermod -s /usr/bin/{shell} deploy"));
        let folder = format!("/opt/it's {shell}!\\");
        let fields =
            json!({"user": "deploy", "sudo": true, "sudo_passwd": PASSWORD, "thin_dir": folder});
        assert_runs_as(&host.project(fields), "root");
        assert!(
            host.sh("find /opt -type f")
                .contains(&format!("{folder}/salina-runner-"))
        );
    }
}

#[test]
#[ignore = "needs root: run tests/run"]
fn unfit_folders_are_passed_over_and_named() {
    let host = debian();
    host.sh("rm /usr/bin/gzip
        mount -t tmpfs -o noexec,mode=1777 tmpfs /var/tmp
        mount -t tmpfs -o size=64k,mode=1777 tmpfs /tmp
        mount --bind -o ro /home/deploy /home/deploy
        install -d -m 777 /opt/open
        install -d -o nobody /dev/shm/salina-$(id -u deploy)");
    let project = host.project(json!({"user": "deploy", "thin_dir": "/opt/open/mine"}));
    let run = project.run(&WHO);
    run.exits(20)
        .mentions("/opt/open/mine: it is a symlink, or another user");
    run.mentions(".cache/salina: it cannot be made")
        .mentions("(noexec)")
        .mentions("it is full");

    host.sh("rmdir /dev/shm/salina-*");
    project.run(&WHO).exits(0).mentions("not in `thin_dir`");
    assert!(matches!(&runners(&host)[..], [only] if only.starts_with("/dev/shm/")));
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_damaged_or_foreign_runner_is_replaced_and_old_ones_are_swept() {
    let host = debian();
    let project = host.project(json!({}));
    assert_runs_as(&project, "root");
    let runner = runners(&host).remove(0);
    let digest = || host.sh(&format!("sha256sum {runner}; stat -c '%U %a' {runner}"));
    let sound = digest();
    let impostor = "size=$(stat -c %s $f); echo 'touch /ran; exit' >$f; truncate -s $size $f";
    for damage in [
        "truncate -s -1 $f".into(),
        "dd if=/dev/zero of=$f bs=4096 count=1 conv=notrunc".into(),
        format!("{impostor}; chown deploy $f"),
        format!("{impostor}; chmod 777 $f"),
        format!("{impostor}; mv $f /opt/x; ln -s /opt/x $f"),
    ] {
        host.sh(&format!("f={runner}; {damage}"));
        assert_runs_as(&project, "root");
        assert_eq!(digest(), sound, "{damage}");
        host.sh("test ! -e /ran");
    }
    host.sh(&format!(
        "touch -d '3 days ago' {runner} {runner}0 {runner}.part"
    ));
    assert_runs_as(&project, "root");
    assert_eq!(runners(&host), [runner]);
}

#[test]
#[ignore = "needs root: run tests/run"]
fn simultaneous_uploads_leave_one_whole_runner() {
    let host = debian();
    let project = host.project(json!({}));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                assert_eq!(
                    project
                        .run_json(&["web1", "test.ping"])
                        .exits(0)
                        .host("web1"),
                    true
                )
            });
        }
    });
    assert_eq!(runners(&host).len(), 1);
}

#[test]
#[ignore = "needs root: run tests/run"]
fn raw_commands_and_wiped_runs_leave_nothing() {
    let host = debian();
    for user in ["root", "deploy"] {
        let project = host.project(json!({"user": user}));
        project.write("states/note.sls", "date:\n  cmd.run\n");
        let run = project.run_json(&["web1", "-r", "echo out; echo err >&2; exit 3"]);
        let answer = run.exits(20).host("web1");
        assert_eq!(
            json!([answer["retcode"], answer["stdout"], answer["stderr"]]),
            json!([3, "out\n", "err\n"])
        );
        assert_eq!(traces(&host), "");
        for flag in ["-w", "-W"] {
            project.run(&[flag, "web1", "state.apply", "note"]).exits(0);
            // The controller does not wait for the runner's last steps.
            host.sh("timeout 20 sh -c 'while pgrep salina-runner; do sleep 0.02; done'");
            assert_eq!(traces(&host), "", "{user} {flag}");
        }
    }
}

#[test]
#[ignore = "needs root: run tests/run"]
fn hooks_and_the_remaining_fields_take_effect() {
    let host = debian();
    let project = host.project(json!({
        "ssh_pre_hook": "echo hook >>/order",
        "ssh_pre_flight": "first.sh",
        "ssh_pre_flight_args": "'a b' c",
        "set_path": "$PATH:/opt/extra",
        "cmd_umask": "027",
    }));
    project.write("first.sh", "#!/bin/sh\necho \"flight $1\" >>/order\n");
    let python_flags = ["-t", "--python3-bin=x", "--thin-extra-modules=y"];
    let run = project.run(&[&python_flags[..], &["web1", "cmd.run", "umask; echo $PATH"]].concat());
    run.exits(0)
        .mentions("0027")
        .mentions("/usr/bin:")
        .mentions(":/opt/extra");
    assert_runs_as(&project, "root");
    project.run(&["--pre-flight", "web1", "test.ping"]).exits(0);
    assert_eq!(
        host.sh("cat /order"),
        "hook\nflight a b\nhook\nhook\nflight a b\n"
    );

    let refusing = host.project(json!({"ssh_pre_hook": "echo not now; false"}));
    assert_fails(&refusing, "not now");
    // `--batch-by` first asks the host for its grains, over a connection of its own.
    let run = refusing.run(&["--batch-by", "rack", "web1", "cmd.run", "touch /got-past"]);
    run.exits(20).mentions("not now");
    assert_eq!(host.sh("ls /got-past 2>/dev/null || true"), "");
}
