//! Telling templates from the other files that a state with a `template` comes across.

use crate::value::text::{self, UTF_8, marked_as};

/// Whether a file is to be copied as it is: it is binary, or is in another encoding than UTF-8
/// and has nothing to render.
pub fn is_verbatim(bytes: &[u8]) -> bool {
    let has_tags = || {
        let narrow = Vec::from_iter(bytes.iter().copied().filter(|byte| *byte != 0));
        narrow
            .windows(2)
            .any(|pair| matches!(pair, [b'{', b'{' | b'%' | b'#']))
    };
    let is_wide = marked_as(bytes).is_some_and(|encoding| encoding != UTF_8);
    match text::decode(bytes) {
        Ok(_) if is_wide => !has_tags(),
        Ok(text) => text.contains('\0') && !has_tags(),
        Err(text::Error::Unsupported(_)) => !has_tags(),
        Err(_) => bytes.contains(&0) || !has_tags(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_with_tags_is_never_taken_as_it_is() {
        for other in [&b"\x89PNG\0{{"[..], b"caf\xe9", b"\xff\xfea\0"] {
            assert!(is_verbatim(other), "{other:?}");
        }
        for template in [
            &b"plain"[..],
            b"caf\xe9 {{ a }}",
            b"\xff\xfe{\0%\0",
            b"{\0{\0",
        ] {
            assert!(!is_verbatim(template), "{template:?}");
        }
    }
}
