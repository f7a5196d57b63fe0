//! Which of apt's upgrades are security updates, by what `apt-cache policy` prints.

use std::collections::BTreeSet;

/// The package lists of security archives, from the policy of no package.
pub fn lists(policy: &str) -> BTreeSet<&str> {
    let is_security = |field: &str| match field.split_once('=') {
        Some(("a" | "n", suite)) => suite.ends_with("-security"),
        Some(("l", label)) => label == "Debian-Security",
        _ => false,
    };
    let pairs = policy.lines().zip(policy.lines().skip(1));
    let named = pairs.filter_map(|(list, release)| {
        let mut fields = release.trim().strip_prefix("release ")?.split(',');
        fields.any(is_security).then_some(without_priority(list))
    });
    named.collect()
}

/// The packages of which one of `lists` has a version that is newer than the installed one and no
/// newer than the candidate. A later ordinary update may have overtaken the fix, and holds it too.
pub fn fixed<'a>(policy: &'a str, lists: &BTreeSet<&str>) -> BTreeSet<&'a str> {
    let (mut name, mut candidate, mut is_within) = ("", "", false);
    let mut found = BTreeSet::new();
    // The versions come newest first, and stars mark the installed one.
    for line in policy.lines() {
        if !line.starts_with(' ') {
            (name, is_within) = (line.trim_end_matches(':'), false);
        } else if let Some(version) = line.strip_prefix("  Candidate: ") {
            candidate = version;
        } else if line.starts_with(" *** ") {
            is_within = false;
        } else if line
            .strip_prefix("     ")
            .and_then(|row| row.split(' ').next())
            == Some(candidate)
        {
            is_within = true;
        } else if is_within && lists.contains(without_priority(line)) {
            found.insert(name);
        }
    }
    found
}

fn without_priority(line: &str) -> &str {
    line.trim().split_once(' ').map_or("", |(_, list)| list)
}
