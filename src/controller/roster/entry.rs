//! Turns the fields of a roster entry into a [`Target`].

use std::fmt::Display;
use std::time::Duration;

use super::fields::Fields;
use super::ssh_config::Line;
use super::target::{Access, Escalation, Escalator, Python, Route, Target};
use crate::diagnostic::Diagnostic;
use crate::system::passwd::expand_home;
use crate::value::{Map, Value};

/// An entry as a back end found it.
pub struct Entry {
    pub id: String,
    /// A mapping of fields, or a bare host.
    pub fields: Value,
    /// The file that it came from, and the line if that is known.
    pub file: String,
    pub line: Option<usize>,
}

impl Entry {
    pub fn new(id: impl Into<String>, fields: impl Into<Value>, file: String) -> Self {
        Self {
            id: id.into(),
            fields: fields.into(),
            file,
            line: None,
        }
    }

    pub fn into_target(self, defaults: &Defaults) -> Target {
        let mut target = Target {
            host: self.id.clone(),
            id: self.id.clone(),
            grains: Map::new(),
            mine_functions: Map::new(),
            minion_opts: Map::new(),
            cmd_umask: None,
            set_path: None,
            python: Python::Usual,
            access: Ok(Access::default()),
        };
        if let Err(fault) = fill(&mut target, &self, defaults) {
            target.access = Err(fault);
        }
        target
    }

    pub fn fault(&self, cause: impl Display) -> Diagnostic {
        let headline = format!("cannot use the entry `{}` in {}", self.id, self.file);
        Diagnostic::new(headline, cause).at_line(self.line)
    }
}

/// What an entry gets where it is silent.
#[derive(Clone, Default)]
pub struct Defaults {
    pub fields: Map,
    /// These follow an entry's own `ssh_options`, instead of giving way to them as a whole.
    pub ssh_options: Vec<String>,
    /// An entry's own grains are laid over these.
    pub grains: Map,
}

fn fill(target: &mut Target, entry: &Entry, defaults: &Defaults) -> Result<(), Diagnostic> {
    let mut fields = Fields::new(entry, &defaults.fields)?;

    target.grains = defaults.grains.clone();
    target
        .grains
        .extend(fields.take::<Map>("grains")?.unwrap_or_default());
    target.mine_functions = fields.take("mine_functions")?.unwrap_or_default();
    target.minion_opts = fields.take("minion_opts")?.unwrap_or_default();
    target.set_path = fields.take("set_path")?;
    target.python = match fields.take("python")? {
        None | Some(Value::Bool(true)) => Python::Usual,
        Some(Value::Bool(false)) => Python::None,
        Some(word) if word == *"controller" => Python::Controller,
        Some(program) => Python::At(program.to_string()),
    };
    target.cmd_umask = umask(&mut fields)?;

    let mut access = access(&mut fields)?;
    // An entry's own options replace those of `roster_defaults`, but must not lift its limits.
    let shared = defaults
        .fields
        .get("ssh_options")
        .map_or(&[][..], Value::as_items);
    let is_limit = |option: &String| {
        Line::given(option.trim_start_matches(['"', '\''])).is_some_and(|line| line.limits_trust())
    };
    access
        .ssh_options
        .extend(shared.iter().map(Value::to_string).filter(is_limit));
    access.ssh_options.extend_from_slice(&defaults.ssh_options);
    let host = fields.take("host")?.unwrap_or_else(|| target.id.clone());
    let (user, host) = match host.rsplit_once('@') {
        Some((user, host)) => (Some(user.to_owned()), host),
        None => (None, host.as_str()),
    };
    access.user = user.or(access.user);
    target.host = host.trim_start_matches('[').trim_end_matches(']').into();
    if matches!(access.route, Route::Ssh | Route::OpenSsh) {
        check_name(entry, "host", &target.host, "$\\ ")?;
        check_name(entry, "user", access.user.as_deref().unwrap_or("root"), "")?;
    }
    fields.check_for_typos()?;
    target.access = Ok(access);
    Ok(())
}

