//! The expected values are Salt 3008's.

use proptest::prelude::*;

use super::*;
use crate::map;
use crate::value::arbitrary::{mapping, seeded, text_of};
use crate::value::json;

const AWKWARD: &[&str] = &[
    "a",
    "yes",
    "0",
    "644",
    "1.5",
    "e+3",
    "_",
    ":",
    ": ",
    "- ",
    " ",
    "\n",
    "\r\n",
    "\t",
    "#",
    "'",
    "\"",
    "\\",
    "[",
    "]",
    "{",
    "}",
    ",",
    "&a ",
    "*a",
    "<<",
    "!!",
    "|",
    ">",
    "? ",
    "~",
    "---",
    "é",
    "😀",
    "\u{85}",
    "\u{2028}",
    "\u{feff}",
    "\0",
    "2020-01-01",
];

fn problem(text: &str) -> (Option<usize>, Problem) {
    let error = load(text).unwrap_err();
    (error.line, error.problem)
}

#[test]
fn a_long_text_keeps_its_characters_where_the_writer_cuts_it() {
    let value = Value::from("aé€😀".repeat(20_000));
    assert!(load(&dump(&value, &Style::default())) == Ok(value));
}

#[test]
fn resolves_scalars_as_salt_does() {
    let text = "[yes, No, y, ~, 0644, -010, 089, 0o644, 0x1F, 1_000, 22:22, 80:80, 1e3, 1.10, \
                .5, 2020-01-01, None, 'yes', !!str 1, !!int '7', !!binary aGk]";
    let expected = "[True, False, 'y', None, 644, -8, '089', '0o644', 31, 1000, 1342, '80:80', \
                    '1e3', 1.1, 0.5, '2020-01-01', 'None', 'yes', '1', 7, b'hi']";
    assert_eq!(load(text).unwrap().repr(), expected);
}

#[test]
fn tells_numbers_and_dates_from_text_that_resembles_them() {
    use super::scalar::{Type, classify};
    let forms = [
        (Type::Int, "0,+0b1_0,-0xfF,0_7,190:20:30"),
        (Type::Float, "1.,-1_0.5e+3,.5,1:30.5,-.inf,.NaN"),
        (
            Type::Timestamp,
            "2020-01-01,2020-1-1 1:02:03.5 +1,2020-1-1t10:20:30Z",
        ),
        (
            Type::Str,
            "0b,0b2,08,1:60,0:30,1\n,1.5e3,-.5,1:30.5e+1,-.nan,2020-1-1,1.2.3",
        ),
    ];
    for (kind, texts) in forms {
        for text in texts.split(',') {
            assert_eq!(classify(text), kind, "{text:?}");
        }
    }
}

#[test]
fn merges_anchors_under_a_mappings_own_keys() {
    let merged = load("- &a {x: 1, y: 1}\n- {y: 2, <<: *a}").unwrap();
    assert_eq!(merged.repr(), "[{'x': 1, 'y': 1}, {'x': 1, 'y': 2}]");
    let colliding = "- &a {x: 1}\n- &b {x: 2}\n- {<<: [*a, *b]}";
    assert_eq!(problem(colliding).1, Problem::DuplicateKey("x".into()));
}

#[test]
fn names_the_line_and_the_cause() {
    assert_eq!(
        problem("a: 1\nb: 2\na: 3"),
        (Some(3), Problem::DuplicateKey("a".into()))
    );
    assert_eq!(problem("é:\n\tb: 1"), (Some(2), Problem::Tab));
    assert_eq!(problem("a:\n  b: c\n\td: 1"), (Some(3), Problem::Tab));
    assert_eq!(
        problem("a: 1\nb: \u{1b}"),
        (Some(2), Problem::ForbiddenCharacter('\u{1b}'))
    );
    assert_eq!(
        problem("a: 1\n---\nb: 2"),
        (Some(2), Problem::SecondDocument)
    );
    assert_eq!(
        problem("a: {{ b }}"),
        (Some(1), Problem::CollectionAsKey("a mapping"))
    );
    assert_eq!(
        problem("a: &x [*x]"),
        (Some(1), Problem::RecursiveAlias("x".into()))
    );
    assert_eq!(
        problem("a: !secret b"),
        (Some(1), Problem::Tag("!secret".into()))
    );
}

