//! Which lines of ssh_config hold for a host: `Host`, `Match`, and "the first value wins".

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::str::FromStr;
use std::time::Duration;

use nix::unistd::Uid;
use sha1::{Digest, Sha1};

use super::keywords;
use crate::diagnostic::Diagnostic;
use crate::roster::ssh_config::{self, Line, Origin, SYSTEM_FOLDER, matches_list};
use crate::system::network::hostname;
use crate::system::passwd::{User, expand_home};

pub const DEFAULT_PORT: u16 = 22;

/// The user's and the system's files, read once per run.
pub struct Files {
    pub user: Vec<Line>,
    pub system: Vec<Line>,
    /// The lines of both whose keyword ssh does not have.
    pub unknown: Vec<Line>,
}

impl Files {
    pub fn read(user_file: Option<&Path>) -> Result<Self, Diagnostic> {
        let (own, system) = (expand_home("~/.ssh"), Path::new(SYSTEM_FOLDER));
        if let Some(named) = user_file {
            named
                .metadata()
                .map_err(|error| crate::roster::unreadable(named, error))?;
        }
        let user = ssh_config::read(user_file.unwrap_or(&own.join("config")), &own)?;
        let system = ssh_config::read(&system.join("ssh_config"), system)?;
        Ok(Self {
            unknown: [keywords::unknown(&user), keywords::unknown(&system)].concat(),
            user,
            system,
        })
    }
}

/// The lines that hold for one host, strongest first. [`Settings::resolve`] fills it. It holds only
/// what the user wrote: whoever reads an option supplies its default.
#[derive(Clone)]
pub struct Settings {
    /// The host as the user named it.
    pub alias: String,
    pub lines: Vec<Line>,
    default_user: String,
}

impl Settings {
    /// `given` are the options from the roster and the command line, which beat the files.
    pub fn resolve(
        alias: &str,
        default_user: &str,
        given: Vec<Line>,
        files: &Files,
    ) -> Result<Self, Diagnostic> {
        let mut settings = Self {
            alias: alias.into(),
            lines: given,
            default_user: default_user.into(),
        };
        let mut pass = Pass::default();
        loop {
            settings.apply(&files.user, &mut pass)?;
            settings.apply(&files.system, &mut pass)?;
            if pass.is_final || !pass.wants_final {
                break;
            }
            pass.is_final = true;
        }
        let mut seen = HashSet::new();
        settings
            .lines
            .retain(|line| seen.insert((line.keyword.to_lowercase(), line.value.clone())));
        match settings.lines.iter().find(|line| line.value.is_empty()) {
            Some(line) => Err(line.fault("it has no value")),
            None => Ok(settings),
        }
    }

    fn apply(&mut self, file: &[Line], pass: &mut Pass) -> Result<(), Diagnostic> {
        let mut is_active = true;
        for line in file {
            if line.is("Host") {
                let name = if pass.is_final {
                    self.host_name()
                } else {
                    self.alias.clone()
                };
                is_active = matches_list(line.words(), &name);
            } else if line.is("Match") {
                let verdict = self.satisfies(line, pass)?;
                // An undecided `Match` is kept, so that the built-in client refuses the login.
                self.lines.extend(verdict.is_none().then(|| line.clone()));
                is_active = verdict == Some(true);
            } else if is_active && line.is("Include") {
                line.included
                    .iter()
                    .try_for_each(|file| self.apply(file, pass))?;
            } else if is_active {
                self.lines.push(line.clone());
            }
        }
        Ok(())
    }

    /// Whether a `Match` line holds. Nothing if that depends on a criterion which salina lacks.
    fn satisfies(&self, line: &Line, pass: &mut Pass) -> Result<Option<bool>, Diagnostic> {
        let mut words = line.words().into_iter();
        let (mut holds, mut is_certain) = (true, true);
        while let Some(word) = words.next() {
            let (word, attached) = match word.split_once('=') {
                Some((word, argument)) => (word.to_lowercase(), Some(argument.to_owned())),
                None => (word.to_lowercase(), None),
            };
            let mut argument = || {
                let argument = attached.clone().or_else(|| words.next());
                argument.ok_or_else(|| line.fault(format!("`{word}` needs an argument")))
            };
            let is_among = |patterns: String, text: &str| matches_list(patterns.split(','), text);
            let found = match word.trim_start_matches('!') {
                "all" => true,
                criterion @ ("final" | "canonical") => {
                    pass.wants_final |= criterion == "final";
                    pass.is_final
                }
                "host" => is_among(argument()?, &self.host_name()),
                "originalhost" => is_among(argument()?, &self.alias),
                "user" => is_among(argument()?, &self.user()),
                "localuser" => is_among(argument()?, &User::current_name()),
                "tagged" => is_among(argument()?, &self.word("Tag").unwrap_or_default()),
                "sessiontype" => is_among(argument()?, "exec"),
                "exec" => {
                    line.check_encoding()?;
                    let command = self.expand(&argument()?);
                    holds && succeeds(&command)
                }
                _ => {
                    argument()?;
                    is_certain = false;
                    continue;
                }
            };
            holds &= found != word.starts_with('!');
        }
        Ok((is_certain || !holds).then_some(holds))
    }