fn access(fields: &mut Fields) -> Result<Access, Diagnostic> {
    if fields.take("winrm")? == Some(true) {
        return Err(fields
            .entry
            .fault("`winrm` is not supported: salina manages Linux hosts"));
    }
    let key_file = fields.take::<String>("priv")?;
    let timeout = fields.take::<Duration>("timeout")?;
    let pre_flight = fields.take::<String>("ssh_pre_flight")?;
    Ok(Access {
        route: route(fields)?,
        user: fields.take("user")?,
        port: fields.take("port")?,
        password: fields.secret("passwd")?,
        key_file: key_file
            .filter(|file| file != "agent-forwarding")
            .map(|file| expand_home(&file)),
        key_passphrase: fields.secret("priv_passwd")?,
        host_keys: fields.take("host_key")?.unwrap_or_default(),
        ssh_options: ssh_options(fields)?,
        timeout: timeout.filter(|timeout| !timeout.is_zero()),
        tty: fields.take("tty")?.unwrap_or(false),
        escalation: escalation(fields)?,
        runner_folder: fields.take("thin_dir")?,
        never_wipe: fields.take("disable_wipe")?.unwrap_or(false),
        pre_hook: fields.take("ssh_pre_hook")?,
        pre_flight: pre_flight.as_deref().map(expand_home),
        pre_flight_arguments: fields.words("ssh_pre_flight_args")?,
    })
}

fn route(fields: &mut Fields) -> Result<Route, Diagnostic> {
    let command = fields.words("command")?;
    let cause = match fields.take::<String>("transport")?.as_deref() {
        None | Some("ssh") => return Ok(Route::Ssh),
        Some("openssh") => return Ok(Route::OpenSsh),
        Some("local") => return Ok(Route::Local),
        Some("command") if !command.is_empty() => return Ok(Route::Command(command)),
        Some("command") => "`transport: command` needs a `command`, such as `docker exec -i web1`",
        Some(other) => {
            &format!("`transport` must be ssh, openssh, command or local, not `{other}`")
        }
    };
    Err(fields.entry.fault(cause))
}

fn escalation(fields: &mut Fields) -> Result<Option<Escalation>, Diagnostic> {
    let (user, password) = (fields.take("sudo_user")?, fields.secret("sudo_passwd")?);
    let program = match fields.take("sudo")?.unwrap_or(Value::Null) {
        Value::Str(word) => match word.to_lowercase().as_str() {
            "true" | "yes" | "sudo" => Some(Escalator::Sudo),
            "doas" => Some(Escalator::Doas),
            "su" => Some(Escalator::Su),
            "false" | "no" => None,
            _ => return Err(fields.entry.fault("`sudo` must be True, False, doas or su")),
        },
        other => other.is_truthy().then_some(Escalator::Sudo),
    };
    Ok(program.map(|program| Escalation {
        program,
        user,
        password,
    }))
}

/// `ssh_options`, after the fields that are other spellings of an SSH option.
fn ssh_options(fields: &mut Fields) -> Result<Vec<String>, Diagnostic> {
    let mut options = Vec::new();
    if fields.take("identities_only")? == Some(true) {
        options.push("IdentitiesOnly yes".into());
    }
    if fields.take("keepalive")? == Some(false) {
        options.push("ServerAliveInterval 0".into());
    }
    for (field, option) in [
        ("keepalive_interval", "ServerAliveInterval"),
        ("keepalive_count_max", "ServerAliveCountMax"),
    ] {
        if let Some(number) = fields.take::<u32>(field)? {
            options.push(format!("{option} {number}"));
        }
    }
    let forwards: Vec<String> = fields.take("remote_port_forwards")?.unwrap_or_default();
    for forward in forwards.iter().flat_map(|list| list.split(',')) {
        let (listen, destination) = split_forward(forward.trim()).ok_or_else(|| {
            let rule = "a remote port forward must be [address:]port:host:port";
            fields.entry.fault(format!("{rule}, not `{forward}`"))
        })?;
        options.push(format!("RemoteForward {listen} {destination}"));
    }
    let written: Option<Vec<String>> = fields.take("ssh_options")?;
    options.extend(written.unwrap_or_default());
    Ok(options)
}

