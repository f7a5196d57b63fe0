//! "Did you mean" for mistyped names.

/// The candidate that `typed` is most likely a slip for, if any is close enough.
pub fn closest<T: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    let allowed = typed.chars().count().div_ceil(4).clamp(1, 3);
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
