//! Sets of privileges, as states and `SHOW GRANTS` write them.

use std::collections::BTreeSet;

use super::identifier;
use crate::refuse;
use crate::system::Result;

const ALL: &str = "ALL PRIVILEGES";
pub const GRANT_OPTION: &str = "GRANT OPTION";

/// Names that a server takes, and the names under which it may list them.
const SYNONYMS: [(&str, &str); 3] = [
    ("REPLICATION CLIENT", "BINLOG MONITOR"),
    ("REPLICATION REPLICA", "REPLICATION SLAVE"),
    ("REPLICA MONITOR", "SLAVE MONITOR"),
];

/// MySQL 8 spells out a global `ALL`. An account with these is taken to have the rest.
const SIGNS_OF_ALL: [&str; 6] = [
    "SELECT",
    "DROP",
    "SUPER",
    "SHUTDOWN",
    "CREATE TABLESPACE",
    "DROP ROLE",
];

/// Each is SQL: keywords, perhaps with one quoted column.
#[derive(Debug, Default, PartialEq)]
pub struct Privileges(pub BTreeSet<String>);

impl Privileges {
    /// Reads a list such as `select, update (price, stock)`.
    pub fn parse(list: &str) -> Result<Self> {
        let mut privileges = BTreeSet::new();
        let mut is_in_columns = false;
        let items = list.split(|c| {
            is_in_columns = c == '(' || (is_in_columns && c != ')');
            c == ',' && !is_in_columns
        });
        for item in items {
            let (words, columns) = item.split_once('(').unwrap_or((item, ""));
            let words = words.to_uppercase();
            let words: Vec<_> = words.split_whitespace().collect();
            let is_keyword = |word: &&str| {
                !["ON", "TO", "FROM"].contains(word)
                    && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            };
            if words.is_empty() || !words.iter().all(is_keyword) {
                refuse!("Invalid grant : '{}'", item.trim());
            }
            let name = if words == ["ALL"] {
                ALL.into()
            } else {
                words.join(" ")
            };
            if columns.is_empty() {
                privileges.insert(name);
                continue;
            }
            for column in columns.trim_end().trim_end_matches(')').split(',') {
                let column = identifier(&column.trim().trim_matches('`').to_lowercase());
                privileges.insert(format!("{name} ({column})"));
            }
        }
        Ok(Self(privileges))
    }

    /// What the lines of `SHOW GRANTS` give on exactly this scope.
    pub fn held(grants: &[String], scope: &str) -> Result<Self> {
        let mut held = Self::default();
        for line in grants.iter().filter_map(|line| line.strip_prefix("GRANT ")) {
            if let Some((list, rest)) = line.split_once(&format!(" ON {scope} TO ")) {
                held.0.extend(Self::parse(list)?.0);
                held.0.extend(
                    rest.contains(" WITH GRANT OPTION")
                        .then(|| GRANT_OPTION.into()),
                );
            }
        }
        held.0.remove("USAGE");
        Ok(held)
    }

    pub fn covers(&self, wanted: &str) -> bool {
        let has = |name: &str| self.0.contains(name);
        has(wanted)
            || (has(ALL) && wanted != GRANT_OPTION && !wanted.contains('('))
            || (wanted == ALL && SIGNS_OF_ALL.into_iter().all(has))
            || SYNONYMS
                .iter()
                .any(|&(taken, listed)| taken == wanted && has(listed))
    }

    /// Whether revoking this would take anything away.
    pub fn would_lose(&self, unwanted: &str) -> bool {
        self.covers(unwanted) || (unwanted == ALL && self.0.iter().any(|held| held != GRANT_OPTION))
    }

    /// `ALL PRIVILEGES` must stand alone, so each privilege gets a statement of its own.
    pub fn revocation(&self, scope: &str, account: &str) -> String {
        let revoke = |privilege| format!("REVOKE {privilege} ON {scope} FROM {account};");
        self.0.iter().map(revoke).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_columns_and_the_grant_option() {
        let grants = [
            "GRANT SELECT, UPDATE (`a`, `B`) ON `d`.`t` TO `u`@`h` WITH GRANT OPTION".into(),
            "GRANT DROP ON `d`.* TO `u`@`h`".into(),
        ];
        let expected = Privileges::parse("update(b,a), select, grant option").unwrap();
        assert_eq!(Privileges::held(&grants, "`d`.`t`").unwrap(), expected);
    }

    #[test]
    fn a_grant_is_never_more_sql() {
        assert!(Privileges::parse("select on *.* to x; --").is_err());
        assert!(Privileges::parse("select on t to x").is_err());
    }
}
