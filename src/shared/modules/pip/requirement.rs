//! One thing for pip to install.

use super::Installed;
use super::version::meets;
use crate::refuse;
use crate::system::Result;

pub struct Requirement {
    /// As pip is given it.
    pub text: String,
    /// Normalised. A URL or a path need not tell it.
    pub name: Option<String>,
    conditions: Vec<String>,
}

/// The one spelling of a package's name (PEP 503).
pub fn normalized(name: &str) -> String {
    let parts: Vec<_> = name
        .split(['-', '_', '.'])
        .filter(|p| !p.is_empty())
        .collect();
    parts.join("-").to_lowercase()
}

impl Requirement {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.is_empty() || text.starts_with('-') {
            refuse!("{text:?} is not a package; pip's options go in `extra_args`");
        }
        let new = |text: &str, name: Option<&str>, conditions| Self {
            text: text.into(),
            name: name.map(normalized),
            conditions,
        };
        let is_in_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        let split_name = |text| {
            str::split_at(
                text,
                str::find(text, |c| !is_in_name(c)).unwrap_or(text.len()),
            )
        };
        if let Some(wheel) = text
            .rsplit('/')
            .next()
            .and_then(|file| file.strip_suffix(".whl"))
        {
            let mut parts = wheel.split('-');
            let (name, version) = (parts.next(), parts.next());
            return Ok(new(
                text,
                name,
                version.iter().map(|v| format!("=={v}")).collect(),
            ));
        }
        if let Some((_, egg)) = text.split_once("#egg=") {
            return Ok(new(text, Some(split_name(egg).0), Vec::new()));
        }
        let (name, rest) = split_name(text);
        let rest = rest.split_once(']').map_or(rest, |(_, rest)| rest).trim();
        if rest.starts_with('@') {
            return Ok(new(text, Some(name), Vec::new()));
        }
        // Salt also takes `;` between conditions. Before anything else, it starts a marker.
        let conditions = rest
            .trim_matches(['(', ')'])
            .split([',', ';'])
            .map(str::trim);
        let conditions: Vec<String> = conditions
            .filter(|c| !c.is_empty())
            .map(Into::into)
            .collect();
        let is_condition = |text: &String| text.starts_with(['<', '>', '=', '!', '~']);
        if name.starts_with('.')
            || text.ends_with(".tar.gz")
            || !conditions.iter().all(is_condition)
        {
            return Ok(new(text, None, Vec::new()));
        }
        if conditions
            .iter()
            .any(|c| c.starts_with('=') && !c.starts_with("=="))
        {
            refuse!(
                "Invalid version specification in package {text}. '=' is not supported, use '==' instead."
            );
        }
        Ok(new(&text.replace(';', ","), Some(name), conditions))
    }

    /// `false` also where only pip could tell.
    pub fn is_met(&self, installed: &Installed) -> bool {
        let version = self.name.as_ref().and_then(|name| installed.get(name));
        version.is_some_and(|version| {
            self.conditions
                .iter()
                .all(|c| meets(version, c) == Some(true))
        })
    }
}

/// Whether a requirements file plainly asks for nothing more. Options, URLs and extras are for
/// pip to judge.
pub fn file_is_met(content: &str, installed: &Installed) -> bool {
    let lines = content.lines().map(str::trim);
    let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.all(|line| {
        let line = line.split(" #").next().unwrap_or(line);
        !line.contains(['[', '/']) && Requirement::parse(line).is_ok_and(|r| r.is_met(installed))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_name_in_each_form() {
        let installed = Installed::from([("my-lib".into(), "1.2".into())]);
        let is_met = |text| Requirement::parse(text).unwrap().is_met(&installed);
        assert!(is_met("My_Lib[fast] >= 1, <2"));
        assert!(is_met("my.lib>1;<2"));
        assert!(is_met("/w/my_lib-1.2-py3-none-any.whl"));
        assert!(is_met("git+https://example.com/x.git@v1#egg=my-lib"));
        assert!(!is_met("my-lib>1.2"));
        assert!(!is_met("my-lib; python_version < '3'"));
        assert!(!is_met("./my-lib"));
        assert!(Requirement::parse("--user").is_err());
    }
}