/// Cuts the argument of `ssh -R` before its closing `host:port`.
fn split_forward(forward: &str) -> Option<(&str, &str)> {
    let (front, _port) = forward.rsplit_once(':')?;
    let colon = front.rfind(if front.ends_with(']') { ":[" } else { ":" })?;
    Some((forward.get(..colon)?, forward.get(colon + 1..)?))
}

/// YAML has already dropped a leading zero, so the digits are read as octal whatever their type.
fn umask(fields: &mut Fields) -> Result<Option<u32>, Diagnostic> {
    let Some(digits) = fields.take::<String>("cmd_umask")? else {
        return Ok(None);
    };
    match u32::from_str_radix(digits.trim_start_matches("0o"), 8) {
        Ok(mask @ ..=0o777) => Ok(Some(mask)),
        _ => Err(fields.entry.fault(format!(
            "`cmd_umask` must be an octal mask such as 022, not `{digits}`"
        ))),
    }
}

/// These names reach a shell through `%h` and `%r` in ProxyCommand, and inventories are generated.
fn check_name(
    entry: &Entry,
    field: &str,
    name: &str,
    also_refused: &str,
) -> Result<(), Diagnostic> {
    let refused =
        |c: char| c.is_control() || "'`\";&<>|(){}".contains(c) || also_refused.contains(c);
    if name.is_empty() || name.starts_with('-') || name.contains(refused) {
        return Err(entry.fault(format!("`{field}` is not a valid name: {name:?}")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    fn target(fields: Map) -> Target {
        let entry = Entry {
            id: "web1".into(),
            fields: fields.into(),
            file: "roster".into(),
            line: Some(3),
        };
        entry.into_target(&Defaults {
            fields: map! { "user" => "deploy", "sudo" => true },
            ssh_options: vec!["Port 2".into()],
            grains: Map::new(),
        })
    }

    #[test]
    fn an_entry_beats_the_defaults() {
        let target =
            target(map! { "host" => "ann@[::1]", "sudo" => (), "ssh_options" => "Port 1" });
        let access = target.access.unwrap();
        assert_eq!(
            (&*target.host, access.user.as_deref()),
            ("::1", Some("ann"))
        );
        assert!(access.escalation.is_none());
        assert_eq!(access.ssh_options, ["Port 1", "Port 2"]);
    }

    #[test]
    fn a_fault_names_the_entry_and_the_field() {
        let fault = target(map! { "port" => "ssh" }).access.unwrap_err();
        assert_eq!(
            fault.to_string(),
            "cannot use the entry `web1` in roster, line 3\n  `port` must be a whole number, not text"
        );
        assert!(target(map! { "host" => "a;b" }).access.is_err());
        assert!(
            target(map! { "host" => "-oProxyCommand=x" })
                .access
                .is_err()
        );
    }

    #[test]
    fn debug_output_holds_no_password() {
        let fields =
            map! { "passwd" => "tulip", "sudo_passwd" => "tulip", "priv_passwd" => "tulip" };
        assert!(!format!("{:?}", target(fields)).contains("tulip"));
    }

    #[test]
    fn forwards_split_before_their_destination() {
        assert_eq!(split_forward("80:db:5432"), Some(("80", "db:5432")));
        assert_eq!(
            split_forward("[::]:80:[::1]:81"),
            Some(("[::]:80", "[::1]:81"))
        );
        assert_eq!(split_forward("80:81"), None);
    }
}
