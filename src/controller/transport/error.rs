//! The ways in which getting in can fail.

use crate::diagnostic::Diagnostic;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Something on the controller is at fault: a roster entry, an option, a file.
    #[error(transparent)]
    Setup(#[from] Diagnostic),

    #[error("cannot connect to {endpoint}{}", indented(cause))]
    Unreachable { endpoint: String, cause: String },

    #[error("cannot get through the jump host {hop}{}", indented(&cause.to_string()))]
    Jump { hop: String, cause: Box<Error> },

    #[error(
        "cannot agree on {subject} with {endpoint}\n  salina offered: {}\n  the host offered: {}\n  \
         hint: {hint}",
        ours.join(", "), printable(&theirs.join(", "))
    )]
    Negotiation {
        endpoint: String,
        subject: &'static str,
        hint: String,
        ours: Vec<String>,
        theirs: Vec<String>,
    },

    #[error(
        "the host key of {name} is not known\n  it presented {key}\n  \
         hint: check that fingerprint, then run `salina keys accept TARGET` or pass -i"
    )]
    UnknownKey { name: String, key: String },

    #[error(
        "the host key of {name} has changed\n  it presented {key}\n  {place} holds another key\n  \
         hint: someone may be posing as the host; if it was reinstalled, {remedy}"
    )]
    ChangedKey {
        name: String,
        key: String,
        place: String,
        remedy: &'static str,
    },

    #[error("the host key of {name} is revoked\n  it presented {key}\n  {place} revokes it")]
    RevokedKey {
        name: String,
        key: String,
        place: String,
    },

    #[error(
        "the host key of {name} is not the roster's `host_key`\n  it presented {key}\n  \
         hint: to pin a key of another type, give the whole public key"
    )]
    UnpinnedKey { name: String, key: String },

    #[error(
        "cannot log in to {endpoint} as {user}\n  Permission denied{}\n  \
         hint: set `priv` or `passwd` in the roster, or pass --askpass",
        indented(&notes.join("\n"))
    )]
    Denied {
        endpoint: String,
        user: String,
        notes: Vec<String>,
    },

    #[error(
        "cannot become {user} with {program}\n  {program} asks for a password, and there is none\n  \
         hint: set `sudo_passwd` in the roster, or pass --ask-sudo-pass"
    )]
    PasswordNeeded { program: &'static str, user: String },

    #[error(
        "cannot become {user} with {program}\n  the password was refused\n  \
         hint: it comes from `sudo_passwd` or --ask-sudo-pass, and otherwise is the login password"
    )]
    PasswordRefused { program: &'static str, user: String },

    #[error(
        "cannot become {user} with {program}{}{}", indented(output),
        if output.contains("tty") { "\n  hint: set `tty: True` in the roster" } else { "" }
    )]
    Escalation {
        program: &'static str,
        user: String,
        output: String,
    },

    #[error("there is no runner for {platform}\n  hint: {remedy}")]
    NoRunner { platform: String, remedy: String },

    #[error(
        "cannot find a folder for the runner{}\n  \
         hint: set `thin_dir` in the roster to a private folder that has room and may hold programs",
        indented(&refusals.join("\n"))
    )]
    NoFolder { refusals: Vec<String> },

    #[error("cannot start the runner\n  {cause}{}", indented(output))]
    Startup { cause: String, output: String },
    /// The runner was launched and did not greet, which a new upload may mend.
    #[error("cannot start the runner\n  {cause}{}", indented(output))]
    NoGreeting { cause: String, output: String },

    /// One of the roster's hooks, or `--key-deploy`, ended with a status other than 0.
    #[error("{what} failed\n  it exited with status {}{}", output.retcode, indented(tail))]
    Hook {
        what: &'static str,
        output: super::RawOutput,
        tail: String,
    },

    /// A command that may have begun, and so is never tried again.
    #[error("{what} failed{}", indented(cause))]
    Command { what: &'static str, cause: String },
}

impl Error {
    /// Whether another try might succeed, with nothing done twice.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable { .. } => true,
            Self::Jump { cause, .. } => cause.is_transient(),
            _ => false,
        }
    }
}

fn indented(text: &str) -> String {
    let text = printable(text);
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    lines.flat_map(|line| ["\n  ", line.trim_end()]).collect()
}

/// A host's words without the control codes by which it could drive the user's terminal.
pub(super) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "")
}
