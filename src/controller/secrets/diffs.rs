//! The old value of a secret, on the removed lines of a diff.

use super::keys::{USUAL_KEYS, is_secret_key};
use super::veil::LABEL;
use super::{MASK, SHORTEST};

/// Nobody knows a rotated secret's old value any more, but a diff shows it. So this masks each
/// removed line that a line with a secret replaces or resembles, or that looks like a secret's.
pub fn mask_replaced_lines(diff: &str) -> String {
    let lines: Vec<_> = diff.split_inclusive('\n').collect();
    let before_secret = |line: &&str| {
        line.strip_prefix('+')?
            .split_once(MASK)
            .map(|s| s.0.to_owned())
    };
    let starts: Vec<_> = lines.iter().filter_map(before_secret).collect();
    let is_change = |line: &str| line.starts_with(['+', '-', '\\']);
    let mut masked = String::new();
    for block in lines.chunk_by(|a, b| is_change(a) && is_change(b)) {
        let has_secret = block.iter().any(|line| before_secret(line).is_some());
        for line in block {
            let removed = line.strip_prefix('-').filter(|_| !masked.is_empty());
            let kept = removed.and_then(|old| {
                let like = starts
                    .iter()
                    .filter(|s| !s.trim().is_empty() && old.starts_with(*s));
                let like = like.map(String::as_str).min_by_key(|start| start.len());
                like.or_else(|| secret_setting(old))
                    .or(has_secret.then_some(""))
            });
            match kept {
                Some(start) => masked += &format!("-{start}{MASK}\n"),
                None => masked += line,
            }
        }
    }
    masked
}

/// The `password = ` of `password = hunter2`.
pub fn secret_setting(line: &str) -> Option<&str> {
    let (key, value) = line
        .split_once(['=', ':'])
        .or(line.trim_start().split_once(' '))?;
    let is_secret = is_secret_key(key.trim().trim_matches(['"', '\'']), USUAL_KEYS.split(' '));
    let value = value.trim_start();
    // A review's words for a secret are neither a key nor a value.
    let is_label = key.contains(LABEL) || value.trim_start_matches(['"', '\'']).starts_with(LABEL);
    (is_secret && !is_label && value.trim().len() >= SHORTEST)
        .then(|| &line[..line.len() - value.len()])
}
