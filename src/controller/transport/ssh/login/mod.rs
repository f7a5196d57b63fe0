//! Proving who we are: keys, certificates, the agent, passwords and keyboard-interactive.

mod keys;

use std::path::PathBuf;

use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Reply, Prompt};
use russh::keys::PublicKey;
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::{MethodKind, MethodSet};
use tokio::net::UnixStream;

use super::forward::Events;
use super::host::Host;
use super::{Client, within};
use crate::system::passwd::expand_home;
use crate::transport::error::printable;
use crate::transport::{Error, Prompter};

const USUAL_KEYS: [&str; 3] = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"];
/// More rounds of questions than any real server asks.
const MOST_ROUNDS: usize = 10;

enum Attempt {
    File(PathBuf),
    /// Stands for the agent's keys until they are needed.
    Agent,
    AgentKey(Box<AgentIdentity>),
    /// Finds the methods that the host takes, and gets in to one that asks for nothing.
    Nothing,
    Password,
    Interactive,
}

impl Attempt {
    fn method(&self) -> MethodKind {
        match self {
            Self::File(_) | Self::Agent | Self::AgentKey(_) => MethodKind::PublicKey,
            Self::Nothing => MethodKind::None,
            Self::Password => MethodKind::Password,
            Self::Interactive => MethodKind::KeyboardInteractive,
        }
    }
}

/// `None` is an attempt that came to nothing before the host could judge it.
type Outcome = Result<Option<AuthResult>, Error>;

struct Login<'a> {
    client: &'a Client,
    host: &'a Host,
    handle: &'a mut Handle<Events>,
    agent: Option<(AgentClient<UnixStream>, Vec<AgentIdentity>)>,
    offered: Vec<PublicKey>,
    /// What became of each attempt, to explain a refusal.
    notes: Vec<String>,
}

pub async fn authenticate(
    client: &Client,
    host: &Host,
    handle: &mut Handle<Events>,
) -> Result<(), Error> {
    let mut attempts = plan(client, host);
    let mut login = Login {
        client,
        host,
        handle,
        agent: None,
        offered: Vec::new(),
        notes: Vec::new(),
    };
    // A host may want several methods in an order of its own, so each answer picks the next one.
    let mut wanted = MethodSet::client_supported();
    while let Some(next) = attempts
        .iter()
        .position(|attempt| wanted.contains(&attempt.method()))
    {
        let attempt = attempts.remove(next);
        let outcome = match &attempt {
            Attempt::Agent => {
                let identities = login.agent_identities().await.into_iter();
                attempts.splice(
                    next..next,
                    identities.map(|it| Attempt::AgentKey(Box::new(it))),
                );
                continue;
            }
            Attempt::AgentKey(identity) if login.has_offered(identity) => continue,
            Attempt::AgentKey(identity) => login.agent_key(identity).await,
            Attempt::File(path) => login.key_file(path).await,
            Attempt::Nothing => within(host, login.handle.authenticate_none(&host.user))
                .await
                .map(Some),
            Attempt::Password => login.password().await,
            Attempt::Interactive => login.interactive().await,
        };
        match outcome? {
            None => {}
            Some(AuthResult::Success) => return Ok(()),
            Some(AuthResult::Failure {
                remaining_methods,
                partial_success,
            }) => {
                wanted = remaining_methods;
                if matches!(attempt, Attempt::Password)
                    && wanted.contains(&MethodKind::Password)
                    && !partial_success
                {
                    login.notes.push("the password was refused".into());
                    // The same wrong password a second time would count twice towards a lock-out.
                    attempts.retain(|attempt| !matches!(attempt, Attempt::Interactive));
                }
            }
        }
    }
    let methods: Vec<&str> = wanted.iter().map(Into::into).collect();
    login.notes.push(match &methods[..] {
        [] => "the host closed the connection; if the agent has many keys, set `identities_only`"
            .into(),
        methods => format!("the host takes: {}", methods.join(", ")),
    });
    Err(login.denied())
}

