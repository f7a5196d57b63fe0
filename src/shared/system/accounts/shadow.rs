//! Passwords and their ageing. `/etc/shadow` is edited in place, so no hash reaches a command line.

use jiff::Timestamp;
use sha_crypt::{PasswordHashRef, PasswordHasher, PasswordVerifier, ShaCrypt};
use yescrypt::Yescrypt;

use super::table;
use crate::system::{Act, Error, Result};
use crate::value::Map;
use crate::{map, refuse};

pub(super) const FILE: &str = "/etc/shadow";

/// What `shadow.info` calls the numbers in an entry, in their order there.
pub const AGEING_FIELDS: [&str; 6] = ["lstchg", "min", "max", "warn", "inact", "expire"];

/// What an empty number reads as, and what empties one.
const UNSET: i64 = -1;

#[derive(Clone, Debug, PartialEq)]
pub struct Shadow {
    pub name: String,
    /// Starts with `!` while the password is locked.
    pub hash: String,
    pub ageing: [i64; 6],
}

impl Shadow {
    pub fn of(name: &str) -> Result<Option<Self>> {
        let rows = table::read(FILE)?;
        Ok(rows.iter().find(|row| table::is_for(row, name)).map(|row| {
            let number = |index: usize| row.get(index + 2).and_then(|text| text.parse().ok());
            Self {
                name: name.into(),
                hash: row.get(1).cloned().unwrap_or_default(),
                ageing: std::array::from_fn(|index| number(index).unwrap_or(UNSET)),
            }
        }))
    }

    /// What a user without an entry amounts to.
    pub fn blank(name: &str) -> Self {
        Self {
            name: name.into(),
            hash: "!".into(),
            ageing: [UNSET; 6],
        }
    }

    pub fn describe(&self) -> Map {
        let mut info = map! {"name" => &self.name, "passwd" => &self.hash};
        info.extend(AGEING_FIELDS.into_iter().zip(self.ageing));
        info
    }
}

/// Sets the hash and the numbers that are given. A new password is dated today by default.
pub fn update(
    machine: &Act,
    name: &str,
    hash: Option<&str>,
    mut ageing: [Option<i64>; 6],
) -> Result<()> {
    table::check_field("password hash", hash.unwrap_or_default())?;
    let old = Shadow::of(name)?;
    let is_new = |hash| {
        old.as_ref()
            .is_none_or(|old| unlocked(&old.hash) != unlocked(hash))
    };
    if hash.is_some_and(is_new) {
        ageing[0].get_or_insert(Timestamp::now().as_second() / 86_400);
    }
    let text = |number: i64| String::from_iter((number >= 0).then(|| number.to_string()));
    table::edit(machine, FILE, |rows| {
        if !rows.iter().any(|row| table::is_for(row, name)) {
            rows.push(table::row(&format!("{name}:!:::::::")));
        }
        for row in rows.iter_mut().filter(|row| table::is_for(row, name)) {
            table::set(row, [(1, hash.map(String::from))]);
            table::set(row, (2..).zip(ageing.map(|number| number.map(text))));
        }
    })
}

pub fn unlocked(hash: &str) -> &str {
    hash.trim_start_matches('!')
}

/// The hash with its lock put on or taken off. Unlocking never leaves an account without a password.
pub fn with_lock(hash: &str, locked: bool) -> String {
    match (locked, hash.starts_with('!')) {
        (true, false) => format!("!{hash}"),
        (false, true) if !unlocked(hash).is_empty() => unlocked(hash).into(),
        _ => hash.into(),
    }
}

/// Whether a yescrypt, SHA-256 or SHA-512 hash is of this password.
pub fn verifies(hash: &str, password: &str) -> bool {
    let password = password.as_bytes();
    PasswordHashRef::new(hash).is_ok_and(|hash| match hash.id() {
        "y" => Yescrypt::default().verify_password(password, hash).is_ok(),
        _ => ShaCrypt::SHA512.verify_password(password, hash).is_ok(),
    })
}

/// A SHA-512 hash with a fresh salt.
pub fn hash_password(password: &str) -> Result<String> {
    let mut salt = [0; 12];
    if let Err(error) = getrandom::fill(&mut salt) {
        refuse!("cannot make a salt for the password: {error}");
    }
    let hash = ShaCrypt::SHA512.hash_password_with_salt(password.as_bytes(), &salt);
    let hash =
        hash.map_err(|error| Error::Refused(format!("cannot hash the password: {error}")))?;
    // The default number of rounds goes without saying, as in the hashes that other tools make.
    Ok(hash.as_str().replace("rounds=5000$", ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verifies_its_own_hashes_and_those_of_crypt() {
        let from_crypt = "$6$saltstring$svn8UoSVapNtMuq1ukKS4tPQd8iKwSMHWjl/O817G3uBnIFNjnQJuesI68u4OTLiBFdcbYEdFCoEOfaS35inz1";
        assert!(verifies(from_crypt, "Hello world!"));
        let own = hash_password("secret").unwrap();
        assert!(verifies(&own, "secret"));
        assert!(!verifies(&own, "guess") && !verifies("!", ""));
    }

    #[test]
    fn unlocking_opens_no_account_without_a_password() {
        assert_eq!(with_lock("!$6$a$b", false), "$6$a$b");
        assert_eq!(with_lock("!!", false), "!!");
    }
}
