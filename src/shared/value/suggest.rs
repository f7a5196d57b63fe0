//! "Did you mean" for mistyped names.

/// The candidate that `typed` is most likely a slip for, if any is close enough.
pub fn closest<T: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    let length = typed.chars().count();
    // Any one letter is a slip away from any other.
    let allowed = length.div_ceil(4).min(3).min(length.saturating_sub(1));
    candidates
        .into_iter()
        .filter(|name| name.as_ref().len().abs_diff(typed.len()) <= allowed)
        .map(|name| (strsim::osa_distance(typed, name.as_ref()), name))
        .filter(|(distance, _)| (1..=allowed).contains(distance))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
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
