//! Small templates with real Salt's answer to each. `tests/record-snippets` records the answers.

use super::{Tree, with_stack};
use crate::render::Facts;
use crate::render::pipeline::Job;
use crate::render::syntax::Source;
use crate::value::{Map, Value, json};

const SNIPPETS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/cases/jinja-snippets.json"
);

/// How salina's answer to `case` differs from the one expected of it.
fn difference(case: &Map, facts: &Facts) -> Option<String> {
    let files = case.get("files").and_then(Value::as_map).unwrap();
    let texts = files
        .iter()
        .map(|(path, text)| (path.as_str().unwrap(), text.as_str().unwrap()));
    let tree = Tree::new(texts, facts.clone());
    let file = tree.session.files().find("base", "f/init.sls").unwrap();
    let job = Job {
        sls: Some("f"),
        ..Job::new(&tree.session, "base", &Map::new()).for_file(&file)
    };
    let answer = job.jinja(Source::new(&file.shown, file.text().unwrap()));
    // A deliberate difference gives its reason, and salina's answer in place of Salt's.
    let expected = case
        .get("differs")
        .and_then(Value::as_map)
        .unwrap_or(case)
        .get_str("output");
    let name = case.get_str("name").unwrap();
    (answer.as_deref().ok() != expected)
        .then(|| format!("{name}:\n  want {expected:?}\n  got  {answer:?}"))
}

#[test]
fn answers_as_salt_does() {
    with_stack(|| {
        let all = json::load(&std::fs::read_to_string(SNIPPETS).unwrap()).unwrap();
        let data = |name| {
            all.get(name)
                .and_then(Value::as_map)
                .cloned()
                .unwrap_or_default()
        };
        let facts = Facts {
            id: "web1".into(),
            grains: data("grains"),
            pillar: data("pillar"),
            ..Facts::default()
        };
        let cases = all.get("cases").and_then(Value::as_list).unwrap();
        let differences = cases
            .iter()
            .filter_map(|case| difference(case.as_map().unwrap(), &facts));
        let differences: Vec<_> = differences.collect();
        assert!(differences.is_empty(), "{}", differences.join("\n"));
    });
}
