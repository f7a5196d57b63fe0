//! The ways in which SLS files write an argument, each turned into what the API takes.

use std::net::IpAddr;

use super::Document;
use crate::declare::FromValue;
use crate::map;
use crate::system::text::{Commas, is_blank};
use crate::value::{Map, Value};

pub type Parsed<T = Value> = Result<T, String>;

/// Defines the type of an argument that holds the API's form of it, or null if it is left out.
macro_rules! spelling {
    ($(#[$doc:meta])* $name:ident, $parse:expr) => {
        $(#[$doc])*
        pub struct $name(pub Value);

        impl FromValue for $name {
            const ROLE: $crate::declare::Role = $crate::declare::Role::Optional;

            fn from_value(value: Value) -> Parsed<Self> {
                let parse: fn(Value) -> Parsed = $parse;
                parse(value).map(Self)
            }

            fn from_null() -> Option<Self> {
                Some(Self(Value::Null))
            }
        }
    };
}

pub(super) use spelling;

/// The name of a container, a network or a volume. It is safe in a URL.
#[derive(Clone, Debug)]
pub struct Name(pub String);

impl FromValue for Name {
    fn from_value(value: Value) -> Parsed<Self> {
        let text = String::from_value(value)?;
        let is_valid = text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && (text.chars()).all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if is_blank(&text) || !is_valid {
            return Err(format!(
                "must be a letter or digit and then letters, digits, `_`, `.` or `-`, not '{text}'"
            ));
        }
        Ok(Self(text))
    }
}

/// The members of a list, of text with commas, or a value alone.
pub fn members(value: Value) -> Vec<Value> {
    match value {
        Value::Str(text) => Vec::from_iter(Commas::from(&*text).0.into_iter().map(Value::from)),
        other => other.as_items().to_vec(),
    }
}

/// Each entry of the mappings among the members, and each other member as a key with null.
pub fn entries(value: Value) -> Vec<(Value, Value)> {
    let entries = |member| match member {
        Value::Map(map) => Vec::from_iter(map),
        other => vec![(other, Value::Null)],
    };
    members(value).into_iter().flat_map(entries).collect()
}

/// Mappings, or text such as `KEY=VALUE`. No error shows a value, which may be a secret.
fn pairs(value: Value, sign: char, is_bare_allowed: bool) -> Parsed<Vec<(String, Value)>> {
    let mut pairs = Vec::new();
    for (number, member) in (1..).zip(members(value)) {
        let unfit = || format!("needs the form KEY{sign}VALUE in member {number}");
        let found = match member {
            Value::Map(map) => map,
            other => {
                let text = String::from_value(other).map_err(|_| unfit())?;
                match text.split_once(sign) {
                    Some((key, value)) => map! {key.trim() => value.trim()},
                    None if is_bare_allowed => map! {text => ""},
                    None => return Err(unfit()),
                }
            }
        };
        for (key, value) in found {
            let key = key.to_string();
            if key.is_empty() || value.to_string().contains('\0') {
                return Err(unfit());
            }
            pairs.push((key, value));
        }
    }
    Ok(pairs)
}

fn texts_by_key(pairs: Vec<(String, Value)>) -> Parsed {
    let texts = pairs.into_iter().map(|(key, value)| match value {
        Value::Null => (key, String::new()),
        value => (key, value.to_string()),
    });
    Ok(Map::from_iter(texts).into())
}

pub fn address(value: Value) -> Parsed<String> {
    let text = String::from_value(value)?;
    match text.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => Ok(address.to_string()),
        Err(_) => Err(format!("has '{text}' in place of an IP address")),
    }
}

spelling!(Texts, |value| Ok(Commas::from_value(value)?.0.into()));

spelling!(Addresses, |value| {
    let addresses = members(value).into_iter().map(address);
    addresses.collect()
});

spelling!(Options, |value| texts_by_key(pairs(value, '=', false)?));

spelling!(Labels, |value| texts_by_key(pairs(value, '=', true)?));

spelling!(
    /// A variable whose value is null is sent as a bare name, which Docker unsets.
    Environment,
    |value| {
        let variables = Map::from_iter(pairs(value, '=', false)?);
        let lines = variables.into_iter().map(|(name, value)| match value {
            _ if name.to_string().contains('=') => Err("has a name with `=` in it".to_owned()),
            Value::Null => Ok(name.to_string()),
            value => Ok(format!("{name}={value}")),
        });
        lines.collect()
    }
);

spelling!(ExtraHosts, |value| {
    let hosts = pairs(value, ':', false)?.into_iter();
    let hosts = hosts.map(|(name, to)| match to.as_str() {
        Some("host-gateway") => Ok(format!("{name}:{to}")),
        _ => Ok(format!("{name}:{}", address(to)?)),
    });
    hosts.collect()
});

spelling!(Links, |value| {
    let links = pairs(value, ':', true)?.into_iter().map(|(name, alias)| {
        let Name(name) = Name::from_value(name.into())?;
        let alias = if alias.is_truthy() {
            alias.to_string()
        } else {
            name.clone()
        };
        Ok(format!("{name}:{alias}"))
    });
    links.collect()
});

spelling!(
    /// A list, or text that is split as a shell would split it.
    Words,
    |value| match value {
        Value::List(_) => Ok(Vec::<String>::from_value(value)?.into()),
        other => match shlex::split(&protect_hashes(&String::from_value(other)?)) {
            Some(words) => Ok(words.iter().map(|word| word.replace('\0', "")).collect()),
            None => Err("has a quote that is not closed".into()),
        },
    }
);

/// A word that starts with `#` is no comment in a container's command.
fn protect_hashes(text: &str) -> String {
    let mut protected = String::new();
    for c in text.chars() {
        if c == '#' && (protected.is_empty() || protected.ends_with(char::is_whitespace)) {
            protected.push('\0');
        }
        protected.push(c);
    }
    protected
}

spelling!(Binds, |value| entries(value)
    .into_iter()
    .map(bind)
    .collect());

fn bind((source, target): (Value, Value)) -> Parsed<String> {
    let source = String::from_value(source)?;
    let bind = match &target {
        Value::Null => source,
        Value::Map(options) => {
            let known = ["bind", "mode", "ro", "propagation"];
            if let Some(key) = options
                .keys()
                .find(|key| !known.iter().any(|it| *key == *it))
            {
                return Err(format!("has the unknown option `{key}`"));
            }
            let modes = [
                if options.is_set("ro") { "ro" } else { "" },
                target.text("mode"),
                target.text("propagation"),
            ];
            let modes = Vec::from_iter(modes.into_iter().filter(|mode| !mode.is_empty()));
            let bind = format!("{source}:{}:{}", target.text("bind"), modes.join(","));
            bind.trim_end_matches(':').to_owned()
        }
        target => format!("{source}:{target}"),
    };
    match Vec::from_iter(bind.split(':'))[..] {
        [source, target] | [source, target, _] if !is_blank(source) && target.starts_with('/') => {
            Ok(bind)
        }
        _ => Err(format!(
            "has '{bind}' in place of SOURCE:/TARGET or SOURCE:/TARGET:MODE"
        )),
    }
}

spelling!(Volumes, |value| {
    let paths = Commas::from_value(value)?.0;
    match paths
        .iter()
        .find(|path| !path.starts_with('/') || path.contains(':'))
    {
        Some(path) => Err(format!(
            "has '{path}' in place of a path in the container: a mount of the host's goes in `binds`"
        )),
        None => Ok(Map::from_iter(paths.iter().map(|path| (path, Map::new()))).into()),
    }
});

spelling!(Tmpfs, |value| texts_by_key(pairs(value, ':', true)?));

spelling!(Devices, |value| {
    let devices = Commas::from_value(value)?.0.into_iter().map(|device| {
        let mut parts = device.splitn(3, ':');
        let source = parts.next().unwrap_or_default();
        map! {
            "PathOnHost" => source,
            "PathInContainer" => parts.next().unwrap_or(source),
            "CgroupPermissions" => parts.next().unwrap_or("rwm"),
        }
    });
    Ok(devices.collect())
});

spelling!(Ulimits, |value| {
    let limits = pairs(value, '=', false)?.into_iter().map(|(name, limits)| {
        let limits = limits.to_string();
        let (soft, hard) = limits.split_once(':').unwrap_or((&limits, &limits));
        match (soft.parse::<i64>(), hard.parse::<i64>()) {
            (Ok(soft), Ok(hard)) => Ok(map! {"Name" => name, "Soft" => soft, "Hard" => hard}),
            _ => Err(format!(
                "has '{name}={limits}' in place of NAME=SOFT or NAME=SOFT:HARD"
            )),
        }
    });
    limits.collect()
});

spelling!(RestartPolicy, |value| {
    let text = match &value {
        // What YAML makes of a bare `no`.
        Value::Bool(false) => "no".to_owned(),
        Value::Map(map) => match map.get("MaximumRetryCount") {
            Some(count) => format!("{}:{count}", value.text("Name")),
            None => value.text("Name").to_owned(),
        },
        _ => Commas::from_value(value)?.0.join(","),
    };
    let (name, count) = text.split_once(':').unwrap_or((&text, "0"));
    match (name, count.trim().parse::<u32>()) {
        ("no" | "always" | "unless-stopped" | "on-failure", Ok(count)) => {
            Ok(map! {"Name" => name, "MaximumRetryCount" => count}.into())
        }
        _ => Err("must be `no`, `always`, `unless-stopped`, `on-failure` or `on-failure:N`".into()),
    }
});

spelling!(
    /// Bytes, or a number with `k`, `m` or `g`.
    Size,
    |value| {
        let text = String::from_value(value)?.to_lowercase();
        let text = text.strip_suffix('b').unwrap_or(&text);
        let units = [('k', 10), ('m', 20), ('g', 30)].into_iter();
        let mut units = units.filter_map(|(unit, bits)| Some((text.strip_suffix(unit)?, bits)));
        let (number, bits) = units.next().unwrap_or((text, 0));
        match number.parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(((number * f64::from(1 << bits)) as i64).into()),
            _ => Err("must be a size, such as `256m`".into()),
        }
    }
);

