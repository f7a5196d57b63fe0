//! Lists of checksums, such as the `SHA256SUMS` beside a release.

use std::cmp::Reverse;

use super::Source;
use crate::system::files::Checksum;

/// The checksum on the line that names `source_hash_name`, else the destination, else the source.
/// Of several lines for one base name, that with the most of the source's path counts.
/// A list that names none of them gives its first.
pub fn find(list: &str, source: &Source) -> Option<Checksum> {
    let entries: Vec<_> = list.lines().filter_map(entry).collect();
    let destination = source.destination.file_name().and_then(|n| n.to_str());
    let names = [
        source.hash_name.as_deref(),
        destination,
        Some(source.file_name()),
    ];
    let mut names = names.into_iter().flatten().filter(|name| !name.is_empty());
    let named = names.find_map(|name| {
        let is_given = source.hash_name.as_deref() == Some(name);
        let path = if is_given { name } else { source.path() };
        let candidates = entries.iter().filter(|(line, _)| is_about(line, name));
        candidates.min_by_key(|(line, sum)| Reverse(likeness(line, sum, path)))
    });
    named.or(entries.first()).map(|(_, sum)| sum.clone())
}

/// Whether a path ends with the whole name on a line, and how many last parts they share.
fn likeness(line: &str, sum: &Checksum, path: &str) -> (bool, usize) {
    let at = line
        .to_ascii_lowercase()
        .find(&sum.digits)
        .unwrap_or_default();
    let (before, after) = (&line[..at], &line[at + sum.digits.len()..]);
    let tagged = before
        .split_once('(')
        .and_then(|(_, rest)| rest.rsplit_once(')'));
    let name = match after.trim().trim_start_matches('*') {
        "" => tagged.map_or(before.trim(), |(name, _)| name),
        name => name,
    };
    let parts = name
        .rsplit(['/', '\\'])
        .filter(|part| !matches!(*part, "" | "."));
    let pairs = parts.clone().zip(path.rsplit('/'));
    let shared = pairs.take_while(|(listed, own)| listed == own).count();
    (shared == parts.count(), shared)
}

fn entry(line: &str) -> Option<(&str, Checksum)> {
    let mut words = line.split(|c: char| !c.is_ascii_alphanumeric());
    Some((line.trim(), words.find_map(Checksum::parse)?))
}

/// Knows `SUM  name`, `SUM *path/name`, `name SUM` and BSD's `SHA256 (name) = SUM`.
fn is_about(line: &str, name: &str) -> bool {
    let before = line.strip_suffix(name);
    let after = line.strip_prefix(name);
    before.is_some_and(|before| before.ends_with([' ', '\t', '/', '\\', '*']))
        || after.is_some_and(|after| after.starts_with([' ', '\t']))
        || ["(", "/"]
            .iter()
            .any(|start| line.contains(&format!("{start}{name})")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn picks_the_line_that_names_the_source() {
        let [a, b, c, d] = ["a", "b", "c", "d"].map(|digit| digit.repeat(32));
        let list = format!("# sums\n{a}  my-x.tgz\n{b} *dist/x.tgz\nMD5 (y) = {c}\nz {d}\n");
        let digits = |url| find(&list, &Source::new(url)).unwrap().digits;
        assert_eq!(digits("http://example.com/x.tgz?token=1"), b);
        assert_eq!(digits("/y"), c);
        assert_eq!(digits("/z"), d);
        assert_eq!(digits("/unlisted"), a);
    }

    #[test]
    fn tells_one_base_name_apart_by_its_folders() {
        let [a, b, c] = ["a", "b", "c"].map(|digit| digit.repeat(32));
        let list = format!("{a}  ./arm/gtk/k\nMD5 (gtk/k) = {b}\n{c}  ./k\n");
        let digits = |url| find(&list, &Source::new(url)).unwrap().digits;
        assert_eq!(digits("http://example.com/arm/gtk/k"), a);
        assert_eq!(digits("http://example.com/gtk/k"), b);
        assert_eq!(digits("http://example.com/k"), c);
    }
}
