//! The locales that a system has, and its default one.

pub mod functions;
pub mod states;

use std::path::Path;

use crate::declare::FromValue;
use crate::refuse;
use crate::system::lines::{Lines, assignment, assigns};
use crate::system::process::which;
use crate::system::text::split_word;
use crate::system::{Act, Observe, Result};
use crate::value::Value;

/// Such as `en_GB.UTF-8`, or `en_GB ISO-8859-1` with a character map. Shells read the files that
/// it goes into, so it holds nothing that they would act on.
pub struct Locale(pub String);

impl FromValue for Locale {
    fn from_value(value: Value) -> Result<Self, String> {
        let text = String::from_value(value)?;
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.-@ ".contains(c);
        match text.starts_with(char::is_alphabetic) && text.chars().all(is_allowed) {
            true => Ok(Self(text)),
            false => Err(format!(
                "must be a locale such as en_GB.UTF-8, not {text:?}"
            )),
        }
    }
}

/// The spelling of `locale -a`, which ignores the character map.
fn normalized(locale: &str) -> String {
    split_word(locale).0.to_lowercase().replace('-', "")
}

fn available(machine: &Observe) -> Result<Vec<String>> {
    let listing = machine.command("locale").arg("-a").read()?;
    Ok(listing.lines().map(Into::into).collect())
}

fn settings_file() -> &'static str {
    match Path::new("/etc/debian_version").exists() {
        true => "/etc/default/locale",
        false => "/etc/locale.conf",
    }
}

pub fn system_default() -> Result<String> {
    let settings = Lines::read(settings_file())?;
    let values = settings.iter().filter_map(|line| match assignment(&line)? {
        ("LANG", value) => Some(value.trim_matches(['"', '\'']).to_owned()),
        _ => None,
    });
    Ok(values.last().unwrap_or_default())
}

impl Locale {
    fn is(&self, other: &str) -> bool {
        normalized(other) == normalized(&self.0)
    }

    pub fn is_available(&self, machine: &Observe) -> Result<bool> {
        Ok(available(machine)?.iter().any(|other| self.is(other)))
    }

    pub fn make_default(&self, machine: &Act) -> Result<()> {
        let mut settings = Lines::read(settings_file())?;
        // systemd also tells running services, and replaces any variable that it is not given.
        let others = settings.iter().filter_map(|line| {
            let (key, value) = assignment(&line).filter(|(key, _)| key.starts_with("LC_"))?;
            Some(format!("{key}={}", value.trim_matches('"')))
        });
        let localectl = machine.command("localectl").arg("set-locale").args(others);
        let told = localectl.arg(format!("LANG={}", self.0)).succeeds();
        if told.is_ok_and(|told| told) && system_default()? == self.0 {
            return Ok(());
        }
        settings.set(assigns("LANG"), &format!("LANG=\"{}\"", self.0))?;
        settings.save(machine)
    }

    pub fn generate(&self, machine: &Act) -> Result<()> {
        let supported = Lines::read("/usr/share/i18n/SUPPORTED")?;
        let entry = supported.iter().find(|line| self.is(line));
        match entry.zip(which("locale-gen")) {
            Some((entry, locale_gen)) => {
                let mut wanted = Lines::read("/etc/locale.gen")?;
                let is_entry = |line: &str| line.trim_start_matches(['#', ' ']).trim() == entry;
                wanted.set(is_entry, &entry)?;
                wanted.save(machine)?;
                machine.command(locale_gen).run(machine)?
            }
            None => {
                let (name, charmap) = split_word(&self.0);
                let (plain, modifier) = name.split_at(name.find('@').unwrap_or(name.len()));
                let (source, codeset) = plain.split_once('.').unwrap_or((plain, charmap));
                let charmap = if normalized(codeset) == "utf8" {
                    "UTF-8"
                } else {
                    codeset
                };
                let charmap = (!charmap.is_empty()).then(|| format!("--charmap={charmap}"));
                let localedef = machine.command("localedef").args(charmap);
                localedef
                    .args([&format!("--inputfile={source}{modifier}"), name])
                    .run(machine)?
            }
        };
        if !self.is_available(machine)? {
            refuse!("`locale -a` does not list it");
        }
        Ok(())
    }
}
