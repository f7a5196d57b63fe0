//! The built-in SSH client, and the arguments for the user's own.

mod algorithms;
mod forward;
mod hops;
mod host;
mod key_file;
mod keywords;
mod known_keys;
mod login;
mod pem;
mod revoked;
mod route;
mod session;
mod settings;
mod socket;
mod trust;

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use super::channel::silent;
use super::{Error, Options, Prompter};
use crate::config::store::make_private_folder;
use crate::diagnostic::Diagnostic;
use crate::roster::{Access, Target};
use host::Host;
use settings::Files;

pub use session::Session;
pub use trust::{HostKey, KeyAction};

/// What the logins of one run share.
pub struct Client {
    options: Options,
    prompter: Arc<dyn Prompter>,
    files: OnceLock<Result<Files, Diagnostic>>,
    key_files: key_file::KeyFiles,
    known_keys: known_keys::KnownKeys,
    new_key_turn: Mutex<()>,
    jumps: route::Jumps,
    /// All entries, targeted or not: any may be a jump host.
    roster: Vec<Target>,
    pinned_hosts: OnceLock<Vec<Host>>,
}

impl Client {
    pub fn new(options: Options, roster: Vec<Target>, prompter: Arc<dyn Prompter>) -> Self {
        Self {
            options,
            prompter,
            files: OnceLock::new(),
            key_files: Default::default(),
            known_keys: Default::default(),
            new_key_turn: Mutex::default(),
            jumps: Default::default(),
            roster,
            pinned_hosts: OnceLock::new(),
        }
    }

    fn files(&self) -> Result<&Files, Diagnostic> {
        let files = self
            .files
            .get_or_init(|| Files::read(self.options.ssh_config.as_deref()));
        files.as_ref().map_err(Clone::clone)
    }

    pub fn resolve(&self, alias: &str, access: &Access) -> Result<Host, Diagnostic> {
        let forced = &self.options.forced_ssh_options;
        Host::resolve(alias, access, forced, self.files()?)
    }

    pub async fn log_in(&self, host: &Host) -> Result<Arc<Session>, Error> {
        let session = self.authenticated(host, &self.hops(host)?).await?;
        session.events.grant(host, &session.handle).await?;
        Ok(Arc::new(session))
    }

    async fn authenticated(&self, host: &Host, hops: &[Host]) -> Result<Session, Error> {
        let mut session = self.shake_hands(host, hops).await?;
        self.verify(host, session.host_key()?)?;
        login::authenticate(self, host, &mut session.handle).await?;
        Ok(session)
    }

    /// The public half of the key that later runs will try first, for `--key-deploy`.
    pub fn key_to_deploy(&self, access: &Access) -> Result<String, Diagnostic> {
        let defaults = &self.options.default_keys;
        let existing = defaults.iter().find(|path| path.exists());
        let path = access.key_file.as_ref().or(existing).or(defaults.last());
        let path = path.ok_or_else(|| Diagnostic::new("cannot deploy a key", "none is named"))?;
        self.key_files.public_line(path)
    }

    /// The arguments that make the user's `ssh` program go where the roster says.
    pub fn program_arguments(
        &self,
        host: &Host,
        access: &Access,
    ) -> Result<Vec<String>, Diagnostic> {
        if !access.host_keys.is_empty() {
            let cause = "`transport: openssh` checks keys against known_hosts alone";
            return Err(Diagnostic::new("cannot use the roster's `host_key`", cause));
        }
        self.check_hops_for_ssh(host)?;
        for file in host.all_known_hosts() {
            known_keys::check_for_ssh(&file)?;
        }
        if access.key_passphrase.is_some()
            || (access.password.is_some() && access.escalation.is_none())
        {
            log::warn!(
                "`transport: openssh` does not use `passwd` or `priv_passwd` to log in: ssh asks for itself"
            );
        }
        let mut options = vec![format!("ConnectTimeout {}", host.timeout.as_secs().max(1))];
        options.extend(host::given_options(
            access,
            &self.options.forced_ssh_options,
        ));
        // With -F, ssh reads no system file, and that is where revocations are kept.
        let limits = host
            .settings
            .lines
            .iter()
            .filter(|line| line.limits_trust());
        let limits = limits.filter(|line| line.is_from_system());
        let limits = limits.filter(|_| self.options.ssh_config.is_some());
        options.extend(limits.map(|line| format!("{} {}", line.keyword, line.value)));
        options.extend(["EscapeChar none".into(), "RemoteCommand none".into()]);
        for (keyword, default) in [("User", "root"), ("ServerAliveInterval", "60")] {
            if host.settings.first(keyword).is_none() {
                options.push(format!("{keyword} {default}"));
            }
        }
        let mut arguments: Vec<String> = options
            .into_iter()
            .flat_map(|option| ["-o".into(), option])
            .collect();
        let files = [("-F", &self.options.ssh_config), ("-i", &access.key_file)];
        for (flag, file) in files {
            if let Some(file) = file {
                arguments.extend([flag.into(), file.display().to_string()]);
            }
        }
        arguments.extend(["--".into(), host.settings.alias.clone()]);
        Ok(arguments)
    }
}

/// Bounds one step of talking to `host`, and words its failure.
async fn within<T>(
    host: &Host,
    step: impl Future<Output = Result<T, russh::Error>>,
) -> Result<T, Error> {
    let outcome = tokio::time::timeout(host.timeout, step).await;
    outcome
        .map_err(|_| unreachable(host, silent(host.timeout)))?
        .map_err(|error| match error {
            russh::Error::NoCommonAlgo { kind, ours, theirs } => {
                let (subject, hint) = algorithms::describe(&kind, &theirs);
                Error::Negotiation {
                    endpoint: host.endpoint(),
                    subject,
                    hint,
                    ours,
                    theirs,
                }
            }
            russh::Error::Version => unreachable(host, "what answers there is not an SSH server"),
            russh::Error::Disconnect
            | russh::Error::HUP
            | russh::Error::SendError
            | russh::Error::RecvError => unreachable(host, "the connection was closed"),
            russh::Error::ChannelOpenFailure(russh::ChannelOpenFailure::ConnectFailed) => {
                unreachable(host, "the connection failed")
            }
            russh::Error::ChannelOpenFailure(_) => {
                unreachable(host, "the server's settings forbid the request")
            }
            other => unreachable(host, other),
        })
}

fn unreachable(host: &Host, cause: impl ToString) -> Error {
    Error::Unreachable {
        endpoint: host.endpoint(),
        cause: cause.to_string(),
    }
}

fn make_folder_for(file: &Path) -> Result<(), Diagnostic> {
    let made = file.parent().map_or(Ok(()), make_private_folder);
    made.map_err(|error| Diagnostic::cannot("write", file.display(), error))
}
