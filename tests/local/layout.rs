//! Imports point down the lists in `src/controller/mod.rs` and `src/shared/mod.rs`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");

/// Each stage with its depth. Stages with no empty line between them share one.
fn depths() -> HashMap<String, usize> {
    let lists = ["controller", "shared"]
        .map(|half| fs::read_to_string(format!("{SOURCE}/{half}/mod.rs")).unwrap());
    let mut depths = HashMap::new();
    for (depth, paragraph) in lists.iter().flat_map(|list| list.split("\n\n")).enumerate() {
        let stages = paragraph
            .lines()
            .filter_map(|line| line.strip_prefix("pub mod "));
        depths.extend(stages.map(|stage| (stage.trim_end_matches(';').to_owned(), depth)));
    }
    depths
}

/// The first name of each path that begins with `crate::`, and all the names of a `crate::{..}`.
fn named(code: &str) -> impl Iterator<Item = &str> {
    let is_between = |c: char| !c.is_alphanumeric() && c != '_';
    code.split("crate::").skip(1).flat_map(move |path| {
        let path = path
            .trim_start_matches("controller::")
            .trim_start_matches("shared::");
        let end = match path.starts_with('{') {
            true => path.find(';'),
            false => path.find(is_between),
        };
        path[..end.unwrap()].split(is_between)
    })
}

/// Each source file of a stage, with the stage and its code, comments and tests aside.
fn sources() -> impl Iterator<Item = (String, String, String)> {
    let files = walkdir::WalkDir::new(SOURCE)
        .min_depth(2)
        .into_iter()
        .flatten();
    files.filter_map(|file| {
        let path = file.path().strip_prefix(SOURCE).unwrap();
        let is_test = path
            .iter()
            .any(|part| part == "tests" || part == "tests.rs");
        let stage = Path::new(path.iter().nth(1)?).file_stem()?.to_str()?;
        (path.extension()? == "rs" && !is_test && stage != "mod").then_some(())?;
        let text = fs::read_to_string(file.path()).unwrap();
        let lines = text.lines().take_while(|line| *line != "mod tests {");
        let code = Vec::from_iter(lines.filter(|line| !line.trim().starts_with("//"))).join("\n");
        Some((path.display().to_string(), stage.to_owned(), code))
    })
}

#[test]
fn imports_point_down() {
    let depths = depths();
    let (mut wrong, mut edges) = (Vec::new(), 0);
    for (path, stage, code) in sources() {
        for other in named(&code).filter(|other| *other != stage && depths.contains_key(*other)) {
            edges += 1;
            if depths[other] <= depths[&stage] {
                wrong.push(format!("{path} imports {other}"));
            }
        }
    }
    assert!(edges > 1000, "only {edges} imports were found");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn stages_keep_to_their_own_business() {
    let barred = [
        ("render", "crate::modules::file"),
        ("compile", "crate::runner"),
        ("compile", "crate::pillar"),
        ("roster", "clap"),
        ("transport", "clap"),
    ];
    for (path, stage, code) in sources() {
        for (_, name) in barred.iter().filter(|(barred_in, _)| *barred_in == stage) {
            assert!(!code.contains(name), "{path} uses {name}");
        }
    }
}