    pub fn all(&self, keyword: &'static str) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(move |line| line.is(keyword))
    }

    /// Those from the roster and the command line.
    pub fn given(&self) -> impl Iterator<Item = &Line> {
        self.lines
            .iter()
            .filter(|line| line.origin == Origin::Given)
    }

    pub fn first(&self, keyword: &'static str) -> Option<&Line> {
        self.all(keyword).next()
    }

    pub fn word(&self, keyword: &'static str) -> Option<String> {
        self.first(keyword).map(Line::word)
    }

    pub fn flag(&self, keyword: &'static str) -> Option<bool> {
        self.word(keyword).map(|word| !is_off(&word))
    }

    pub fn number<T: FromStr>(&self, keyword: &'static str) -> Result<Option<T>, Diagnostic> {
        self.parsed(keyword, "a valid number", |word| word.parse().ok())
    }

    /// A time such as `90` or `1m30s`.
    pub fn time(&self, keyword: &'static str) -> Result<Option<Duration>, Diagnostic> {
        let seconds = self.parsed(keyword, "a time", seconds)?;
        Ok(seconds.map(|seconds| Duration::from_secs(seconds.into())))
    }

    fn parsed<T>(
        &self,
        keyword: &'static str,
        what: &str,
        parse: fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Diagnostic> {
        let fault = |line: &Line| line.fault(format!("`{}` is not {what}", line.value));
        let parse = |line: &Line| parse(&line.word()).ok_or_else(|| fault(line));
        self.first(keyword).map(parse).transpose()
    }

    pub fn host_name(&self) -> String {
        let name = self.word("HostName");
        name.map_or_else(
            || self.alias.clone(),
            |name| name.replace("%h", &self.alias).replace("%%", "%"),
        )
    }

    pub fn user(&self) -> String {
        self.word("User")
            .unwrap_or_else(|| self.default_user.clone())
    }

    pub fn path(&self, word: &str) -> PathBuf {
        let mut text = self.expand(word);
        let mut expanded = String::new();
        while let Some((before, (name, after))) = text
            .split_once("${")
            .and_then(|(a, b)| Some((a, b.split_once('}')?)))
        {
            expanded.extend([before, &std::env::var(name).unwrap_or_default()]);
            text = after.into();
        }
        expand_home(&(expanded + &text))
    }

    /// Replaces the tokens, such as `%h`. One that is not known stays as it is.
    pub fn expand(&self, text: &str) -> String {
        let mut expanded = String::new();
        let mut characters = text.chars();
        while let Some(character) = characters.next() {
            if character != '%' {
                expanded.push(character);
                continue;
            }
            expanded += &match characters.next() {
                Some('h') => self.host_name(),
                Some('n') => self.alias.clone(),
                Some('p') => self.word("Port").unwrap_or(DEFAULT_PORT.to_string()),
                Some('r') => self.user(),
                Some('u') => User::current_name(),
                Some('i') => Uid::current().to_string(),
                Some('d') => std::env::home_dir()
                    .unwrap_or_default()
                    .display()
                    .to_string(),
                Some('k') => self
                    .word("HostKeyAlias")
                    .unwrap_or_else(|| self.alias.clone()),
                Some('l') => hostname(),
                Some('L') => hostname().split('.').take(1).collect(),
                Some('C') => hex::encode(Sha1::digest(self.expand("%l%h%p%r"))),
                Some('%') | None => "%".into(),
                Some(other) => format!("%{other}"),
            };
        }
        expanded
    }
}

/// `Match final` asks for the files to be read again, once the host's real name is known.
#[derive(Default)]
struct Pass {
    is_final: bool,
    wants_final: bool,
}

pub fn is_on(word: &str) -> bool {
    word.eq_ignore_ascii_case("yes") || word.eq_ignore_ascii_case("true")
}

pub fn is_off(word: &str) -> bool {
    ["no", "false", "off", "none"]
        .iter()
        .any(|off| word.eq_ignore_ascii_case(off))
}

fn succeeds(command: &str) -> bool {
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", command])
        .stdin(Stdio::null())
        .stdout(Stdio::null());
    shell.status().is_ok_and(|status| status.success())
}

fn seconds(time: &str) -> Option<u32> {
    if is_off(time) {
        return Some(0);
    }
    time.split_inclusive(char::is_alphabetic)
        .try_fold(0u32, |sum, part| {
            let digits = part.trim_end_matches(char::is_alphabetic);
            let unit = match part.strip_prefix(digits)? {
                "" | "s" | "S" => 1,
                "m" | "M" => 60,
                "h" | "H" => 3600,
                _ => return None,
            };
            sum.checked_add(digits.parse::<u32>().ok()?.checked_mul(unit)?)
        })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::arbitrary::{seeded, text_of};

    /// `exec` is not among them, since it would run the word after it.
    const WORDS: &[&str] = &[
        "\nHost",
        "\nMatch",
        "\nHostName",
        "\nPort",
        "\nUser",
        "\nConnectTimeout",
        "\n",
        "host",
        "!user",
        "final",
        "all",
        "tagged=",
        "web*",
        "!web1",
        "[?]",
        "=",
        "\"",
        "#",
        "%",
        "%h%C",
        "${",
        "}",
        "22",
        "1h9",
        "4294967295m",
        "é",
    ];

    fn resolve(text: &str) -> Result<Settings, Diagnostic> {
        let files = Files {
            user: text.lines().filter_map(Line::given).collect(),
            system: Vec::new(),
            unknown: Vec::new(),
        };
        Settings::resolve("web1", "root", Vec::new(), &files)
    }

    proptest! {
        #![proptest_config(seeded(1000))]

        #[test]
        fn any_words_resolve_and_leave_an_earlier_value_standing(text in text_of(WORDS, " ", 14)) {
            if let Ok(settings) = resolve(&format!("Port 7\n{text}")) {
                prop_assert_eq!(settings.number("Port"), Ok(Some(7)));
                prop_assert_eq!(settings.expand("%%%p"), "%7");
                let _ = settings.time("ConnectTimeout");
                settings.lines.iter().for_each(|line| drop(settings.path(&line.value)));
            }
        }

        #[test]
        fn a_block_for_other_hosts_changes_nothing(text in text_of(WORDS, " ", 14)) {
            let lines = |text: &str| resolve(text).map(|settings| format!("{:?}", settings.lines));
            prop_assert_eq!(lines(&format!("{text}\nHost * !*\nUser bob")), lines(&text));
        }
    }

    const CONFIG: &str = "
        Host web* !web9
          HostName %h.lan
          IdentityFile /keys/%r@%h
        Match host *.lan !user root
          Port 2201
        Match originalhost db exec \"test %n = db\"
          User dba
        Match final host web1.lan
          ServerAliveInterval 1m5
        Host *
          Port 2200
          User ann
          IdentityFile /keys/any
    ";

    /// OpenSSH itself is the oracle.
    #[test]
    fn resolves_as_ssh_does() {
        let folder = tempfile::tempdir().unwrap();
        let (main, part) = (folder.path().join("config"), folder.path().join("part"));
        std::fs::write(&part, CONFIG).unwrap();
        std::fs::write(&main, format!("Include {}/pa*\n", folder.path().display())).unwrap();
        let files = Files {
            user: ssh_config::read(&main, folder.path()).unwrap(),
            system: Vec::new(),
            unknown: Vec::new(),
        };
        for (alias, user) in [("web1", "root"), ("web1", "bob"), ("web9", ""), ("db", "")] {
            let option = if user.is_empty() {
                "BatchMode=yes".into()
            } else {
                format!("User={user}")
            };
            let ours =
                Settings::resolve(alias, "", Vec::from_iter(Line::given(&option)), &files).unwrap();
            let mut ssh = Command::new("ssh");
            let theirs = ssh
                .args(["-G", "-o", &option, "-F"])
                .arg(&main)
                .arg(alias)
                .output()
                .unwrap();
            let theirs = String::from_utf8(theirs.stdout).unwrap();
            let interval = ours
                .time("ServerAliveInterval")
                .unwrap()
                .unwrap_or_default();
            let keys = ours
                .all("IdentityFile")
                .map(|line| format!("identityfile {}\n", line.value));
            let mut expected = vec![
                ours.expand("user %r\nhostname %h\nport %p\n"),
                keys.collect(),
            ];
            expected.extend(
                (!interval.is_zero())
                    .then(|| format!("serveraliveinterval {}\n", interval.as_secs())),
            );
            assert_eq!(interval.is_zero(), alias != "web1");
            for lines in expected {
                assert!(theirs.contains(&lines), "{alias}: no {lines:?} in {theirs}");
            }
        }
    }
}
