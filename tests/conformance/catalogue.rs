//! No function can be added without a case that calls it and compares its answer.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use libtest_mimic::Failed;
use toml::Value;

use crate::{Case, SALINA};

/// The functions that no case calls, in order, and why.
const WITHOUT_CASE: &[(&str, &str)] = &[
    ("match.data", "it has no answer, only an error"),
    ("vault.policy_fetch", "as for vault.read_secret"),
    ("vault.policy_write", "as for vault.read_secret"),
    (
        "vault.read_secret",
        "it needs a server, which tests/hosts/sources.rs starts",
    ),
];

/// A line of `calls` counts, as does a step whose answer is compared and is no failure.
fn called_by(case: &Case) -> Vec<&str> {
    let recording = fs::read_to_string(case.path.with_extension("json"));
    let recorded: serde_json::Value =
        serde_json::from_str(recording.as_deref().unwrap_or("[]")).unwrap();
    let mut names = Vec::new();
    for (number, step) in case.table["step"].as_array().unwrap().iter().enumerate() {
        if let Some(calls) = step.get("calls").and_then(Value::as_str) {
            names.extend(calls.lines().filter_map(|line| line.split('(').next()));
            continue;
        }
        let is_compared = match step.get("want") {
            Some(want) => want
                .get("return")
                .is_some_and(|value| value.as_str() != Some("failed")),
            None => recorded[number]["ok"] == true,
        };
        names.extend(step["args"][0].as_str().filter(|_| is_compared));
    }
    names
}

pub fn each_is_called() -> Result<(), Failed> {
    let empty = tempfile::tempdir()?;
    let mut salina = Command::new(SALINA);
    salina.current_dir(&empty).env("HOME", empty.path());
    let listing = String::from_utf8(salina.args(["run", "sys.doc"]).output()?.stdout)?;
    let lines = listing.lines();
    let functions = BTreeSet::from_iter(lines.filter_map(|line| line.strip_suffix(" (function)")));
    assert!(functions.contains("test.ping"), "{listing}");

    let cases = Case::all();
    let called = BTreeSet::from_iter(cases.iter().flat_map(called_by));
    let lacking = Vec::from_iter(functions.difference(&called).copied());
    let excused = Vec::from_iter(WITHOUT_CASE.iter().map(|(name, _)| *name));
    assert_eq!(lacking, excused, "add a call to tests/cases/functions");
    Ok(())
}
