//! The kernel's packet filter as one rule set.
//!
//! nft rewrites the rules that it loads, so a file cannot be compared with the kernel's rules. The
//! file is loaded into a network namespace that no packet reaches, and the two listings are compared.

mod listing;
pub mod states;

use std::path::Path;

use crate::refuse;
use crate::system::process::Command;
use crate::system::{Observe, Result, network};
use crate::value::pattern::glob;
use listing::Tables;

/// The tables of podman, Docker, fail2ban, firewalld, libvirt, CrowdSec and kube-proxy.
const OTHER_PROGRAMS: [&str; 7] = [
    "netavark",
    "docker-bridges",
    "f2b-*",
    "firewalld",
    "libvirt_network",
    "crowdsec*",
    "kube-proxy",
];

/// Takes the folder of included files and the interfaces to make, and the rules as its input.
const TRIAL: &str = r#"folder=$1; shift
for name; do ip link add name "$name" type bridge; done
nft -I "$folder" -f - && nft --stateless list ruleset"#;

/// What `rules` make of an empty kernel, as at boot, or nft's complaint.
fn try_out(machine: &Observe, rules: &[u8], folder: &Path) -> Result<Result<Tables, String>> {
    let load = |interfaces: &[String]| {
        let shell = ["-n", "/bin/sh", "-c", TRIAL, "sh"];
        let trial = machine.command("unshare").args(shell).arg(folder);
        trial.args(interfaces).cwd(Some("/")).stdin(rules).output()
    };
    let mut output = load(&[])?;
    if !output.succeeded() {
        // `iif eth0` needs an interface of that name. Most rules need none, and making one may
        // load a kernel module, so they are not made at first.
        let names = network::interfaces()?.into_iter().map(|found| found.name);
        output = load(&Vec::from_iter(names.filter(|name| name != "lo")))?;
    }
    Ok(match output.succeeded() {
        true => Ok(Tables::parse(&output.text())),
        false => Err(output.complaint()),
    })
}

/// The kernel's tables that `wanted` is to replace: its own, and all that nothing keeps.
fn replaced_tables(machine: &Observe, wanted: &Tables, keep: &[String]) -> Result<Tables> {
    let mut listing = String::new();
    for line in machine
        .command("nft")
        .args(["list", "tables"])
        .read()?
        .lines()
    {
        let Some((table, (family, name))) = line
            .strip_prefix("table ")
            .and_then(|table| Some((table, table.split_once(' ')?)))
        else {
            refuse!("nft lists a table in an unknown form: {line}");
        };
        let mut patterns = keep.iter().map(String::as_str).chain(OTHER_PROGRAMS);
        let is_kept = patterns.any(|pattern| glob(pattern, name) || glob(pattern, table));
        if wanted.has(table) || !is_kept {
            let list = ["--stateless", "list", "table", family, name];
            listing += &(machine.command("nft").args(list).read()? + "\n");
        }
    }
    Ok(Tables::parse(&listing).without_owned())
}

/// An nft that takes `script` as one transaction: all of it, or nothing.
fn transaction<'a>(machine: &'a Observe, options: &[&str], script: &str) -> Command<'a> {
    let nft = machine.command("nft").args(options);
    nft.args(["-f", "-"]).stdin(script)
}
