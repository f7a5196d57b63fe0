//! No template may panic or hang the renderer.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

use super::{Tree, with_stack};
use crate::render::object::Object;
use crate::render::{Facts, filters, methods};
use crate::value::Value;
use crate::value::arbitrary::{mapping, seeded, text_of};

const PIECES: &str = "{{ }} {% %} {# #} {%- -%} ( ) [ ] { } , : . | = + - * ** / // % ~ == < \
    if elif else endif for in endfor set endset macro endmacro call endcall with endwith filter \
    endfilter block endblock raw endraw do break continue include import from as context extends \
    load_yaml endload import_yaml is not and or recursive loop self caller x y upper range 0 1 \
    07 1.5 1e999 'a' 'é\\n' '\\x' \" \\ é \n \r";

const VALUES: &str = "none|true|0|-1|3|2.5|-1e308|(1e308 * 10)|170141183460469231731687303715884105727|\
    (-170141183460469231731687303715884105727 - 1)|''|'a'|'é ü\\n'|'%5s %(a)d'|'{:>4}{0.a[1]}'|'::1/0'|\
    'a'.encode()|[]|[1, 'a', none]|[[1, 2], [3]]|(1, 2)|{}|{'a': {'b': [1]}, 2: 3}|range(3)|nothing|range";

const OPERATORS: &str = "+ - * / // % ** ~ < == in";

/// Renders `cases` templates, always the same ones. Each comes with its answer, if only one will do.
fn renders<S: Strategy<Value = (String, Option<String>)> + 'static>(
    cases: u32,
    templates: impl FnOnce() -> S + Send + 'static,
) {
    with_stack(move || {
        let tree = Tree::new([("x", "{% include 'x' %}")], Facts::default());
        let outcome = TestRunner::new(seeded(cases)).run(&templates(), |(text, expected)| {
            match (tree.render(&text), expected) {
                (answer, Some(expected)) => prop_assert_eq!(answer, Ok(expected)),
                (Err(error), None) => prop_assert!(error.starts_with("cannot render "), "{error}"),
                (Ok(_), None) => {}
            }
            Ok(())
        });
        assert_eq!(outcome, Ok(()));
    });
}

/// Any answer or error will do, as long as there is one.
fn survives<S: Strategy<Value = String> + 'static>(cases: u32, templates: fn() -> S) {
    renders(cases, move || templates().prop_map(|text| (text, None)));
}