/// What was named for this host comes first, since a host allows only a few failures.
fn plan(client: &Client, host: &Host) -> Vec<Attempt> {
    let settings = &host.settings;
    let configured = settings
        .all("IdentityFile")
        .map(|line| settings.path(&line.word()));
    let named: Vec<_> = host
        .key_file
        .clone()
        .into_iter()
        .chain(configured)
        .collect();
    let mut defaults = Vec::new();
    if host.key_file.is_none() {
        defaults.clone_from(&client.options.default_keys);
    }
    if settings.first("IdentityFile").is_none() {
        defaults.extend(USUAL_KEYS.map(expand_home));
    }
    let only_named = settings.flag("IdentitiesOnly") == Some(true);
    defaults.retain(|path| path.exists() && (named.is_empty() || !only_named));

    let mut attempts: Vec<_> = named.into_iter().map(Attempt::File).collect();
    let mut others = Vec::from_iter((!only_named).then_some(Attempt::Agent));
    others.extend(defaults.into_iter().map(Attempt::File));
    if host.password.is_some() {
        attempts.extend([Attempt::Password, Attempt::Interactive]);
        attempts.extend(others);
    } else {
        attempts.extend(others);
        attempts.extend([Attempt::Nothing, Attempt::Password, Attempt::Interactive]);
    }

    let preferred = settings.word("PreferredAuthentications");
    attempts.retain(|attempt| {
        let switches: &[_] = match attempt.method() {
            MethodKind::PublicKey => &["PubkeyAuthentication"],
            MethodKind::Password => &["PasswordAuthentication"],
            MethodKind::KeyboardInteractive => &[
                "KbdInteractiveAuthentication",
                "ChallengeResponseAuthentication",
            ],
            _ => return true,
        };
        let takes_no_password = settings.word("NumberOfPasswordPrompts").as_deref() == Some("0");
        if takes_no_password && attempt.method() != MethodKind::PublicKey {
            return false;
        }
        let name: &str = (&attempt.method()).into();
        switches
            .iter()
            .all(|switch| settings.flag(switch) != Some(false))
            && preferred
                .as_ref()
                .is_none_or(|list| list.split(',').any(|listed| listed == name))
    });
    attempts
}

impl Login<'_> {
    fn prompter(&self) -> Option<&dyn Prompter> {
        self.host.may_ask().then_some(&*self.client.prompter)
    }

    fn ask(&self, prompt: &str) -> Option<String> {
        let prompt = format!(
            "({}@{}) {}",
            self.host.user,
            self.host.name,
            printable(prompt)
        );
        self.prompter()?.secret(&prompt)
    }

    fn given_password(&self) -> Option<String> {
        Some(self.host.password.as_ref()?.reveal().into())
    }

    async fn password(&mut self) -> Outcome {
        let Some(password) = self.given_password().or_else(|| self.ask("Password: ")) else {
            return Ok(None);
        };
        within(
            self.host,
            self.handle.authenticate_password(&self.host.user, password),
        )
        .await
        .map(Some)
    }

    async fn interactive(&mut self) -> Outcome {
        let host = self.host;
        let mut password = self.given_password();
        let mut reply = within(
            host,
            self.handle
                .authenticate_keyboard_interactive_start(&host.user, None),
        )
        .await?;
        for _ in 0..MOST_ROUNDS {
            let (instructions, prompts) = match reply {
                Reply::Success => return Ok(Some(AuthResult::Success)),
                Reply::Failure {
                    remaining_methods,
                    partial_success,
                } => {
                    if !partial_success && host.password.is_some() && password.is_none() {
                        self.notes.push("the password was refused".into());
                    }
                    return Ok(Some(AuthResult::Failure {
                        remaining_methods,
                        partial_success,
                    }));
                }
                Reply::InfoRequest {
                    instructions,
                    prompts,
                    ..
                } => (instructions, prompts),
            };
            let mut answers = Vec::new();
            for Prompt { prompt, echo } in prompts {
                let asks_password = prompt.to_lowercase().contains("passw");
                let answer = password.take_if(|_| asks_password && !echo);
                let answer =
                    answer.or_else(|| self.ask(format!("{instructions}\n{prompt}").trim_start()));
                // With no one to ask, a hidden answer may still be the password, in another language.
                let Some(answer) = answer.or_else(|| password.take_if(|_| !echo)) else {
                    // The host now waits for an answer, and no other method can be tried.
                    self.notes.push(format!(
                        "the host asks {:?}, and there is no terminal to answer on",
                        prompt.trim()
                    ));
                    return Err(self.denied());
                };
                answers.push(answer);
            }
            reply = within(
                host,
                self.handle
                    .authenticate_keyboard_interactive_respond(answers),
            )
            .await?;
        }
        self.notes
            .push("the host asks questions without end".into());
        Err(self.denied())
    }

    fn denied(&self) -> Error {
        Error::Denied {
            endpoint: self.host.endpoint(),
            user: self.host.user.clone(),
            notes: self.notes.clone(),
        }
    }
}
