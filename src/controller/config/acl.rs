//! Reading `publisher_acl`: what the user who runs salina may call, and on which hosts.

use std::env;
use std::path::Path;

use nix::unistd::geteuid;

use super::master::{self, Origins};
use super::{Config, places};
use crate::declare::{Call, FromValue, Pairs};
use crate::diagnostic::Diagnostic;
use crate::system::passwd::User;
use crate::value::pattern::{Flags, Regex, is_listed_as};
use crate::value::{Map, Value};

pub const SETTING: &str = "publisher_acl";

#[cfg(test)]
pub const REFERENCE: &crate::declare::Signature = &crate::declare::Signature {
    doc: "Limits each local user to some functions and targets. It maps a user, or a pattern of users, to a
list. Each entry is a function for every host, or a compound target with its list of functions. A
function is a regular expression, and may map to the patterns of its `args` or `kwargs`.
[Who may run what](../ci.md#who-may-run-what) says where it holds.

```yaml
publisher_acl:
   deploy:
     - 'web*': [state.apply]
```",
    ..*crate::declare::Signature::EMPTY
};

/// All that one master file allows one user.
pub struct Acl {
    pub user: String,
    pub file: String,
    pub rules: Vec<Rule>,
    /// That file's own, so that a project cannot widen them.
    pub nodegroups: Map,
}

pub struct Rule {
    /// A compound expression, or nothing for every host.
    pub target: Option<String>,
    function: Regex,
    /// An argument with no pattern has to be given, and may be anything.
    positional: Vec<Option<Regex>>,
    named: Vec<(String, Option<Regex>)>,
}

impl Acl {
    /// Those that limit this user: the machine's, whichever master file the run has, and the run's.
    pub fn all(config: &Config) -> Result<Vec<Self>, Diagnostic> {
        if geteuid().is_root() && env::var_os("SUDO_USER").is_none() {
            return Ok(Vec::new());
        }
        let mut all = Vec::from_iter(Self::read(&config.opts, &config.origins)?);
        let machines = Path::new(places::SALT_CONFIG_DIR).join("master");
        if config.opts.get_str("conf_file") != machines.to_str() {
            let note = "a `publisher_acl` there would hold for every project";
            let hint = "if it is closed to you and not meant for your runs, name your own settings with `-c .`";
            // Those who keep settings of their own beside a Salt master often cannot read its file.
            let loaded = match config.named_dir {
                Some(_) => master::load_readable(&machines),
                None => master::load(&machines, false, None).map_err(|it| it.hint(hint.to_owned())),
            };
            let (settings, origins) = loaded.map_err(|fault| fault.note(note))?;
            all.extend(Self::read(&settings, &origins)?);
        }
        Ok(all)
    }

    fn read(settings: &Map, origins: &Origins) -> Result<Option<Self>, Diagnostic> {
        // Salt's default is `{}`. Anything else that is empty may have lost its rules by mistake.
        let is_set = |users: &&Value| users.as_map().is_none_or(|users| !users.is_empty());
        let Some(users) = settings.get(SETTING).filter(is_set) else {
            return Ok(None);
        };
        let follows_sudo = geteuid().is_root() && settings.is_set("sudo_acl");
        let user = env::var("SUDO_USER").ok().filter(|_| follows_sudo);
        let user = user.unwrap_or_else(User::current_name);
        if user == "root" || settings.get_str("user") == Some(&user) {
            return Ok(None);
        }
        let Some(users) = users.as_map() else {
            return Err(origins.complaint(SETTING, "it must map users to lists of functions"));
        };
        let mut rules = Vec::new();
        for (pattern, entries) in users {
            if is_listed_as(&pattern.to_string(), &user) {
                let misshapen = |why| origins.complaint(SETTING, format!("for `{pattern}`, {why}"));
                rules.extend(rules_of(entries).map_err(misshapen)?);
            }
        }
        let nodegroups = settings.get("nodegroups").cloned();
        let nodegroups = nodegroups.and_then(|groups| Pairs::from_value(groups).ok());
        Ok(Some(Self {
            user,
            file: origins.file_of(SETTING).into(),
            rules,
            nodegroups: nodegroups.map(|groups| groups.0).unwrap_or_default(),
        }))
    }
}

#[derive(Debug, thiserror::Error)]
enum Misshapen {
    #[error("`{0}` is no regular expression: {1}")]
    Pattern(String, String),
    #[error("`{0}` is not {1}")]
    Form(String, &'static str),
}

fn misshapen(found: &Value, wanted: &'static str) -> Misshapen {
    Misshapen::Form(found.to_string(), wanted)
}

fn rules_of(entries: &Value) -> Result<Vec<Rule>, Misshapen> {
    let mut rules = Vec::new();
    for entry in entries.as_items() {
        let (target, functions) = match entry {
            Value::Str(_) => (None, entry),
            _ => {
                let wanted = "a function, or one target with its functions";
                let (target, functions) =
                    only_pair(entry).ok_or_else(|| misshapen(entry, wanted))?;
                (Some(target.to_string()), functions)
            }
        };
        // `@runner` and its kin are about the master's own functions, and name no host.
        if target.as_ref().is_some_and(|text| text.starts_with('@')) {
            continue;
        }
        for function in functions.as_items() {
            let (name, alternatives) = match (function, only_pair(function)) {
                (Value::Str(_), _) => (function, vec![Map::new().into()]),
                (_, Some((name, given))) => (name, given.as_items().to_vec()),
                _ => return Err(misshapen(function, "a function, or one with its arguments")),
            };
            for arguments in &alternatives {
                rules.push(Rule::new(target.clone(), name, arguments)?);
            }
        }
    }
    Ok(rules)
}

fn only_pair(value: &Value) -> Option<(&Value, &Value)> {
    value.as_map().filter(|map| map.len() == 1)?.iter().next()
}

fn pattern(written: &Value) -> Result<Regex, Misshapen> {
    let text = written.to_string();
    Regex::new(&text, Flags::default()).map_err(|why| Misshapen::Pattern(text, why.to_string()))
}

impl Rule {
    fn new(target: Option<String>, name: &Value, arguments: &Value) -> Result<Self, Misshapen> {
        let unfit = || misshapen(arguments, "a list of `args` or a mapping of `kwargs`");
        let optional = |written: &Value| (!written.is_null()).then(|| pattern(written)).transpose();
        let (mut positional, mut named) = (Vec::new(), Vec::new());
        for (key, given) in arguments.as_map().ok_or_else(unfit)? {
            match (key.as_str(), given) {
                (Some("args"), Value::List(all)) => {
                    positional = all.iter().map(optional).collect::<Result<_, _>>()?;
                }
                (Some("kwargs"), Value::Map(all)) => {
                    for (name, written) in all {
                        named.push((name.to_string(), optional(written)?));
                    }
                }
                _ => return Err(unfit()),
            }
        }
        Ok(Self {
            target,
            function: pattern(name)?,
            positional,
            named,
        })
    }

    /// As in Salt, a pattern has to fit only the start of a name or an argument.
    pub fn allows(&self, function: &str, call: &Call) -> bool {
        let starts = |pattern: &Regex, text: &str| matches!(pattern.match_start(text), Ok(Some(_)));
        let fits = |pattern: &Option<Regex>, given: Option<&Value>| {
            given.is_some_and(|given| pattern.iter().all(|it| starts(it, &given.to_string())))
        };
        let (mut positional, mut named) = (self.positional.iter().enumerate(), self.named.iter());
        starts(&self.function, function)
            && positional.all(|(at, pattern)| fits(pattern, call.positional.get(at)))
            && named.all(|(name, pattern)| fits(pattern, call.named.get(name.as_str())))
    }
}