spelling!(Healthcheck, |value| {
    let mut check = Map::new();
    for (key, value) in entries(value) {
        let known = [
            "Test",
            "Interval",
            "Timeout",
            "Retries",
            "StartPeriod",
            "StartInterval",
        ];
        let plain = key.to_string().replace('_', "");
        let Some(key) = known.iter().find(|it| it.eq_ignore_ascii_case(&plain)) else {
            return Err(format!("takes only {}", known.join(", ")));
        };
        let value: Value = match (*key, value) {
            ("Test", Value::Str(line)) => vec!["CMD-SHELL", &line].into(),
            ("Test", words) => Vec::<String>::from_value(words)?.into(),
            (_, number) => u64::from_value(number)
                .map_err(|_| format!("needs a whole number as `{key}`; times are in nanoseconds"))?
                .into(),
        };
        check.insert(*key, value);
    }
    Ok(check.into())
});

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::value::yaml;

    pub fn yaml(text: &str) -> Value {
        yaml::load(text).unwrap()
    }

    /// Each spelling gives the same, and each of the bad ones an error.
    macro_rules! spelt {
        ($type:ident: $($good:literal),+ => $wanted:literal; $($bad:literal),*) => {
            $(assert_eq!($type::from_value(yaml($good)).map(|it| it.0), Ok(yaml($wanted)));)+
            $(assert!($type::from_value(yaml($bad)).is_err(), "{}", $bad);)*
        };
    }

    pub(crate) use spelt;

    #[test]
    fn each_spelling_gives_the_form_of_the_api() {
        spelt!(Environment: "A=1.0,B=True", "[A=1.0, B=True]", "[A: 1.0, B: yes]", "{A: 1.0, B: on}"
            => "[A=1.0, B=True]"; "[A]", "['=x']", "{A=B: c}", "[[a]]");
        spelt!(Binds: "/a:/b:ro", "[/a:/b:ro]", "{/a: {bind: /b, ro: true}}", "[/a: {bind: /b, mode: ro}]"
            => "[/a:/b:ro]"; "':/b'", "None:/b", "/a:b", "[~]", "{/a: {bind: /b, readonly: true}}");
        spelt!(Links: "db:db", "[db]", "[db: db]" => "[db:db]"; "':db'", "None:db");
        spelt!(Words: "a  b", "[a, b]" => "[a, b]"; "a 'b");
        spelt!(Words: "'a #b \\#c'" => "[a, '#b', '#c']";);
        spelt!(Ulimits: "n=5", "[n=5:5]" => "[{Name: n, Soft: 5, Hard: 5}]"; "n", "n=many");
        spelt!(Size: "256m", "0.25GB", "268435456" => "268435456"; "much", "''", "inf");
        spelt!(RestartPolicy: "no", "'no'", "{Name: 'no'}" => "{Name: 'no', MaximumRetryCount: 0}"; "yes");
        spelt!(Healthcheck: "{Test: a b, start_period: 5}", "[test: [CMD-SHELL, a b], StartPeriod: 5]"
            => "{Test: [CMD-SHELL, a b], StartPeriod: 5}"; "{Interval: 30s}", "{Tset: a}");
        spelt!(ExtraHosts: "a:::1", "[a: '::1']" => "['a:::1']"; "a:b", "[a: ~]");
        spelt!(Volumes: "/a" => "{/a: {}}"; "a", "/a:/b");
    }

    #[test]
    fn an_error_shows_no_value_of_a_variable() {
        let error = Environment::from_value("A=1,hunter2".into()).err().unwrap();
        assert_eq!(error, "needs the form KEY=VALUE in member 2");
    }
}
