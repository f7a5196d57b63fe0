//! Templates: limits, encodings and errors.

use crate::project::Project;

const STATE: &str = "{% set word = 'café' %}\ngreet:\n  test.nop:\n    - text: {{ word }}";

#[test]
fn a_file_compiles_however_it_was_saved() {
    let project = Project::local();
    let compile = |bytes: &[u8]| {
        project.write_bytes("states/a.sls", bytes);
        let run = project.run_json(&["local", "state.show_sls", "a"]);
        run.exits(0).host("local")
    };
    let clean = compile(format!("{STATE}\n").as_bytes());
    assert_eq!(clean["greet"]["test"][0]["text"], "café");

    let windows = format!("\u{feff}{}\r\n", STATE.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [STATE.as_bytes(), windows.as_bytes(), &utf16] {
        assert_eq!(compile(bytes), clean);
    }
}

#[test]
fn a_broken_template_is_reported_with_its_place() {
    let project = Project::local();
    let cases = [
        ("\n{{ grains.kernal }}", "did you mean `kernel`?"),
        (
            "\n{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
            "recursion",
        ),
        ("\n{{ 'x' * 10 ** 10 }}", "64 MB"),
        (
            "\n{% set n = namespace(l=[0]) %}{% for _ in range(40) %}{% set n.l = n.l + n.l %}{% endfor %}",
            "the list grows",
        ),
        ("a:\n\tb: {{ 1 }}", "tab"),
        ("\n{{ '/w==' | base64_decode | json }}", "binary data"),
    ];
    for (text, cause) in cases {
        project.write("states/a.sls", text);
        let run = project.run(&["local", "state.show_sls", "a"]);
        run.mentions("a.sls, line 2").mentions(cause);
    }
}

#[test]
fn a_filter_reads_a_generator_only_once() {
    let project = Project::local();
    project.write(
        "states/a.sls",
        "x: {test.nop: [found: [
        {{ [1, 2] | select | difference([2, 1] | select) | length }},
        {{ [1, 2, 3] | select | random_shuffle | length }},
        {{ [1, 3] | select | avg }}]]}",
    );
    let run = project.run_json(&["local", "state.show_low_sls", "a"]);
    assert_eq!(
        run.exits(0).host("local")[0]["found"].to_string(),
        "[0,3,2.0]"
    );
}
