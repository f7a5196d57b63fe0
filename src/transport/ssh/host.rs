//! All that is known about an SSH server before connecting: the roster laid over ssh_config.

use std::path::PathBuf;
use std::time::Duration;

use super::settings::{DEFAULT_PORT, Files, SYSTEM_FOLDER, Settings, is_off};
use crate::diagnostic::Diagnostic;
use crate::roster::ssh_config::{Line, split_port};
use crate::roster::{Access, Secret};
use crate::system::passwd::User;
use crate::transport::DEFAULT_TIMEOUT;

/// The origin of the options that come from the roster or the command line.
const GIVEN: &str = "the SSH options";

const HONOURED: &str = "AddressFamily BatchMode CertificateFile ChallengeResponseAuthentication \
    Ciphers ConnectTimeout ExitOnForwardFailure ForwardAgent GlobalKnownHostsFile HashKnownHosts \
    HostKeyAlgorithms HostKeyAlias HostName IdentitiesOnly IdentityAgent IdentityFile \
    KbdInteractiveAuthentication KexAlgorithms LogLevel MACs PasswordAuthentication Port \
    PreferredAuthentications ProxyCommand ProxyJump PubkeyAcceptedAlgorithms PubkeyAcceptedKeyTypes \
    PubkeyAuthentication RemoteForward ServerAliveCountMax ServerAliveInterval SetEnv \
    StrictHostKeyChecking Tag User UserKnownHostsFile";

/// In a file these are meant for the user's own sessions, and a run loses nothing without them.
const FOR_SESSIONS: &str = "AddKeysToAgent CheckHostIP Compression ControlMaster ControlPath \
    ControlPersist EscapeChar ForwardX11 ForwardX11Trusted IgnoreUnknown IPQoS Protocol RequestTTY \
    SendEnv TCPKeepAlive UpdateHostKeys UseKeychain VisualHostKey XAuthLocation";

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
        let settings = Settings::resolve(alias, "root", lines(&given), files)?;
        Ok(Self {
            password: access.password.clone(),
            key_file: access.key_file.clone(),
            key_passphrase: access.key_passphrase.clone(),
            pinned_keys: access.host_keys.clone(),
            ..Self::new(settings)?.waiting(access.timeout)
        })
    }

    /// The jump host `[user@]host[:port]`, reached through the hops in `before`. Where ssh_config
    /// is silent it borrows this host's key and its way with unknown keys, but never a password.
    pub fn hop(
        &self,
        hop: &str,
        before: Option<&str>,
        forced: &[String],
        files: &Files,
    ) -> Result<Self, Diagnostic> {
        let hop = hop.trim_start_matches("ssh://");
        let (user, address) = hop
            .rsplit_once('@')
            .map_or((None, hop), |(user, rest)| (Some(user), rest));
        let (alias, port) = split_port(address);
        let mut given = forced.to_vec();
        given.extend(user.map(|user| format!("User {user}")));
        given.extend(port.map(|port| format!("Port {port}")));
        given.extend(before.map(|hops| format!("ProxyJump {hops}")));
        let mut settings = Settings::resolve(alias, &User::current_name(), lines(&given), files)?;

        let own_options = self
            .settings
            .lines
            .iter()
            .filter(|line| line.origin == GIVEN);
        let borrowed = own_options.filter(|line| {
            ["StrictHostKeyChecking", "IdentityAgent"]
                .iter()
                .any(|name| line.is(name))
        });
        settings.lines.extend(borrowed.cloned());
        let mut host = Self::new(settings)?.waiting(Some(self.timeout));
        if host.settings.first("IdentityFile").is_none() {
            host.key_file.clone_from(&self.key_file);
            host.key_passphrase.clone_from(&self.key_passphrase);
        }
        let has_own_files = self
            .settings
            .first("UserKnownHostsFile")
            .is_some_and(|line| line.origin == GIVEN);
        if has_own_files && host.settings.first("UserKnownHostsFile").is_none() {
            host.known_hosts.splice(..0, self.known_hosts.clone());
        }
        Ok(host)
    }

    fn new(settings: Settings) -> Result<Self, Diagnostic> {
        let timeout = settings
            .time("ConnectTimeout")?
            .filter(|time| !time.is_zero());
        Ok(Self {
            name: settings.host_name(),
            port: settings.number("Port")?.unwrap_or(DEFAULT_PORT),
            user: settings.user(),
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            password: None,
            key_file: None,
            key_passphrase: None,
            pinned_keys: Vec::new(),
            known_hosts: files(&settings, "UserKnownHostsFile", "~/.ssh/known_hosts"),
            settings,
        })
    }

    fn waiting(mut self, timeout: Option<Duration>) -> Self {
        self.timeout = timeout.unwrap_or(self.timeout);
        self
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
        self.socket(
            &self
                .settings
                .word("IdentityAgent")
                .unwrap_or("SSH_AUTH_SOCK".into()),
        )
    }

    pub fn forwarded_agent(&self) -> Option<PathBuf> {
        match self.settings.word("ForwardAgent")? {
            word if ["yes", "true"].contains(&&*word.to_lowercase()) => self.agent_socket(),
            word => self.socket(&word),
        }
    }

    fn socket(&self, word: &str) -> Option<PathBuf> {
        match word.trim_start_matches('$') {
            _ if is_off(word) => None,
            name if name == "SSH_AUTH_SOCK" || (name != word && !name.starts_with('{')) => {
                std::env::var_os(name)
                    .filter(|path| !path.is_empty())
                    .map(PathBuf::from)
            }
            _ => Some(self.settings.path(word)),
        }
    }

    pub fn may_ask(&self) -> bool {
        self.settings.flag("BatchMode") != Some(true)
    }

    /// Names each option that the built-in client leaves out. What the system's file says is the
    /// distribution's choice and not the user's, so it gets no warning.
    pub fn warn_of_unhonoured(&self) {
        let is_in = |list: &str, line: &Line| list.split(' ').any(|name| line.is(name));
        for line in &self.settings.lines {
            let is_harmless = is_off(&line.value)
                || line.origin.starts_with(SYSTEM_FOLDER)
                || (line.origin != GIVEN && is_in(FOR_SESSIONS, line));
            if !is_harmless && !is_in(HONOURED, line) {
                log::warn!(
                    "`{}` in {} is not honoured; `transport: openssh` takes every option of ssh",
                    line.keyword,
                    line.origin
                );
            }
        }
    }
}

/// The options that beat ssh_config, strongest first.
pub fn given_options(access: &Access, forced: &[String]) -> Vec<String> {
    let mut given = forced.to_vec();
    given.extend(
        access
            .user
            .as_ref()
            .map(|user| format!("User \"{}\"", user.replace('\\', "\\\\"))),
    );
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

fn lines(options: &[String]) -> Vec<Line> {
    options
        .iter()
        .filter_map(|option| Line::parse(option, GIVEN))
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
