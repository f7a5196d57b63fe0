//! A host gets the smallest runner that its job needs, and a larger one within the same login.

use super::*;

const COMMON: &str = "/srv/note: {file.managed: [contents: hello]}\n";
/// Only the full runner has `environ`.
const RARE: &str = "\
colour: {environ.setenv: [value: teal]}
show: {cmd.run: [name: 'echo $colour $PATH']}
";

/// The size of the one runner that the host keeps.
fn kept(host: &Host) -> u64 {
    let sizes = host.sh("find /var /tmp -name 'salina-runner-*' | xargs stat -c %s");
    sizes.trim().parse().unwrap()
}

fn received(host: &Host) -> u64 {
    let count = host.sh("awk '/eth0/ {printf \"%d\", $2}' /proc/net/dev");
    count.parse().unwrap()
}

fn with_states(project: Project) -> Project {
    project
        .write("states/common.sls", COMMON)
        .write("states/rare.sls", RARE);
    project
}

#[test]
#[ignore = "needs root: run tests/run"]
fn the_runner_grows_as_jobs_need_it_with_one_login_each() {
    let host = debian();
    serve(&host, 2201, "MaxSessions 1");
    let project = with_states(host.project(json!({
        "port": 2201, "user": "deploy", "sudo": true, "sudo_passwd": PASSWORD,
        "set_path": "$PATH:/opt/extra",
    })));
    let jobs = [
        &["web1", "test.ping"][..],
        &["web1", "state.apply", "common"],
        &["web1", "state.apply", "rare"],
    ];
    let mut sizes = Vec::new();
    for job in jobs {
        let run = project.run(job);
        run.exits(0).hides(PASSWORD);
        sizes.push(kept(&host));
        if sizes.len() == jobs.len() {
            run.mentions("teal /").mentions(":/opt/extra");
        }
    }
    assert!(sizes[0] < sizes[1] && sizes[1] < sizes[2], "{sizes:?}");
    assert_eq!(logins(&host, 2201), jobs.len());

    let before = received(&host);
    for job in jobs {
        project.run(job).exits(0);
    }
    assert!(received(&host) - before < 100_000);
    assert_eq!(kept(&host), sizes[2]);
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_rare_function_is_there_however_a_tree_comes_to_call_it() {
    let host = Host::start("busybox");
    let project = with_states(host.project(json!({})));
    project
        .write("states/late", "{{ salt['environ.get']('HOME') }}")
        .run(&["web1", "state.apply", "common"])
        .exits(0);
    host.sh("cp -a /var/cache/salina /core; echo \"{{ salt['environ.get']('HOME') }}\" >/own");
    for arguments in [
        "contents: {{ salt['environ.get']('HOME') }}",
        "source: 'salt://late', template: jinja",
        "source: /own, template: jinja, trust_template: true",
        "contents: '__slot__:salt:environ.get(HOME)'",
        "contents: /root, onlyif: [{fun: environ.get, args: [HOME]}]",
    ] {
        host.sh("rm -rf /var/cache/salina /srv/home; cp -a /core /var/cache/salina");
        let state = format!("/srv/home: {{file.managed: [{arguments}]}}\n");
        project.write("states/home.sls", &state);
        project.run(&["web1", "state.apply", "home"]).exits(0);
        assert_eq!(host.sh("cat /srv/home").trim(), "/root", "{arguments}");
    }
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_damaged_or_cramped_runner_does_not_stand_in_the_way_of_a_larger_one() {
    let host = debian();
    let project = with_states(host.project(json!({})));
    project.run(&["web1", "test.ping"]).exits(0);
    let light = kept(&host);
    // It still runs, but is no longer what the delta was made from.
    host.sh("sed -i 's/the answer is too large/THE ANSWER IS TOO LARGE/' /var/cache/salina/salina-runner-*");
    project.run(&["web1", "state.apply", "common"]).exits(0);
    let core = kept(&host);
    assert!(core > light);

    host.sh(&format!(
        "mv /var/cache/salina /core; mkdir /var/cache/salina
         mount -t tmpfs -o size={},mode=700 tmpfs /var/cache/salina; cp -a /core/* /var/cache/salina",
        core + 65536
    ));
    let run = project.run(&["web1", "state.apply", "rare"]);
    run.exits(0).mentions("teal /");
    assert!(host.sh("ls /root/.cache/salina").contains("salina-runner-"));
}
