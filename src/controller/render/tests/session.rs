//! What a session promises beyond Salt's answers: its errors, and rendering ahead.

use super::Tree;
use crate::map;
use crate::render::{Facts, Template, Text};
use crate::value::Map;

fn sls_error(files: &[(&str, &str)]) -> String {
    let tree = Tree::new(files.iter().copied(), Facts::default());
    let file = tree.session.files().find("base", "a.sls").unwrap();
    let rendered = tree.session.render_sls(&file, "base", "a", &Map::new());
    let folder = file.shown.strip_suffix("a.sls").unwrap();
    rendered.err().unwrap().to_string().replace(folder, "")
}

#[test]
fn an_error_names_the_place_the_cause_and_the_way_there() {
    let error = sls_error(&[
        ("a.sls", "\n{% from 'map.jinja' import port %}"),
        (
            "map.jinja",
            "{% set proxy = {'path': 1} %}\n{% set port = proxy.pth + 1 %}",
        ),
    ]);
    let expected = [
        "cannot render map.jinja, line 2",
        "    2 | {% set port = proxy.pth + 1 %}",
        "  `proxy` has no key `pth`",
        "  imported from a.sls, line 2",
        "  hint: did you mean `path`?",
    ];
    assert_eq!(error, expected.join("\n"));
}

#[test]
fn each_kind_of_mistake_is_named() {
    let cases = [
        ("{% set port = 1 %}{{ prot }}", "did you mean `port`?"),
        ("{{ 1 | lenght }}", "did you mean `length`?"),
        (
            "{{ salt['pillar.gte']('a') }}",
            "did you mean `pillar.get`?",
        ),
        (
            "{% if 1 %}\n{% endfor %}",
            "the `if` on line 1 needs `endif`",
        ),
        (
            "\n{% for a in [] %}\n\n",
            "line 2\n    2 | {% for a in [] %}",
        ),
        ("#jinja2: {}\n\n{{ a b }}", "a.sls, line 3"),
        ("a: 1\n{{ 'b: c' }}: d: e\n", "it rendered to: b: c: d: e"),
        ("#!py\n", "it has no function `run`"),
        (
            "{% import_yaml 'bad.yaml' as b %}",
            "cannot render bad.yaml, line 2",
        ),
    ];
    for (text, words) in cases {
        let error = sls_error(&[
            ("a.sls", text),
            ("_modules/own.py", ""),
            ("bad.yaml", "a: 1\na: 2"),
        ]);
        assert!(error.contains(words), "{text}: {error}");
    }
}

#[test]
fn a_render_ahead_has_no_side_effect() {
    let facts = Facts {
        grains: map! {"os" => "Debian"},
        deferred_grains: vec!["fqdn".into()],
        pillar: map! {"ports" => vec![80]},
        ..Facts::default()
    };
    let tree = Tree::new([], facts.clone());
    let ahead = |text| {
        let text = Text::Inline { name: "text", text };
        tree.session.render_ahead(
            &Template {
                text,
                saltenv: "base",
                author: crate::render::Author::Tree,
            },
            &Map::new(),
        )
    };
    assert_eq!(
        ahead("{{ grains.os }} {{ pillar.ports + [443] }}"),
        Some(Ok("Debian [80, 443]".into()))
    );
    for text in [
        "{{ salt['cmd.run']('id') }}",
        "{{ grains.fqdn }}",
        "{{ salt['grains.get']('fqdn') }}",
        "{{ grains | json }}",
        "{{ accumulator is defined }}",
        "{% do pillar.ports.append(443) %}",
    ] {
        assert_eq!(ahead(text), None, "{text}");
    }
    assert_eq!(tree.session.pillar(), facts.pillar);
    assert!(tree.host.0.borrow().is_empty());

    assert_eq!(
        tree.render("{{ grains.fqdn }} {{ grains | length }}")
            .unwrap(),
        "web1.example.org 2"
    );
    assert_eq!(*tree.host.0.borrow(), ["DNS"]);
}
