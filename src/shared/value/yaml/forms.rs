//! What YAML 1.1's numbers and dates look like. The tests give each form as a regular expression.
//! Here they are spelt out, since every runner reads YAML and the lightest has no regex engine.

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn is_in_base(text: &str, base: u32) -> bool {
    text.chars().all(|c| c == '_' || c.is_digit(base))
}

fn is_decimal(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit()) && is_in_base(text, 10)
}

fn has_digits(text: &str, fewest: usize, most: usize) -> bool {
    (fewest..=most).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Decimal, with any further places in base 60 as in `190:20:30`.
fn has_places(text: &str) -> bool {
    let mut places = text.split(':');
    places.next().is_some_and(is_decimal)
        && places.all(|place| has_digits(place, 1, 2) && (place.len() == 1 || place < "60"))
}

pub fn is_integer(text: &str) -> bool {
    match unsigned(text).split_at_checked(2) {
        Some(("0b", digits)) => !digits.is_empty() && is_in_base(digits, 2),
        Some(("0x", digits)) => !digits.is_empty() && is_in_base(digits, 16),
        _ if unsigned(text).starts_with('0') => is_in_base(unsigned(text), 8),
        _ => has_places(unsigned(text)),
    }
}

pub fn is_float(text: &str) -> bool {
    let Some((whole, rest)) = text.split_once('.') else {
        return false;
    };
    let (fraction, exponent) = rest.split_once(['e', 'E']).unwrap_or((rest, "+0"));
    let exponent = exponent.strip_prefix(['+', '-']).unwrap_or_default();
    let has_exponent = has_digits(exponent, 1, usize::MAX);
    match (whole, rest) {
        ("" | "+" | "-", "inf" | "Inf" | "INF") | ("", "nan" | "NaN" | "NAN") => true,
        ("", _) => is_decimal(fraction) && has_exponent,
        _ if whole.contains(':') => has_places(unsigned(whole)) && is_in_base(rest, 10),
        _ => is_decimal(unsigned(whole)) && is_in_base(fraction, 10) && has_exponent,
    }
}

/// Whether `text` is numbers between separators, each with so many digits at least and at most.
fn has_fields(text: &str, separator: char, widths: &[(usize, usize)]) -> bool {
    let mut fields = text.split(separator);
    let fits = |&(fewest, most)| fields.next().is_some_and(|it| has_digits(it, fewest, most));
    widths.iter().all(fits) && fields.next().is_none()
}

pub fn is_timestamp(text: &str) -> bool {
    const BLANKS: [char; 2] = [' ', '\t'];
    let Some(end) = text.find(['T', 't', ' ', '\t']) else {
        return has_fields(text, '-', &[(4, 4), (2, 2), (2, 2)]);
    };
    let (date, rest) = text.split_at(end);
    let rest = (rest.strip_prefix(['T', 't'])).unwrap_or(rest.trim_start_matches(BLANKS));
    let (time, zone) = rest.split_at(rest.find([' ', '\t', 'Z', '+', '-']).unwrap_or(rest.len()));
    let (time, fraction) = time.split_once('.').unwrap_or((time, ""));
    let is_offset = |it| has_fields(it, ':', &[(1, 2)]) || has_fields(it, ':', &[(1, 2), (2, 2)]);
    let named = zone.trim_start_matches(BLANKS);
    has_fields(date, '-', &[(4, 4), (1, 2), (1, 2)])
        && has_fields(time, ':', &[(1, 2), (2, 2), (2, 2)])
        && has_digits(fraction, 0, usize::MAX)
        && (zone.is_empty()
            || named == "Z"
            || named.strip_prefix(['+', '-']).is_some_and(is_offset))
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use fancy_regex::Regex;
    use proptest::prelude::*;

    use super::*;
    use crate::value::arbitrary::seeded;

    const FORMS: [&str; 3] = [
        r"[-+]?(0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*(:[0-5]?[0-9])*)",
        concat!(
            r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
            r"|([-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?",
            r"|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*",
        ),
        concat!(
            r"[0-9]{4}(-[0-9]{2}){2}",
            r"|[0-9]{4}(-[0-9]{1,2}){2}([Tt]|[ \t]+)[0-9]{1,2}(:[0-9]{2}){2}(\.[0-9]*)?",
            r"([ \t]*(Z|[-+][0-9]{1,2}(:[0-9]{2})?))?",
        ),
    ];

    static COMPILED: LazyLock<[Regex; 3]> =
        LazyLock::new(|| FORMS.map(|form| Regex::new(&format!(r"\A({form})\z")).unwrap()));

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn agrees_on_each_form_and_on_what_is_one_slip_from_it(
            text in prop_oneof![FORMS[0], FORMS[1], FORMS[2]],
            slip in "[-+0-9:._eExbTZ \té]",
        ) {
            let slips = (0..=text.len()).flat_map(|at| {
                let (before, after) = text.split_at(at);
                let rest = after.get(1..).unwrap_or_default();
                [[before, &slip, after], [before, &slip, rest], [before, "", rest]]
            });
            for text in slips.map(|parts| parts.concat()) {
                let expected = COMPILED.each_ref().map(|form| form.is_match(&text).unwrap());
                let found = [is_integer(&text), is_float(&text), is_timestamp(&text)];
                prop_assert_eq!(found, expected, "{:?}", text);
            }
        }
    }
}
