//! Why something could not be read or done on this machine.

use std::io;
use std::path::{Path, PathBuf};

use crate::declare::ArgumentError;
use crate::protocol::CallError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Its text becomes a failed state's comment or a failed function's answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {}", .path.display(), describe(.source))]
    Io {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },
    /// The arguments are left out, since they may hold a secret.
    #[error("{program} failed with exit code {code}: {output}")]
    Command {
        program: String,
        code: i32,
        output: String,
    },
    #[error(transparent)]
    Argument(#[from] ArgumentError),
    /// The request makes no sense, or the machine is in no state to meet it.
    #[error("{0}")]
    Refused(String),
    #[error("the link to the controller is lost")]
    Unlinked,
    #[error(transparent)]
    Call(#[from] CallError),
}

impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        match error {
            Error::Call(error) => error,
            Error::Argument(error) => error.into(),
            Error::Unlinked => Self::Unlinked(error.to_string()),
            other => Self::failed(other),
        }
    }
}

/// Returns [`Error::Refused`] with a formatted message.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)+) => {
        return Err($crate::system::Error::Refused(format!($($message)+)))
    };
}

fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or(&text).to_owned()
}

/// Names the action and the path in an I/O error: `fs::read(path).doing("read", path)`.
pub trait IoContext<T> {
    fn doing(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn doing(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| Error::Io {
            action,
            path: path.as_ref().to_owned(),
            source: source.into(),
        })
    }
}
