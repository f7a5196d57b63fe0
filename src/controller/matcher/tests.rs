use proptest::prelude::*;

use super::*;
use crate::map;
use crate::value::arbitrary::{seeded, text_of};

/// Its grains are known and its pillar is not.
struct Web1;

impl Subject for Web1 {
    fn id(&self) -> String {
        "web1".into()
    }

    fn grain(&self, top_key: &str) -> Known {
        Known::within(&map! {"os" => "Debian", "ipv6" => vec!["fd00::7"]}, top_key)
    }

    fn pillar(&self, _: &str) -> Known {
        Known::Unknown
    }
}

fn judge(expression: &str) -> Result<Option<bool>, Error> {
    let mut config = Config::default();
    config.nodegroups = map! {"either" => "web* or db*", "ring" => "N@ring"};
    Ok(Matcher::new(Kind::Compound, expression, &config)?.judge(&Web1))
}

#[test]
fn a_nodegroup_counts_as_one_operand() {
    assert_eq!(judge("N@either and G@os:Arch"), Ok(Some(false)));
    assert_eq!(judge("not N@either"), Ok(Some(false)));
}

#[test]
fn a_regex_keeps_its_capital_escapes() {
    assert_eq!(judge(r"P@os:DEB\D+ and S@fd00::/8"), Ok(Some(true)));
}

#[test]
fn names_what_is_malformed() {
    assert_eq!(judge("N@ring"), Err(Error::NodegroupCycle("ring".into())));
    assert_eq!(judge("N@nope"), Err(Error::UnknownNodegroup("nope".into())));
    assert_eq!(
        judge("S@10.0.0.5/24"),
        Err(Error::Address("10.0.0.5/24".into()))
    );
    assert_eq!(judge(&"( ".repeat(10_000)), Err(Error::TooComplex));
    assert!(matches!(judge("not G@os"), Err(Error::NoValue { .. })));
    assert!(matches!(judge("P@os:("), Err(Error::Regex(_))));
    assert!(matches!(judge("web1 db1"), Err(Error::Syntax(_))));
}

/// An expression with its verdict in three-valued logic, as 0, 1 for "cannot tell", or 2.
fn expression() -> impl Strategy<Value = (String, u8)> {
    let words = [
        ("web*", 2),
        ("G@os:deb*", 2),
        ("L@a,b", 0),
        ("E@db", 0),
        ("I@tier:gold", 1),
    ];
    let word =
        prop::sample::select(words.to_vec()).prop_map(|(word, verdict)| (word.into(), verdict));
    word.prop_recursive(4, 32, 3, |operand| {
        (operand.clone(), operand.clone(), operand, 0..3).prop_map(
            |((a, x), (b, y), (c, z), form)| match form {
                0 => (format!("( {a} or {b} and {c} )"), x.max(y.min(z))),
                1 => (format!("( not {a} and {b} or {c} )"), (2 - x).min(y).max(z)),
                _ => (format!("( {a} not {b} )"), x.min(2 - y)),
            },
        )
    })
}

const WORDS: &[&str] = &[
    "and", "or", "not", "(", ")", "web1", "G@", "G@@", "Gé@aéb", "G@*:*:*", "P@os:(", "E@[", "S@/",
    "N@ring", "N@either", "R@x", "é@", "L@,",
];

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn operators_bind_as_in_python((text, verdict) in expression()) {
        prop_assert_eq!(judge(&text), Ok((verdict != 1).then_some(verdict == 2)));
    }

    #[test]
    fn negating_any_valid_expression_turns_its_verdict(
        words in prop::collection::vec("[GPIJLE]@[a-c*:,.]{1,6}|not|and|or|web[12*]", 1..5),
    ) {
        let text = words.join(" ");
        if let Ok(verdict) = judge(&text) {
            prop_assert_eq!(judge(&format!("not ( {text} )")), Ok(verdict.map(|it| !it)));
        }
    }

    #[test]
    fn any_words_give_a_verdict_or_an_error(text in text_of(WORDS, " ", 8)) {
        prop_assert_ne!(judge(&text), Ok(None));
    }
}
