//! Running the host's git.

pub mod functions;
pub mod states;

use std::path::{Path, PathBuf};

use crate::refuse;
use crate::system::handover::Handover;
use crate::system::process::Command;
use crate::system::text::given;
use crate::system::{Act, Error, Observe, Result, files};

/// Answers git from the environment, which keeps the login out of command lines and `.git/config`.
const CREDENTIAL_HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$SALINA_GIT_USER" "$SALINA_GIT_PASS"; }; f"#;

/// git, as one user in one repository.
#[derive(Default)]
pub struct Git {
    /// Commands run here once it exists.
    folder: Option<PathBuf>,
    user: Option<String>,
    options: Vec<String>,
    variables: Vec<(&'static str, String)>,
    identities: Handover,
}

impl Git {
    pub fn new(folder: Option<&Path>, user: Option<String>) -> Self {
        let folder = folder.map(Into::into);
        Self {
            folder,
            user,
            ..Self::default()
        }
    }

    /// Fails if another user's symlink would lead git to a repository that is not that user's.
    pub fn check_folder(&self, machine: &Observe) -> Result<()> {
        let default_user = machine.default_user.borrow();
        let user = given(&self.user).or(default_user.as_deref());
        let Some(settings) = self.folder.as_ref().map(|top| top.join(".git/config")) else {
            return Ok(());
        };
        files::follow_as(&settings, user).map(drop)
    }

    /// Offers these SSH keys. A server that is not known yet is accepted, as it is by Salt.
    pub fn with_identities(mut self, machine: &Observe, sources: &[String]) -> Result<Self> {
        if sources.is_empty() {
            return Ok(self);
        }
        let only_new = "-oStrictHostKeyChecking=accept-new";
        let checking = match machine.command("ssh").args([only_new, "-V"]).succeeds()? {
            true => only_new,
            false => "-oStrictHostKeyChecking=no",
        };
        let mut words = ["ssh", "-oBatchMode=yes", checking]
            .map(String::from)
            .to_vec();
        for source in sources {
            let path = self
                .identities
                .path(machine, source, self.user.as_deref())?;
            if !path.is_absolute() {
                refuse!("identity '{source}' is not an absolute path");
            }
            words.extend(["-i".into(), path.to_string_lossy().into_owned()]);
        }
        let Ok(ssh) = shlex::try_join(words.iter().map(String::as_str)) else {
            refuse!("`identity` cannot hold a NUL character");
        };
        self.variables.push(("GIT_SSH_COMMAND", ssh));
        Ok(self)
    }

    /// The login goes to the server in `url` alone, and not to those of any submodules.
    pub fn with_login(
        mut self,
        url: &str,
        user: Option<&str>,
        password: Option<&str>,
    ) -> Result<Self> {
        if user.or(password).is_none() {
            return Ok(self);
        }
        let Some(server) = url
            .strip_prefix("https://")
            .and_then(|rest| rest.split('/').next())
        else {
            refuse!("Basic Auth only supported for HTTPS");
        };
        // The empty value first drops helpers that would store the password.
        for helper in ["", CREDENTIAL_HELPER] {
            let setting = format!("credential.https://{server}.helper={helper}");
            self.options.extend(["-c".into(), setting]);
        }
        let login = [("SALINA_GIT_USER", user), ("SALINA_GIT_PASS", password)];
        self.variables
            .extend(login.map(|(name, value)| (name, value.unwrap_or_default().into())));
        Ok(self)
    }

    /// For a command that needs no repository, such as `clone`.
    pub fn anywhere<'a>(&self, machine: &'a Observe, arguments: &[&str]) -> Command<'a> {
        let git = machine.command("git").user(self.user.as_deref());
        let git = git
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_OPTIONAL_LOCKS", "0");
        let git = self
            .variables
            .iter()
            .fold(git, |git, (name, value)| git.env(name, value));
        git.args(&self.options).args(arguments)
    }

    pub fn command<'a>(&self, machine: &'a Observe, arguments: &[&str]) -> Command<'a> {
        self.anywhere(machine, arguments).cwd(self.folder.as_ref())
    }

    pub fn run(&self, machine: &Act, arguments: &[&str]) -> Result<String> {
        self.read(machine, arguments)
    }

    pub fn read(&self, machine: &Observe, arguments: &[&str]) -> Result<String> {
        self.command(machine, arguments)
            .read()
            .map_err(|error| match error {
                Error::Command { output, .. } => Error::Refused(output),
                other => other,
            })
    }

    /// git searches upwards, and would take a folder inside another checkout for that checkout.
    /// This also brings out its own complaints, such as that the repository is someone else's.
    pub fn require_own_repository(&self, machine: &Observe) -> Result<()> {
        let below_top = self.read(machine, &["rev-parse", "--show-prefix"])?;
        if !below_top.is_empty() {
            refuse!("the target is no repository, but the folder {below_top} of another");
        }
        Ok(())
    }

    pub fn is_ancestor(&self, machine: &Observe, older: &str, newer: &str) -> Result<bool> {
        Ok(self
            .ask(machine, &["merge-base", "--is-ancestor", older, newer])?
            .is_some())
    }

    /// The answer to a question to which git says no by failing.
    pub fn ask(&self, machine: &Observe, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.command(machine, arguments).output()?;
        Ok(output.succeeded().then(|| output.text()))
    }

    /// The commit that a name stands for, if the repository has it.
    pub fn commit(&self, machine: &Observe, name: &str) -> Result<Option<String>> {
        self.ask(
            machine,
            &[
                "rev-parse",
                "--verify",
                "--quiet",
                &format!("{name}^{{commit}}"),
            ],
        )
    }

    /// `HEAD` where none is checked out.
    pub fn branch(&self, machine: &Observe) -> Result<String> {
        let branch = self.ask(machine, &["symbolic-ref", "--quiet", "HEAD"])?;
        let branch = branch
            .as_deref()
            .and_then(|full| full.strip_prefix("refs/heads/"));
        Ok(branch.unwrap_or("HEAD").into())
    }
}