fn one_of(choices: &'static str, separator: char) -> impl Strategy<Value = &'static str> {
    select(choices.split(separator).collect::<Vec<_>>())
}

#[test]
fn any_run_of_tokens() {
    survives(6_000, || {
        let words =
            || prop::collection::vec(one_of(PIECES, ' '), 0..7).prop_map(|words| words.join(" "));
        let part = (0..3, words()).prop_map(|(kind, words)| match kind {
            0 => format!("{{{{ {words} }}}}"),
            1 => format!("{{% {words} %}}"),
            _ => words,
        });
        prop::collection::vec(part, 1..4).prop_map(|parts| parts.concat())
    });
}

#[test]
fn any_operation_on_any_values() {
    survives(8_000, || {
        let value = || one_of(VALUES, '|');
        let arguments =
            || prop::collection::vec(value(), 0..3).prop_map(|values| values.join(", "));
        let receivers = [
            Object::from(""),
            Object::from_iter([0]),
            Value::from(crate::map! {}).into(),
        ];
        let methods: Vec<_> = receivers.iter().flat_map(methods::names).collect();
        prop_oneof![
            3 => (value(), select(filters::names()), arguments()).prop_map(|(a, name, rest)| format!("{{{{ {a} | {name}({rest}) }}}}")),
            3 => (value(), select(methods), arguments()).prop_map(|(a, name, rest)| format!("{{{{ ({a}).{name}({rest}) }}}}")),
            1 => (value(), one_of(OPERATORS, ' '), value()).prop_map(|(a, operator, b)| format!("{{{{ {a} {operator} {b} }}}}")),
            1 => (value(), value(), value()).prop_map(|(a, b, c)| format!("{{{{ ({a})[{b}::{c}] }}}}{{{{ ({a})[{b}] }}}}")),
        ]
    });
}

#[test]
fn printed_data_reads_back_as_a_literal_as_yaml_and_as_json() {
    const AWKWARD: &[&str] = &[
        "a", "yes", "1", " ", "\n", "\r", "'", "\"", "\\", ": ", "#", "{{", "}}", "%}", "é", "😀",
        "\0",
    ];
    renders(400, || {
        let text = || text_of(AWKWARD, "", 4).prop_map(Value::Str).boxed();
        let numbers = any::<i64>().prop_map(Value::from);
        let flags = any::<Option<bool>>().prop_map(Value::from);
        mapping(text(), prop_oneof![text(), numbers, flags].boxed()).prop_map(|data| {
            let literal = Value::Map(data).repr();
            let template = format!(
                "{{% set data = {literal} %}}{{{{ data | string }}}} \
                 {{{{ data | yaml | load_yaml == data == data | json | load_json }}}}"
            );
            (template, Some(format!("{literal} True")))
        })
    });
}

#[test]
fn arithmetic_binds_and_rounds_as_in_python() {
    renders(1_000, || {
        let number = (-9..10_i128).prop_map(|number| (number.to_string(), number));
        let expression = number.prop_recursive(3, 16, 3, |operand| {
            let parts = (operand.clone(), operand, 1..9_i128, 0..4);
            parts.prop_map(|((a, x), (b, y), n, form)| match form {
                0 => (format!("({a} - {b} * {n})"), x - y * n),
                1 => (format!("({a} + {b} % {n})"), x + y.rem_euclid(n)),
                2 => (format!("({a} * {b} // {n})"), (x * y).div_euclid(n)),
                _ => (
                    format!("({a} if {b} < {n} else -{n})"),
                    if y < n { x } else { -n },
                ),
            })
        });
        expression.prop_map(|(text, value)| (format!("{{{{ {text} }}}}"), Some(value.to_string())))
    });
}

#[test]
fn excess_ends_with_a_message() {
    let deep = |open: &str, close: &str| open.repeat(10_000) + &close.repeat(10_000);
    let cases = [
        (
            "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}".into(),
            "recursion",
        ),
        ("{% include 'x' %}".into(), "recursion"),
        (
            "{% set l = [] %}{% do l.append(l) %}{{ l }}".into(),
            "recursion",
        ),
        (
            "{% set l = [] %}{% do l.append(l) %}{{ l | json }}".into(),
            "contains itself",
        ),
        (
            "{% set l = [1] %}{% for x in l %}{% do l.extend(l) %}{% endfor %}".into(),
            "320 MB",
        ),
        (
            "{% set l = [] %}{% for i in range(999) %}{% do l.append('x' * 9000000) %}{% endfor %}"
                .into(),
            "320 MB",
        ),
        (
            "{% set s = 'x' * 9000000 %}{% for i in range(99999) %}{{ s | length }}{% endfor %}"
                .into(),
            "too much work",
        ),
        ("{{ ([[0] * 999] * 999) | json(indent=64) }}".into(), "MB"),
        ("{{ ('[' ~ '0,' * 9000000) | load_json }}".into(), "values"),
        ("{{ 'x' * 10 ** 12 }}".into(), "64 MB"),
        (
            "{% for i in range(100) %}{{ 'x' * 1000000 }}{% endfor %}".into(),
            "64 MB",
        ),
        ("{{ range(10 ** 9) }}".into(), "100000"),
        (format!("{{{{ {} }}}}", deep("[", "]")), "recursion"),
        (
            format!("{{{{ 1{} }}}}", " + 1".repeat(10_000)),
            "operations deep",
        ),
        (deep("{% if 1 %}", "{% endif %}"), "recursion"),
    ];
    with_stack(move || {
        let tree = Tree::new([("x", "{% include 'x' %}")], Facts::default());
        for (template, words) in cases {
            let message = tree.render(&template).unwrap_err();
            assert!(message.contains(words), "{template:.60}: {message}");
        }
        // What was given back does not count, and neither does what an earlier render took.
        let passing = "{% for i in range(50) %}{% set s = 'x' * 9000000 %}{% endfor %}";
        let longest = tree.render(&format!("{passing}{{{{ ('é' * 30000000)[1:] }}}}"));
        assert_eq!(longest.map(|text| text.len()), Ok(59_999_998));
    });
}
