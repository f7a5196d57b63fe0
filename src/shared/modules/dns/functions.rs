//! The `dns` functions.

use std::net::IpAddr;

use crate::modules::Function;
use crate::modules::grains::Place;
use crate::system::network::{self, Family};
use crate::system::process::which;
use crate::system::{Act, Observe, Result, clock};
use crate::value::Value;
use crate::{arguments, function, refuse};

pub const FUNCTIONS: &[Function] = &[
    function!("dig.A", four: Query),
    function!("dig.AAAA", six: Query),
    function!("dnsutil.A", four: Query),
    function!("dnsutil.AAAA", six: Query),
    function!("dnsutil.serial", serial: Serial),
];

arguments! {
    /// Returns a name's IPv4 addresses, or with `AAAA` its IPv6 addresses. Without `dig` on the
    /// host, its usual name look-up answers.
    ///
    /// ```sh
    /// salina '*' dig.A example.org
    /// ```
    struct Query {
        /// The name.
        host: String,
        /// The server to ask, which needs `dig`.
        nameserver: Option<String>,
    }
}

fn four(machine: &Observe, query: Query) -> Result<Vec<String>> {
    Ok(Family::V4.select(&addresses(machine, &query, "A")?))
}

fn six(machine: &Observe, query: Query) -> Result<Vec<String>> {
    Ok(Family::V6.select(&addresses(machine, &query, "AAAA")?))
}

fn addresses(machine: &Observe, query: &Query, record: &str) -> Result<Vec<IpAddr>> {
    match (which("dig"), &query.nameserver) {
        (Some(dig), server) => {
            let question = machine
                .command(dig)
                .args(["+short", "-t", record, "-q", &query.host]);
            let answer = question
                .args(server.iter().map(|server| format!("@{server}")))
                .read()?;
            Ok(answer.lines().flat_map(str::parse).collect())
        }
        (None, Some(_)) => refuse!("This function requires dig, which is not currently available"),
        (None, None) => Ok(network::look_up(&query.host)
            .map(|host| host.addresses)
            .unwrap_or_default()),
    }
}

arguments! {
    /// Returns a zone's serial number, which is kept in a grain.
    ///
    /// ```sh
    /// salina '*' dnsutil.serial example.org update=True
    /// ```
    struct Serial {
        /// The zone.
        zone: String = "",
        /// Advances the number, to today's first at least.
        update: bool = false,
    }
}

fn serial(machine: &Act, call: Serial) -> Result<String> {
    let grain = if call.zone.is_empty() {
        "dnsserial".into()
    } else {
        format!("dnsserial_{}", call.zone)
    };
    let place = Place::find(&grain, ":")?;
    let stored = place
        .value()
        .and_then(|value| value.to_string().parse::<u64>().ok());
    let today = clock::now()
        .strftime("%Y%m%d01")
        .to_string()
        .parse()
        .unwrap_or(0);
    if !call.update {
        return Ok(stored.unwrap_or(today).to_string());
    }
    let next = stored
        .map_or(today, |stored| stored.saturating_add(1).max(today))
        .to_string();
    place
        .replace(Some(Value::from(&next)), false)?
        .save(machine)?;
    Ok(next)
}
