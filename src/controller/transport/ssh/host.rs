//! All that is known about an SSH server before connecting: the roster laid over ssh_config.

use std::path::PathBuf;
use std::time::Duration;

use super::settings::{DEFAULT_PORT, Files, Settings, is_off, is_on};
use crate::config::variable;
use crate::diagnostic::Diagnostic;
use crate::roster::ssh_config::{Line, SYSTEM_FOLDER};
use crate::roster::{Access, Secret};
use crate::transport::DEFAULT_TIMEOUT;

/// OpenSSH's own lower limit.
const SMALLEST_RSA_KEY: u32 = 1024;

/// One SSH server, a target or a jump host. The roster and ssh_config fill it before any connection,
/// so it holds nothing that the server has said.
#[derive(Clone)]
pub struct Host {
    pub name: String,
    pub port: u16,
    pub user: String,
    pub timeout: Duration,
    pub password: Option<Secret>,
    /// The roster's key, which is tried before those of ssh_config.
    pub key_file: Option<PathBuf>,
    pub key_passphrase: Option<Secret>,
    pub pinned_keys: Vec<String>,
    /// The user's files, of which the first takes new keys.
    pub known_hosts: Vec<PathBuf>,
    /// For a jump host, what `ProxyJump` calls it.
    pub hop_name: Option<String>,
    pub settings: Settings,
}

impl Host {
    pub fn resolve(
        alias: &str,
        access: &Access,
        forced: &[String],
        files: &Files,
    ) -> Result<Self, Diagnostic> {
        let given = given_options(access, forced);
        Self::new(
            Settings::resolve(alias, "root", lines(&given), files)?,
            access,
        )
    }

    pub(super) fn new(settings: Settings, access: &Access) -> Result<Self, Diagnostic> {
        let timeout = settings
            .time("ConnectTimeout")?
            .filter(|time| !time.is_zero());
        Ok(Self {
            name: settings.host_name(),
            port: settings.number("Port")?.unwrap_or(DEFAULT_PORT),
            user: settings.user(),
            timeout: access.timeout.or(timeout).unwrap_or(DEFAULT_TIMEOUT),
            password: access.password.clone(),
            key_file: access.key_file.clone(),
            key_passphrase: access.key_passphrase.clone(),
            pinned_keys: access.host_keys.clone(),
            known_hosts: files(&settings, "UserKnownHostsFile", "~/.ssh/known_hosts"),
            hop_name: None,
            settings,
        })
    }

    pub fn endpoint(&self) -> String {
        format!("{} port {}", self.name, self.port)
    }

    /// The name that a host certificate must bear.
    pub fn principal(&self) -> String {
        self.settings
            .word("HostKeyAlias")
            .unwrap_or_else(|| self.name.clone())
            .to_lowercase()
    }

    /// The name that this host has in known_hosts.
    pub fn key_name(&self) -> String {
        if self.port == DEFAULT_PORT || self.settings.first("HostKeyAlias").is_some() {
            return self.principal();
        }
        format!("[{}]:{}", self.principal(), self.port)
    }

    pub fn all_known_hosts(&self) -> Vec<PathBuf> {
        let system = format!("{SYSTEM_FOLDER}/ssh_known_hosts");
        [
            self.known_hosts.clone(),
            files(&self.settings, "GlobalKnownHostsFile", &system),
        ]
        .concat()
    }

    /// Whichever of `ProxyJump` and `ProxyCommand` was set first.
    pub fn proxy(&self) -> Option<&Line> {
        let mut lines = self.settings.lines.iter();
        let first = lines.find(|line| line.is("ProxyJump") || line.is("ProxyCommand"));
        first.filter(|line| !line.value.eq_ignore_ascii_case("none"))
    }

    pub fn agent_socket(&self) -> Option<PathBuf> {
        let named = self.settings.word("IdentityAgent");
        self.socket(named.as_deref().unwrap_or("SSH_AUTH_SOCK"))
    }

    pub fn forwarded_agent(&self) -> Option<PathBuf> {
        match self.settings.word("ForwardAgent")? {
            word if is_on(&word) => self.agent_socket(),
            word => self.socket(&word),
        }
    }

    fn socket(&self, word: &str) -> Option<PathBuf> {
        match word.trim_start_matches('$') {
            _ if is_off(word) => None,
            name if name == "SSH_AUTH_SOCK" || (name != word && !name.starts_with('{')) => {
                variable(name)
            }
            _ => Some(self.settings.path(word)),
        }
    }

    pub fn may_ask(&self) -> bool {
        self.settings.flag("BatchMode") != Some(true)
    }

    pub fn smallest_rsa_key(&self) -> Result<u32, Diagnostic> {
        let bits = self.settings.number("RequiredRSASize")?;
        let bits = bits.or(self.settings.number("RSAMinSize")?);
        Ok(SMALLEST_RSA_KEY.max(bits.unwrap_or_default()))
    }

    /// Every file that is named counts, up to a `none`.
    pub fn revocation_lists(&self) -> impl Iterator<Item = PathBuf> {
        let named = self.settings.all("RevokedHostKeys").map(Line::word);
        let named = named.take_while(|word| !word.eq_ignore_ascii_case("none"));
        named.map(|word| self.settings.path(&word))
    }

    /// Two logins that agree in this would trust the same keys, so one may stand in for the other.
    pub fn sharing_key(&self) -> String {
        let lines = self.settings.lines.iter();
        let lines = lines.map(|line| format!("{} {};", line.keyword, line.value));
        let lines = String::from_iter(lines);
        format!(
            "{}@{} {lines} {:?} {:?}",
            self.user,
            self.endpoint(),
            self.known_hosts,
            self.pinned_keys
        )
    }
}

/// The options that beat ssh_config, strongest first.
pub fn given_options(access: &Access, forced: &[String]) -> Vec<String> {
    let mut given = forced.to_vec();
    let user = access.user.as_ref().map(|user| user.replace('\\', "\\\\"));
    given.extend(user.map(|user| format!("User \"{user}\"")));
    given.extend(access.port.map(|port| format!("Port {port}")));
    // salt-ssh passes these through a shell, so rosters quote them as a whole or after the `=`.
    given.extend(
        access
            .ssh_options
            .iter()
            .map(|option| without_shell_quotes(option)),
    );
    given
}

fn without_shell_quotes(option: &str) -> String {
    let is_command = option
        .trim_start_matches(['"', '\''])
        .to_lowercase()
        .starts_with("proxycommand");
    match shlex::split(option).as_deref() {
        Some([word]) if is_command || option.starts_with(['"', '\'']) => word.clone(),
        _ => option.into(),
    }
}

pub fn lines(options: &[String]) -> Vec<Line> {
    options
        .iter()
        .filter_map(|option| Line::given(option))
        .collect()
}

/// The files that `keyword` names, or else `default` and its twin that ends in 2.
fn files(settings: &Settings, keyword: &'static str, default: &str) -> Vec<PathBuf> {
    let words = settings
        .first(keyword)
        .map_or_else(|| vec![default.into(), format!("{default}2")], Line::words);
    words
        .iter()
        .filter(|word| *word != "none")
        .map(|word| settings.path(word))
        .collect()
}
