//! Tables as `nft --stateless list` prints them.

use std::collections::BTreeMap;

/// How the chains start that Docker, podman, Kubernetes, libvirt, fail2ban and ufw make through
/// iptables, in tables that all of them share.
const SHARED_CHAINS: [&str; 8] = [
    "DOCKER", "NETAVARK", "CNI-", "KUBE-", "LIBVIRT_", "f2b-", "ufw-", "ufw6-",
];

/// Each table's listing, under its family and name.
pub struct Tables(BTreeMap<String, String>);

impl Tables {
    pub fn parse(listing: &str) -> Self {
        let mut tables = BTreeMap::<String, String>::new();
        let mut current = "";
        for line in listing.lines() {
            let heading = line.strip_prefix("table ");
            if let Some((name, _)) = heading.and_then(|rest| rest.split_once(" {")) {
                current = name;
            }
            if !current.is_empty() {
                let text = tables.entry(current.into()).or_default();
                text.extend([line, "\n"]);
            }
        }
        Self(tables)
    }

    pub fn has(&self, table: &str) -> bool {
        self.0.contains_key(table)
    }

    /// The kernel lets only its owner, a running program, change such a table.
    pub fn without_owned(mut self) -> Self {
        let is_owned = |line: &str| line.starts_with("\tflags ") && line.contains("owner");
        self.0.retain(|_, text| !text.lines().any(is_owned));
        self
    }

    /// Whether any packet passes through them.
    pub fn has_hook(&self) -> bool {
        let mut lines = self.0.values().flat_map(|text| text.lines());
        lines.any(|line| line.starts_with("\t\ttype ") && line.contains(" hook "))
    }

    fn chains(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|(table, text)| {
            text.lines().filter_map(|line| {
                let chain = line.strip_prefix("\tchain ")?.strip_suffix(" {")?;
                Some((table.as_str(), chain))
            })
        })
    }

    /// A table and a chain of another program in it, which would be lost to `wanted`.
    pub fn foreign_chain(&self, wanted: &Self) -> Option<(&str, &str)> {
        self.chains().find(|found| {
            let (table, chain) = found;
            (table.starts_with("ip ") || table.starts_with("ip6 "))
                && SHARED_CHAINS.iter().any(|start| chain.starts_with(start))
                && !wanted.chains().any(|own| own == *found)
        })
    }

    pub fn script(&self) -> String {
        self.0.values().map(String::as_str).collect()
    }

    /// The script that puts these in the place of `old`, whether or not any of them is there.
    pub fn replacing(&self, old: &Self) -> String {
        let names = old
            .0
            .keys()
            .chain(self.0.keys().filter(|name| !old.has(name)));
        let removals = names.map(|name| format!("table {name}\ndelete table {name}\n"));
        removals.chain([self.script()]).collect()
    }

    /// The listing without the elements that traffic adds or time removes, and with a line for
    /// each other one.
    pub fn lasting(&self) -> String {
        let mut lasting = String::new();
        let (mut is_fleeting, mut in_elements) = (false, false);
        for line in self.0.values().flat_map(|text| text.lines()) {
            let first = line.strip_prefix("\t\telements = { ");
            if first.is_none() && !in_elements {
                is_fleeting &= line != "\t}";
                is_fleeting |= line.starts_with("\t\ttimeout ")
                    || line.starts_with("\t\tflags ") && line.contains("dynamic");
                let line = line.split_once("\t# count ").map_or(line, |(line, _)| line);
                lasting.extend([line, "\n"]);
                continue;
            }
            let elements = first.unwrap_or(line).trim();
            let last = elements.strip_suffix(" }");
            in_elements = last.is_none();
            for element in last.unwrap_or(elements).trim_end_matches(',').split(", ") {
                let value = element.split(" comment ").next().unwrap_or(element);
                if !is_fleeting && !value.contains(" timeout ") {
                    lasting.extend(["\t\telement ", element, "\n"]);
                }
            }
        }
        lasting
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_set(flags: &str, elements: &str) -> String {
        let listing = format!(
            "table inet t {{\n\tset a {{\n\t\tflags {flags}\n\t\telements = {{ {elements} }}\n\t}}\n\
             \tset b {{\n\t\telements = {{ 9 }}\n\t}}\n}}"
        );
        Tables::parse(&listing).lasting()
    }

    #[test]
    fn only_lasting_elements_count() {
        assert_eq!(
            with_set("dynamic", "1"),
            with_set("dynamic", "2,\n\t\t\t 3")
        );
        assert!(with_set("dynamic", "1").contains("element 9\n"));
        assert_eq!(
            with_set("timeout", "1, 2 timeout 1h,\n\t\t\t 3"),
            with_set("timeout", "1, 3")
        );
        assert_ne!(with_set("timeout", "1, 2"), with_set("timeout", "1"));
        assert_ne!(
            with_set("interval", "1, 2 comment \"no timeout here\""),
            with_set("interval", "1")
        );
    }
}
