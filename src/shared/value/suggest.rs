//! "Did you mean" for mistyped names.

/// The candidate that `typed` is most likely a slip for, if any is close enough.
pub fn closest<T: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    let length = typed.chars().count();
    // Any one letter is a slip away from any other.
    let mut allowed = length.div_ceil(4).min(3).min(length.saturating_sub(1));
    let (widest, mut best) = (allowed, None);
    for candidate in candidates {
        let name = candidate.as_ref();
        if name.len().abs_diff(typed.len()) <= widest
            && name != typed
            && is_within(typed, name, allowed)
        {
            // Only a nearer one beats it.
            allowed = strsim::osa_distance(typed, name) - 1;
            best = Some(candidate);
        }
    }
    best
}

/// Whether so many slips can turn one text into the other. Unlike the distance, this gives up early,
/// which counts among the thousands of names of a large run.
fn is_within(one: &str, other: &str, slips: usize) -> bool {
    let (mut one, mut other) = (one.chars(), other.chars());
    loop {
        let (whole, other_whole) = (one.as_str(), other.as_str());
        let (first, other_first) = match (one.next(), other.next()) {
            (None, None) => return true,
            (first, other_first) if first == other_first => continue,
            _ if slips == 0 => return false,
            firsts => firsts,
        };
        let (rest, other_rest, slips) = (one.as_str(), other.as_str(), slips - 1);
        let is_swap = one.next() == other_first && other.next() == first;
        return is_within(rest, other_rest, slips)
            || is_within(whole, other_rest, slips)
            || is_within(rest, other_whole, slips)
            || (is_swap && is_within(one.as_str(), other.as_str(), slips));
    }
}

/// The hint for [`closest`], ready to show.
pub fn did_you_mean<T: AsRef<str>>(
    typed: &str,
    candidates: impl IntoIterator<Item = T>,
) -> Option<String> {
    closest(typed, candidates).map(|name| format!("did you mean `{}`?", name.as_ref()))
}

/// Whether `typed` is so near `meant` that it can hardly be anything else: the same but for letter
/// case and separators, a slip or two of the fingers, or `meant` with its last word written out.
pub fn is_slip_for(typed: &str, meant: &str) -> bool {
    let bare = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
    let (bare_typed, bare_meant) = (bare(typed), bare(meant));
    let allowed = if bare_meant.len() > 6 { 2 } else { 1 };
    let is_written_out = meant.ends_with("_pat") && bare_typed.starts_with(&bare_meant);
    typed != meant && (is_written_out || strsim::osa_distance(&bare_typed, &bare_meant) <= allowed)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::arbitrary::seeded;

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn the_bounded_search_agrees_with_the_distance(
            one in "[abé]{0,6}", other in "[abé]{0,6}", slips in 0..4_usize,
        ) {
            let is_near = strsim::osa_distance(&one, &other) <= slips;
            prop_assert_eq!(is_within(&one, &other, slips), is_near);
        }
    }
}
