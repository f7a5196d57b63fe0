//! Clusters, as Debian's `pg_createcluster` makes them.

use crate::modules::Plan;
use crate::modules::waiting::observed;
use crate::protocol::Outcome;
use crate::system::text::Word;
use crate::system::{Observe, Result};
use crate::{arguments, map, refuse};

/// Its port and its data folder.
fn find(machine: &Observe, version: &str, name: &str) -> Result<Option<(String, String)>> {
    let listing = machine.command("pg_lsclusters").arg("--no-header").read()?;
    let mut rows = listing
        .lines()
        .map(str::split_whitespace)
        .map(Vec::from_iter);
    let row = rows.find(|row| row.len() > 5 && row[..2] == [version, name]);
    Ok(row.map(|row| (row[2].into(), row[5].into())))
}

arguments! {
    /// Creates a PostgreSQL cluster on Debian or Ubuntu. It is not started.
    ///
    /// ```yaml
    /// reports:
    ///   postgres_cluster.present:
    ///     - version: 15
    ///     - port: 5433
    /// ```
    pub struct Present {
        /// The cluster.
        name: Word,
        /// PostgreSQL's major version.
        version: Word,
        /// The port.
        port: Option<String>,
        /// The encoding of its databases.
        encoding: Option<String>,
        /// Their locale.
        locale: Option<String>,
        /// The data folder.
        datadir: Option<String>,
        /// Lets the server's group read the data folder.
        allow_group_access: bool = false,
        /// Keeps checksums of the data.
        data_checksums: bool = false,
        /// The size of a log segment, in megabytes.
        wal_segsize: Option<String>,
    }
}

pub fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let cluster = format!("{}/{}", state.version, state.name);
    let preview = format!("Cluster {cluster} is set to be created");
    if let Some((port, folder)) = observed!(find(machine, &state.version, &state.name), "{preview}")
    {
        if state.port.is_some_and(|wanted| wanted != port)
            || state.datadir.is_some_and(|wanted| wanted != folder)
        {
            refuse!(
                "Cluster {cluster} has the port {port} and the folder {folder}, which this state does not change"
            );
        }
        return Ok(Plan::unchanged(format!(
            "Cluster {cluster} is already present"
        )));
    }
    Ok(Plan::change(Outcome::pending(preview), move |machine| {
        let option = |name: &str, value: &Option<String>| {
            value.as_ref().map(|value| format!("--{name}={value}"))
        };
        machine
            .command("pg_createcluster")
            .args(option("port", &state.port))
            .args(option("encoding", &state.encoding))
            .args(option("locale", &state.locale))
            .args(option("datadir", &state.datadir))
            .args([&state.version, &state.name])
            .arg("--")
            .args(state.allow_group_access.then_some("--allow-group-access"))
            .args(state.data_checksums.then_some("--data-checksums"))
            .args(option("wal-segsize", &state.wal_segsize))
            .run(machine)?;
        let done = Outcome::succeeded(format!("The cluster {cluster} has been created"));
        Ok(done.with_changes(map! {cluster => "Present"}))
    }))
}

arguments! {
    /// Stops a PostgreSQL cluster on Debian or Ubuntu, and deletes it with all of its data.
    ///
    /// ```yaml
    /// main:
    ///   postgres_cluster.absent:
    ///     - version: 13
    /// ```
    pub struct Absent {
        /// The cluster.
        name: Word,
        /// PostgreSQL's major version.
        version: Word,
    }
}

pub fn absent(machine: &Observe, Absent { name, version }: Absent) -> Result<Plan> {
    let preview = format!("Cluster {version}/{name} is set to be removed");
    if observed!(find(machine, &version, &name), "{preview}").is_none() {
        return Ok(Plan::unchanged(format!(
            "Cluster {version}/{name} is not present, so it cannot be removed"
        )));
    }
    Ok(Plan::change(Outcome::pending(preview), move |machine| {
        let drop = machine.command("pg_dropcluster").arg("--stop");
        drop.args([&version, &name]).run(machine)?;
        let done = Outcome::succeeded(format!("Cluster {version}/{name} has been removed"));
        Ok(done.with_changes(map! {&name => "Absent"}))
    }))
}
