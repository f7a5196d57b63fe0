//! The lines of a known_hosts file.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::ssh_config::matches_list;
use crate::value::hashed_host::{hash, is_hash_of};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    HostKey,
    Authority,
    Revoked,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub role: Role,
    /// Patterns separated by commas, or one hashed name.
    pub names: String,
    pub key_type: String,
    /// The key as it is on the wire, so that types which salina lacks are still told apart.
    pub key: Vec<u8>,
}

impl Record {
    /// Gives nothing for a comment, or for a damaged line, which ssh skips too.
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_ascii_whitespace().peekable();
        let role = match words.next_if(|word| word.starts_with(['@', '#'])) {
            None => Role::HostKey,
            Some("@cert-authority") => Role::Authority,
            Some("@revoked") => Role::Revoked,
            Some(_) => return None,
        };
        Some(Self {
            role,
            names: words.next()?.into(),
            key_type: words.next()?.into(),
            key: BASE64.decode(words.next()?).ok()?,
        })
    }

    /// The line for a host's key. With a `salt`, its name is hashed.
    pub fn line(name: &str, salt: Option<&[u8]>, key_type: &str, key: &[u8]) -> String {
        let name = salt
            .and_then(|salt| hash(name, salt))
            .unwrap_or_else(|| name.into());
        format!("{name} {key_type} {}\n", BASE64.encode(key))
    }

    pub fn is_for(&self, name: &str) -> bool {
        is_hash_of(&self.names, name).unwrap_or_else(|| matches_list(self.names.split(','), name))
    }

    /// The names that stand for one host each, and can be read.
    pub fn plain_names(&self) -> impl Iterator<Item = &str> {
        self.names
            .split(',')
            .filter(|name| !name.is_empty() && !name.contains(['*', '?', '!', '|']))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    const NAME: &str = r"[a-z0-9.]{1,12}|\[[a-z0-9:.]{1,12}\]:[0-9]{1,5}";

    proptest! {
        #![proptest_config(crate::value::arbitrary::seeded(256))]

        #[test]
        fn a_written_line_is_for_its_host_and_no_other(
            name in NAME,
            other in NAME,
            salt in proptest::option::of(vec(any::<u8>(), 20)),
            key in vec(any::<u8>(), 1..80),
        ) {
            let record = Record::parse(&Record::line(&name, salt.as_deref(), "ssh-rsa", &key)).unwrap();
            prop_assert_eq!((record.role, &record.key), (Role::HostKey, &key));
            prop_assert!(record.is_for(&name));
            prop_assert_eq!(record.is_for(&other), other == name);
        }

        #[test]
        fn a_marked_line_is_never_a_host_key(marker in r"[@#]\PC{0,16}|@revoked", name in NAME) {
            let record = Record::parse(&format!(" {marker} {name} ssh-rsa AAAA"));
            prop_assert!(record.is_none_or(|record| record.role != Role::HostKey));
        }

        #[test]
        fn a_negated_name_is_never_matched(names in r"[\]\[a-z*?!|=,é-]{0,24}", name in NAME) {
            let record = Record::parse(&format!("*,{names},!{name} ssh-rsa AAAA")).unwrap();
            prop_assert!(!record.is_for(&name));
        }

        #[test]
        fn any_text_is_read_or_skipped(line in r"(\|1\|)?\PC{0,30}( \PC{0,8} AAAA)?", name in NAME) {
            if let Some(record) = Record::parse(&line) {
                prop_assert!(line.contains(&record.names));
                prop_assert!(!record.is_for(&name) || !record.names.starts_with("|1|"));
            }
        }
    }
}
