//! The Saltfile: defaults for flags, under `salt-ssh:` or `salina:`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches};

use super::flags::Flags;
use crate::config::{ownership, text};
use crate::diagnostic::Diagnostic;
use crate::value::suggest::{closest, did_you_mean};
use crate::value::{Map, Value};

const SECTIONS: [&str; 2] = ["salt-ssh", "salina"];

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub enum Error {
    Clap(#[from] clap::Error),
    Saltfile(#[from] Diagnostic),
}

/// Parses the command line over the Saltfile. Also gives warnings, since no log exists yet.
pub fn parse_with(mut arguments: Vec<OsString>) -> Result<(Flags, Vec<String>), Error> {
    join_job_id(&mut arguments);
    let mut command = Flags::command();
    let mut given = command.try_get_matches_from_mut(&arguments)?;
    let mut warnings = Vec::new();
    if let Some(path) = find(&given)? {
        let fault = |cause: String| Diagnostic::cannot("use", path.display(), cause);
        let mut defaults = Vec::new();
        for (key, value) in read(&path)? {
            let key = key.to_string();
            let is_named = |flag: &&Arg| {
                flag.get_id() == &key || flag.get_long() == Some(&key.replace('_', "-"))
            };
            let flags = || {
                command
                    .get_arguments()
                    .filter(|flag| flag.get_long().is_some())
            };
            match flags().find(is_named) {
                // Exclusions add up, since dropping one would widen the run.
                Some(flag) if !is_given(&given, flag) || flag.get_id() == "exclude" => {
                    defaults.extend(spell(flag, &value))
                }
                Some(_) => {}
                None => {
                    let longs = flags()
                        .filter_map(Arg::get_long)
                        .map(|long| long.replace('-', "_"));
                    let names = flags().map(|flag| flag.get_id().to_string()).chain(longs);
                    if let Some(hint) = hint_for_mistake(&key, names) {
                        return Err(fault(format!("`{key}` is no option")).hint(hint).into());
                    }
                    warnings.push(format!("{}: `{key}` is no option", path.display()));
                }
            }
        }
        put_first(&mut arguments, defaults);
        given = command
            .try_get_matches_from_mut(&arguments)
            .map_err(|error| {
                let text = error.to_string();
                let cause = text.split("\n\n").next().unwrap_or_default();
                fault(cause.trim_start_matches("error: ").into())
            })?;
    }
    Ok((Flags::from_arg_matches(&given)?, warnings))
}

/// Puts flags before the typed ones, which therefore beat them.
pub fn put_first(arguments: &mut Vec<OsString>, flags: impl IntoIterator<Item = OsString>) {
    let after_program = arguments.len().min(1);
    arguments.splice(after_program..after_program, flags);
}

/// `--rerun-failed` may be followed by a job ID or by the target, and only the first is all digits.
fn join_job_id(arguments: &mut Vec<OsString>) {
    let is_pair = |pair: &[OsString]| {
        pair[0] == "--rerun-failed"
            && !pair[1].is_empty()
            && pair[1].as_encoded_bytes().iter().all(u8::is_ascii_digit)
    };
    if let Some(at) = arguments.windows(2).position(is_pair) {
        let jid = arguments.remove(at + 1);
        arguments[at].extend(["=".into(), jid]);
    }
}

/// A key that is a near miss of an option, or a setting that limits a run, must not pass unseen.
fn hint_for_mistake(key: &str, options: impl Iterator<Item = String>) -> Option<String> {
    let plain = key.to_lowercase();
    if ["test", "saltenv", "pillarenv"].contains(&&*plain) {
        return Some(format!("set `{plain}` in the master file"));
    }
    let mut options = Vec::from_iter(options);
    options.retain(|name| strsim::osa_distance(&plain, name) <= 2);
    let meant = options.iter().find(|name| **name == plain);
    let meant = meant.or(closest(&plain, &options))?;
    Some(format!("did you mean `{meant}`?"))
}

fn find(given: &ArgMatches) -> Result<Option<PathBuf>, Diagnostic> {
    let named = given.get_one::<PathBuf>("saltfile").cloned();
    if let Some(named) = named.or(std::env::var_os("SALT_SALTFILE").map(PathBuf::from)) {
        return Ok(Some(named));
    }
    let in_home = std::env::home_dir().map(|home| home.join(".salt/Saltfile"));
    let mut usual = [PathBuf::from("./Saltfile")].into_iter().chain(in_home);
    let Some(found) = usual.find(|path| path.is_file()) else {
        return Ok(None);
    };
    // Naming a folder with -c states trust in its Saltfile too.
    let real = |folder: &Path| folder.canonicalize().ok();
    let named_folder = given
        .get_one::<PathBuf>("config_dir")
        .and_then(|it| real(it));
    let is_named = named_folder.is_some() && named_folder == found.parent().and_then(real);
    let found = found.strip_prefix(".").unwrap_or(&found);
    if !is_named {
        ownership::check(found, &format!("--saltfile {}", found.display()))?;
    }
    Ok(Some(found.into()))
}

fn read(path: &Path) -> Result<Map, Diagnostic> {
    let fault = |cause: String| Diagnostic::cannot("read", path.display(), cause);
    let document = text::read_yaml_mapping(path)?;
    let mut options = Map::new();
    for name in document.keys().map(Value::to_string) {
        // The other sections are for Salt's other programs, such as `salt-run`.
        let is_near = |section: &&str| strsim::osa_distance(&name, section) == 1;
        if let Some(hint) = did_you_mean(&name, SECTIONS.into_iter().filter(is_near)) {
            return Err(fault(format!("there is no section `{name}`")).hint(hint));
        }
    }
    for name in SECTIONS {
        let section = document.get(name).cloned().unwrap_or_default();
        let misshapen = |kind| fault(format!("`{name}` holds {kind}, not options"));
        options.extend(section.into_mapping().map_err(misshapen)?);
    }
    Ok(options)
}

fn is_given(given: &ArgMatches, flag: &Arg) -> bool {
    given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
}

/// A Saltfile entry as it would be typed.
fn spell(flag: &Arg, value: &Value) -> Vec<OsString> {
    let long = flag.get_long().unwrap_or_default();
    if !flag.get_action().takes_values() {
        let switches_off = matches!(flag.get_action(), ArgAction::SetFalse);
        return Vec::from_iter(
            (value.is_truthy() != switches_off).then(|| format!("--{long}").into()),
        );
    }
    if flag.is_require_equals_set()
        && let Value::Bool(is_on) = value
    {
        return Vec::from_iter(is_on.then(|| format!("--{long}").into()));
    }
    let values = value.as_items().iter();
    values
        .map(|value| format!("--{long}={value}").into())
        .collect()
}
