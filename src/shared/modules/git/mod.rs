//! Running the host's git.

pub mod functions;
pub mod states;

use std::path::{Path, PathBuf};

use crate::system::handover::Handover;
use crate::system::process::Command;
use crate::system::text::given;
use crate::system::{Act, Error, Observe, Result, files};
use crate::{arguments, refuse};

/// Answers git from the environment, which keeps the login out of command lines and `.git/config`.
const CREDENTIAL_HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$SALINA_GIT_USER" "$SALINA_GIT_PASS"; }; f"#;

arguments! {
    /// Who runs git, and how it logs in to the remote.
    pub struct Login {
        /// The user to run git as.
        user: Option<String>,
        /// The path or `salt://` URL of a private SSH key, or a list of them.
        identity: Vec<String> as FileUrl,
        /// The user for an HTTPS URL.
        https_user: Option<String>,
        /// The password for an HTTPS URL.
        https_pass: Option<String>,
    }
    ignores ["password", "output_encoding", "saltenv"]
}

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

    pub fn logged_in(self, machine: &Observe, url: &str, login: &Login) -> Result<Self> {
        let git = self.with_identities(machine, &login.identity)?;
        git.with_password(url, given(&login.https_user), given(&login.https_pass))
    }

    /// Offers these SSH keys. A server that is not known yet is accepted, as it is by Salt.
    fn with_identities(mut self, machine: &Observe, sources: &[String]) -> Result<Self> {
        if sources.is_empty() {
            return Ok(self);
        }
        let only_new = "-oStrictHostKeyChecking=accept-new";
        let checking = match machine.command("ssh").args([only_new, "-V"]).succeeds()? {
            true => only_new,
            false => "-oStrictHostKeyChecking=no",
        };
        let mut words = Vec::from(["ssh", "-oBatchMode=yes", checking].map(String::from));
        let user = self.user.as_deref();
        for source in sources {
            let path = self.identities.path(machine, source, user)?;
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
    fn with_password(mut self, url: &str, user: Option<&str>, pass: Option<&str>) -> Result<Self> {
        if user.or(pass).is_none() {
            return Ok(self);
        }
        let Some(rest) = url.strip_prefix("https://") else {
            refuse!("Basic Auth only supported for HTTPS");
        };
        let server = rest.split('/').next().unwrap_or_default();
        // The empty value first drops helpers that would store the password.
        for helper in ["", CREDENTIAL_HELPER] {
            let setting = format!("credential.https://{server}.helper={helper}");
            self.options.extend(["-c".into(), setting]);
        }
        let login = [("SALINA_GIT_USER", user), ("SALINA_GIT_PASS", pass)];
        self.variables
            .extend(login.map(|(name, value)| (name, value.unwrap_or_default().into())));
        Ok(self)
    }

    /// For a command that needs no repository, such as `clone`.
    pub fn anywhere<'a>(&self, machine: &'a Observe, arguments: &[&str]) -> Command<'a> {
        let mut git = machine.command("git").user(self.user.as_deref());
        git = git.env("GIT_TERMINAL_PROMPT", "0");
        git = git.env("GIT_OPTIONAL_LOCKS", "0");
        for (name, value) in &self.variables {
            git = git.env(name, value);
        }
        git.args(&self.options).args(arguments)
    }

    pub fn command<'a>(&self, machine: &'a Observe, arguments: &[&str]) -> Command<'a> {
        self.anywhere(machine, arguments).cwd(self.folder.as_ref())
    }

    pub fn run(&self, machine: &Act, arguments: &[&str]) -> Result<String> {
        self.read(machine, arguments)
    }

    pub fn read(&self, machine: &Observe, arguments: &[&str]) -> Result<String> {
        match self.command(machine, arguments).read() {
            Err(Error::Command { output, .. }) => Err(Error::Refused(output)),
            other => other,
        }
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
        let answer = self.ask(machine, &["merge-base", "--is-ancestor", older, newer])?;
        Ok(answer.is_some())
    }

    /// The answer to a question to which git says no by failing.
    pub fn ask(&self, machine: &Observe, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.command(machine, arguments).output()?;
        Ok(output.succeeded().then(|| output.text()))
    }

    /// The commit that a name stands for, if the repository has it.
    pub fn commit(&self, machine: &Observe, name: &str) -> Result<Option<String>> {
        let commit = format!("{name}^{{commit}}");
        self.ask(machine, &["rev-parse", "--verify", "--quiet", &commit])
    }

    /// `HEAD` where none is checked out.
    pub fn branch(&self, machine: &Observe) -> Result<String> {
        let branch = self.ask(machine, &["symbolic-ref", "--quiet", "HEAD"])?;
        let full = branch.unwrap_or_default();
        Ok(full.strip_prefix("refs/heads/").unwrap_or("HEAD").into())
    }
}
