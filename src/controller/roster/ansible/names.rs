//! Host names in an inventory, with their ranges and ports: `web[01:20].lan:2222`.

use std::net::Ipv6Addr;

use super::Error;

pub const MOST_HOSTS: usize = 100_000;

pub fn split_port(pattern: &str) -> (&str, Option<u16>) {
    let split = pattern
        .rsplit_once(':')
        .filter(|_| pattern.parse::<Ipv6Addr>().is_err());
    let Some((host, Ok(port))) = split.map(|(host, port)| (host, port.parse())) else {
        return (pattern, None);
    };
    let address = host.trim_matches(['[', ']']);
    (
        if address.parse::<Ipv6Addr>().is_ok() {
            address
        } else {
            host
        },
        Some(port),
    )
}

pub fn expand(pattern: &str) -> Result<Vec<String>, Error> {
    let mut names = vec![String::new()];
    let mut rest = pattern;
    while let Some((before, opened)) = rest.split_once('[') {
        let bad = || Error::Range(pattern.into());
        let (range, after) = opened.split_once(']').ok_or_else(bad)?;
        let members = members(range).ok_or_else(bad)?;
        if names.len().saturating_mul(members.len()) > MOST_HOSTS {
            return Err(Error::TooManyHosts(pattern.into()));
        }
        let longer = names.iter().flat_map(|name| {
            members
                .iter()
                .map(move |member| format!("{name}{before}{member}"))
        });
        (names, rest) = (longer.collect(), after);
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

fn members(range: &str) -> Option<Vec<String>> {
    let (first, last, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, step] => (first, last, step.parse().ok().filter(|step| *step > 0)?),
        _ => return None,
    };
    let members: Vec<String> = match (first.parse::<u32>(), last.parse::<u32>()) {
        (Ok(low), Ok(high)) => {
            let width = if first.starts_with('0') {
                first.len().min(20)
            } else {
                0
            };
            let numbers = (low..=high).step_by(step).take(MOST_HOSTS + 1);
            numbers.map(|number| format!("{number:0width$}")).collect()
        }
        _ => {
            let letter = |text: &str| text.parse().ok().filter(char::is_ascii_alphabetic);
            (letter(first)?..=letter(last)?)
                .step_by(step)
                .map(String::from)
                .collect()
        }
    };
    Some(members).filter(|members| !members.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_multiply_and_keep_their_zeros() {
        assert_eq!(
            expand("w[08:10:2]-[a:b]").unwrap(),
            ["w08-a", "w08-b", "w10-a", "w10-b"]
        );
        for bad in ["w[3:1]", "w[1:3", "w[1:3:0]", "w[0:4000000000]", "w[a:9]"] {
            assert!(expand(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_port_is_told_from_a_range_and_from_an_address() {
        assert_eq!(split_port("w[1:3]:22"), ("w[1:3]", Some(22)));
        assert_eq!(split_port("w[1:3]"), ("w[1:3]", None));
        assert_eq!(split_port("fd00::1"), ("fd00::1", None));
        assert_eq!(split_port("[fd00::1]:22"), ("fd00::1", Some(22)));
    }
}