#[test]
fn bounds_aliases_and_nesting() {
    let level = |n: usize| format!("- &a{} [*a{n}, *a{n}, *a{n}, *a{n}]\n", n + 1);
    let bomb = format!("- &a0 x\n{}", (0..40).map(level).collect::<String>());
    assert_eq!(problem(&bomb).1, Problem::TooManyAliases);

    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(load(&nested(MAX_DEPTH)).is_ok());
    assert_eq!(problem(&nested(10_000)).1, Problem::TooDeep);
    let chain: String = (0..300)
        .map(|n| format!("- &a{} [*a{n}]\n", n + 1))
        .collect();
    assert_eq!(problem(&format!("- &a0 x\n{chain}")).1, Problem::TooDeep);
}

#[test]
fn only_a_document_keeps_its_order_when_written() {
    let text = "b: 'yes'\na: [1, 😀]\n";
    let document = load_document(text).unwrap();
    let written = |value| dump(value, &Style::default());
    assert_eq!(
        written(&document.value),
        "b: 'yes'\na: [1, \"\\U0001F600\"]\n"
    );
    assert_eq!(
        written(&load(text).unwrap()),
        "a: [1, \"\\U0001F600\"]\nb: 'yes'\n"
    );
    assert_eq!(document.key_lines.get("a"), Some(&2));
}

#[test]
fn reads_arguments_as_yaml_only_where_that_is_meant() {
    assert_eq!(load_argument("{a: 1}"), Value::Map(map! {"a" => 1}));
    assert_eq!(load_argument("True"), Value::Bool(true));
    assert_eq!(load_argument("None"), Value::Null);
    for text in [
        "echo a: b",
        "- x",
        "1 # one",
        "2024_01",
        "|",
        "*",
        " ",
        "a\nb",
    ] {
        assert_eq!(load_argument(text), Value::from(text));
    }
}

fn awkward_text() -> BoxedStrategy<Value> {
    text_of(AWKWARD, "", 5).prop_map(Value::Str).boxed()
}

fn plain_scalar() -> BoxedStrategy<Value> {
    let numbers = any::<i64>().prop_map(Value::from);
    let flags = any::<Option<bool>>().prop_map(Value::from);
    prop_oneof![3 => awkward_text(), 1 => numbers, 1 => flags].boxed()
}

fn any_scalar() -> BoxedStrategy<Value> {
    let bytes = any::<Vec<u8>>().prop_map(Value::Bytes);
    prop_oneof![5 => plain_scalar(), 1 => any::<f64>().prop_map(Value::from), 1 => bytes].boxed()
}

/// Well-formed documents in which anchors, aliases, merges and tags meet in any way.
fn constructions() -> impl Strategy<Value = String> {
    let properties = "(&[ab] )?(!!(str|int|float|bool|null|binary|seq|map|set|omap|pairs|merge) )?";
    let scalar = "<<|x|y|~|on|-0_7|0x_|1:30|\\.inf|''|\\*[ab] ";
    scalar.prop_recursive(3, 16, 3, move |node| {
        let sequence = prop::collection::vec(node.clone(), 0..3);
        let entries = prop::collection::vec(("<<|[xy1]", node), 0..3);
        let entry = |(key, value)| format!("{key}: {value}");
        let collection = prop_oneof![
            sequence.prop_map(|items| format!("[{}]", items.join(", "))),
            entries.prop_map(move |all| format!(
                "{{{}}}",
                Vec::from_iter(all.into_iter().map(entry)).join(", ")
            )),
            "x|1|1\\.5|aGk=",
        ];
        (prop_oneof!["(&[ab] )?", properties], collection).prop_map(|(before, node)| before + &node)
    })
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn reads_back_what_it_writes(
        data in mapping(plain_scalar(), any_scalar()),
        flow: Option<bool>,
        allow_unicode: bool,
        width in 10..100_usize,
    ) {
        let data = Value::Map(data);
        let style = Style { flow, allow_unicode, width, ..Style::default() };
        prop_assert_eq!(load(&dump(&data, &style)), Ok(data));
    }

    #[test]
    fn whatever_is_constructed_reads_back(nodes in prop::collection::vec(constructions(), 1..3)) {
        match load(&format!("- {}", nodes.join("\n- "))) {
            Ok(data) => prop_assert_eq!(load(&dump(&data, &Style::default())), Ok(data)),
            Err(error) => prop_assert!(!matches!(error.problem, Problem::Syntax(_)), "{error}"),
        }
    }

    #[test]
    fn reads_back_json(data in mapping(awkward_text(), plain_scalar()), ensure_ascii: bool) {
        let data = Value::Map(data);
        let style = json::Style { ensure_ascii, ..json::Style::default() };
        prop_assert_eq!(json::load(&json::dump(&data, &style)), Ok(data));
    }

    #[test]
    fn any_text_gives_a_value_or_a_line(text in text_of(AWKWARD, "", 20)) {
        prop_assert!(load(&text).err().is_none_or(|error| error.line >= Some(1)));
    }
}
