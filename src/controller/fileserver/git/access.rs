//! How git reaches a remote, where the master file adds to the user's own git and ssh settings.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::os::unix::ffi::OsStringExt;
use std::process::Command;

use percent_encoding::percent_decode_str;

use super::remote::Options;
use crate::diagnostic::Diagnostic;
use crate::system::http::redacted;

/// Answers git from the environment, which keeps the password out of every command line.
const CREDENTIAL_HELPER: &str = r#"!answer() { printf 'username=%s\npassword=%s\n' "$SALINA_GIT_USER" "$SALINA_GIT_PASSWORD"; }; answer"#;

#[derive(PartialEq)]
pub struct Access {
    /// With no password or token in it.
    pub url: String,
    settings: Vec<String>,
    variables: Vec<(&'static str, OsString)>,
}

impl Access {
    pub fn new(url: &str, options: &Options) -> Result<Self, Diagnostic> {
        let mut access = Self {
            url: url.into(),
            settings: Vec::new(),
            variables: Vec::new(),
        };
        match url.split_once("://") {
            Some((scheme @ ("http" | "https"), rest)) => access.over_http(scheme, rest, options)?,
            None if !url.contains(':') => {
                access.url = options.config.resolve(url).to_string_lossy().into();
            }
            _ => access.over_ssh(options)?,
        }
        Ok(access)
    }

    fn over_http(&mut self, scheme: &str, rest: &str, options: &Options) -> Result<(), Diagnostic> {
        if !options.get::<bool>("ssl_verify")? {
            self.settings.push("http.sslVerify=false".into());
        }
        if let Some(proxy) = options.text("proxy")? {
            let names = ["http_proxy", "https_proxy"];
            self.variables
                .extend(names.map(|name| (name, (&proxy).into())));
        }
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        if !authority.contains('@') && redacted(&self.url) != self.url {
            return Err(options.complaint("a `/` in a password must be written `%2F`".into()));
        }
        let option = |name| options.text(name).map(|text| text.map(OsString::from));
        let (host, login) = match authority.rsplit_once('@') {
            Some((login, host)) => {
                let (user, password) = login.split_once(':').unwrap_or((login, ""));
                let decode = |text| OsString::from_vec(percent_decode_str(text).collect());
                let password = match password {
                    "" => option("password")?.unwrap_or_default(),
                    written => decode(written),
                };
                (host, Some((decode(user), password)))
            }
            None => (authority, option("user")?.zip(option("password")?)),
        };
        let Some((user, password)) = login else {
            return Ok(());
        };
        let is_from_option = option("password")?.as_ref() == Some(&password);
        if scheme == "http" && is_from_option && !options.get::<bool>("insecure_auth")? {
            let cause = "a password is sent over http:// only with `insecure_auth: True`";
            return Err(options.complaint(cause.into()));
        }
        self.url = format!("{scheme}://{host}/{path}");
        // A name alone may be a token, or may leave the password to the user's own helpers.
        if !password.is_empty() {
            self.settings.push("credential.helper=".into());
        }
        self.settings.push(format!(
            "credential.{scheme}://{host}.helper={CREDENTIAL_HELPER}"
        ));
        self.variables
            .extend([("SALINA_GIT_USER", user), ("SALINA_GIT_PASSWORD", password)]);
        Ok(())
    }

    fn over_ssh(&mut self, options: &Options) -> Result<(), Diagnostic> {
        if let Some(key) = options.text("privkey")? {
            let key = options.config.resolve(&key).into_os_string();
            let command = r#"ssh -o IdentitiesOnly=yes -i "$SALINA_GIT_KEY""#;
            self.variables
                .extend([("GIT_SSH_COMMAND", command.into()), ("SALINA_GIT_KEY", key)]);
        }
        if options.text("passphrase")?.is_some() {
            let cause = "`passphrase` is ignored: add the key to ssh-agent, or let ssh ask";
            log::warn!("{}", options.complaint(cause.into()));
        }
        Ok(())
    }

    /// To be called before the subcommand is added.
    pub fn prepare(&self, git: &mut Command) {
        git.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
        git.envs(self.variables.iter().cloned());
        if !std::io::stdin().is_terminal() {
            git.env("GIT_TERMINAL_PROMPT", "0");
        }
    }
}
