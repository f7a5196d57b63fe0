//! Getting in: real sshd, Dropbear, sudo, doas, su and ssh-agent.

mod awkward_hosts;
mod editions;
mod escalation;
mod found_files;
mod host_keys;
mod logins;
mod processors;
mod revocations;
mod routes;
mod shell;

use serde_json::{Value, json};

use crate::lab::{self, Host};
use crate::project::{Project, Run};
use crate::terminal;

const PASSWORD: &str = "Tulip-4417";
const WHO: [&str; 3] = ["web1", "cmd.run", "id -un"];

/// A Debian host on which `deploy` has [`PASSWORD`].
fn debian() -> Host {
    let host = Host::start("plain");
    host.sh(&format!("echo deploy:{PASSWORD} | chpasswd"));
    host
}

/// Starts one more sshd, whose `settings` beat the usual ones and whose log is /var/log/PORT.
fn serve(host: &Host, port: u16, settings: &str) {
    host.sh(&format!(
        "{{ echo '{settings}'; echo 'PidFile /run/{port}.pid'; cat /etc/ssh/sshd_config; }} >/etc/ssh/{port}
         /usr/sbin/sshd -f /etc/ssh/{port} -p {port} -E /var/log/{port}
         timeout 20 sh -c 'until [ -s /run/{port}.pid ]; do sleep 0.02; done'"
    ));
}

fn logins(host: &Host, port: u16) -> usize {
    host.sh(&format!("cat /var/log/{port}"))
        .matches("Accepted ")
        .count()
}

/// The roster fields that add `options` to those which take any host key.
fn with_options(mut fields: Value, options: &[&str]) -> Value {
    let usual = ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"];
    fields["ssh_options"] = json!([options, &usual].concat());
    fields
}

fn run_with(project: &Project, variable: (&str, &str), arguments: &[&str]) -> Run {
    let mut command = project.command(&[&["--out=json", "--static"], arguments].concat());
    command.env(variable.0, variable.1).output().unwrap().into()
}

#[track_caller]
fn assert_runs_as(project: &Project, user: &str) {
    assert_eq!(
        project.run_json(&WHO).exits(0).hides(PASSWORD).host("web1"),
        user
    );
}

#[track_caller]
fn assert_fails(project: &Project, words: &str) {
    project.run(&WHO).exits(20).mentions(words).hides(PASSWORD);
}
