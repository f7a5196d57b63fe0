//! Exposed and published ports.

use std::ops::RangeInclusive;

use super::Document;
use super::spelling::{Parsed, address, entries, members, spelling};
use crate::declare::FromValue;
use crate::map;
use crate::value::{Map, Value};

spelling!(Ports, |value| {
    let mut exposed = Map::new();
    for member in members(value) {
        let ports = container_ports(&String::from_value(member)?)?;
        exposed.extend(ports.into_iter().map(|port| (port, Map::new())));
    }
    Ok(exposed.into())
});

spelling!(PortBindings, |value| {
    let mut bindings = Map::new();
    for text in entries(value).into_iter().flat_map(as_texts) {
        for (port, binding) in bindings_of(&text)? {
            let slot = bindings.entry(port).or_insert(Value::List(Vec::new()));
            if let Value::List(all) = slot {
                all.push(binding.into());
            }
        }
    }
    Ok(bindings.into())
});

/// In a mapping, the container's port is the key.
fn as_texts((port, hosts): (Value, Value)) -> Vec<String> {
    let text = |host: &Value| match host.get("HostIp") {
        Some(address) => format!("{address}:{}:{port}", host.at("HostPort")),
        None => format!("{}:{port}", host.get("HostPort").unwrap_or(host)),
    };
    match hosts {
        Value::Null => vec![port.to_string()],
        hosts => hosts.as_items().iter().map(text).collect(),
    }
}

/// Reads `[[ADDRESS:]HOST_PORTS:]PORTS[/PROTOCOL]`. An address that is empty is an error, since
/// the daemon would take it for every address.
fn bindings_of(text: &str) -> Parsed<Vec<(String, Map)>> {
    let mut parts = text.rsplitn(3, ':').map(str::trim);
    let ports = container_ports(parts.next().unwrap_or_default())?;
    let (host_ports, host) = (parts.next(), parts.next());
    let host_ports: Vec<String> = match (host_ports, host) {
        (None, _) | (Some(""), Some(_)) => vec![String::new(); ports.len()],
        (Some(given), _) => range(given)?.map(|port| port.to_string()).collect(),
    };
    if host_ports.len() != ports.len() {
        return Err(format!("has ranges of different lengths in '{text}'"));
    }
    let host = host.map_or(Ok(String::new()), |host| address(host.into()))?;
    let binding = |port: String| map! {"HostIp" => &host, "HostPort" => port};
    Ok(Vec::from_iter(
        ports.into_iter().zip(host_ports.into_iter().map(binding)),
    ))
}

fn container_ports(text: &str) -> Parsed<Vec<String>> {
    let (ports, protocol) = text.split_once('/').unwrap_or((text, "tcp"));
    let protocol = protocol.to_lowercase();
    if !["tcp", "udp", "sctp"].contains(&&*protocol) {
        return Err(format!("has the unknown protocol '{protocol}'"));
    }
    Ok(Vec::from_iter(
        range(ports)?.map(|port| format!("{port}/{protocol}")),
    ))
}

fn range(text: &str) -> Parsed<RangeInclusive<u16>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (
        first.trim().parse(),
        last.trim().parse(),
        text.parse::<u32>(),
    ) {
        (Ok(first), Ok(last), _) if first <= last => Ok(first..=last),
        (_, _, Ok(number)) => Err(format!("has {number}, which is no port: {}", hint(number))),
        _ => Err(format!(
            "has '{text}' in place of a port or a range of ports"
        )),
    }
}

fn hint(number: u32) -> String {
    let written = format!("{}:{:02}", number / 60, number % 60);
    format!("YAML reads {written} as that number, unless it stands in quotes")
}

/// Warns of a port such as 3233 that is not among `ports`, while the 53 of `53:53` is.
pub fn misread(Ports(ports): &Ports, PortBindings(bindings): &PortBindings) -> Vec<String> {
    let is_exposed = |number: u32| ports.get(&format!("{number}/tcp")).is_some();
    let warning = |(port, hosts): (&Value, &Value)| {
        let number = port.as_str()?.strip_suffix("/tcp")?.parse().ok()?;
        let is_bare = hosts.as_items().first()?.text("HostPort").is_empty();
        (is_bare && number >= 60 && !is_exposed(number) && is_exposed(number % 60))
            .then(|| format!("`port_bindings` publishes port {number}: {}", hint(number)))
    };
    bindings
        .as_map()
        .into_iter()
        .flatten()
        .filter_map(warning)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::modules::docker::spelling::tests::{spelt, yaml};

    #[test]
    fn each_spelling_gives_the_form_of_the_api() {
        spelt!(Ports: "[80, 81, 53/udp]", "80-81,53/UDP" => "{80/tcp: {}, 81/tcp: {}, 53/udp: {}}";
            "81-80", "80/x", "[~]");
        spelt!(PortBindings: "8080:80", "[8080:80/tcp]", "{80: 8080}", "[80/tcp: {HostPort: 8080}]"
            => "{80/tcp: [{HostIp: '', HostPort: '8080'}]}";
            "':8080:80'", "None:8080:80", "':80'", "None:80", "1-3:80-81", "[2222:22]", "[~]");
        spelt!(PortBindings: "['[::1]::80', 127.0.0.1:1:80]"
            => "{80/tcp: [{HostIp: '::1', HostPort: ''}, {HostIp: 127.0.0.1, HostPort: '1'}]}";);
    }

    #[test]
    fn a_binding_that_yaml_took_for_a_number_is_pointed_out() {
        let warnings = |bindings| {
            let ports = Ports::from_value(53.into()).unwrap();
            misread(&ports, &PortBindings::from_value(yaml(bindings)).unwrap())
        };
        assert!(warnings("[53:53]")[0].contains("3233: YAML reads 53:53"));
        assert!(warnings("['53:53', 53, 8080]").is_empty());
    }
}
