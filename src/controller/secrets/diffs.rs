//! The old value of a secret, on the removed lines of a diff.

use std::sync::LazyLock;

use super::keys::{Keys, USUAL_KEYS};
use super::veil::LABEL;
use super::{MASK, SHORTEST};

/// Nobody knows a rotated secret's old value any more, but a diff shows it. So this masks each
/// removed line that a line with a secret replaces or resembles, or that looks like a secret's.
pub fn mask_replaced_lines(diff: &str) -> String {
    let mut lines = diff.split_inclusive('\n');
    let starts = lines.clone().filter_map(before_secret);
    let mut starts = Vec::from_iter(starts.filter(|start| !start.trim().is_empty()));
    // With none left that begins with another, only the last that sorts before a line can begin it.
    starts.sort_unstable();
    starts.dedup_by(|longer, shorter| longer.starts_with(*shorter));
    let is_change = |line: &&str| line.starts_with(['+', '-', '\\']);
    let mut masked = String::with_capacity(diff.len());
    // Within a block of changes: whether it adds a secret.
    let mut has_secret = None;
    while let Some(line) = lines.next() {
        let block = || {
            [line]
                .into_iter()
                .chain(lines.clone().take_while(is_change))
        };
        has_secret = is_change(&line).then(|| {
            has_secret.unwrap_or_else(|| block().any(|line| before_secret(line).is_some()))
        });
        let removed = line.strip_prefix('-').filter(|_| !masked.is_empty());
        let kept = removed.and_then(|old| {
            let nearest = starts[..starts.partition_point(|start| *start <= old)].last();
            let like = nearest.copied().filter(|start| old.starts_with(start));
            like.or_else(|| secret_setting(old))
                .or((has_secret == Some(true)).then_some(""))
        });
        match kept {
            Some(start) => masked.extend(["-", start, MASK, "\n"]),
            None => masked += line,
        }
    }
    masked
}

fn before_secret(line: &str) -> Option<&str> {
    Some(line.strip_prefix('+')?.split_once(MASK)?.0)
}

/// The `password = ` of `password = hunter2`.
pub fn secret_setting(line: &str) -> Option<&str> {
    static USUAL: LazyLock<Keys> = LazyLock::new(|| Keys::new(USUAL_KEYS.split(' ')));
    let (key, value) = line
        .split_once(['=', ':'])
        .or(line.trim_start().split_once(' '))?;
    let is_secret = USUAL.is_secret(key.trim().trim_matches(['"', '\'']));
    let value = value.trim_start();
    // A review's words for a secret are neither a key nor a value.
    let is_label = key.contains(LABEL) || value.trim_start_matches(['"', '\'']).starts_with(LABEL);
    (is_secret && !is_label && value.trim().len() >= SHORTEST)
        .then(|| &line[..line.len() - value.len()])
}
