//! The keys that may log in to this machine, and the host keys that it trusts.

pub mod functions;
mod key;
mod key_file;
pub mod known_hosts;

use crate::refuse;
use crate::system::Result;
use crate::system::passwd::User;

pub use super::user::existing as account;
pub use key::{FingerprintHash, Key, full_kind};
pub use key_file::KeyFile;

/// `config` is as sshd's `AuthorizedKeysFile`: below the home, with `%h`, `%u` and `%U`.
pub fn authorized_keys(user: User, config: &str) -> Result<KeyFile> {
    let mut path = String::new();
    let mut characters = config.chars();
    while let Some(character) = characters.next() {
        if character != '%' {
            path.push(character);
            continue;
        }
        match characters.next() {
            Some('%') => path.push('%'),
            Some('h') => path += &user.home.to_string_lossy(),
            Some('u') => path += &user.name,
            Some('U') => path += &user.uid.to_string(),
            _ => refuse!("`config` may hold only the tokens %h, %u, %U and %%: {config}"),
        }
    }
    KeyFile::read(user.home.join(path), Some(user))
}
