//! `sys.doc` and the reference under `docs/`, both made from the declarations of arguments.

use indexmap::IndexMap;

use crate::calls::{self, Caller};
use crate::declare::{Parameter, Role, Signature};
use crate::diagnostic::Diagnostic;
use crate::modules::states;
use crate::protocol::python::Kind;
use crate::value::pattern::glob;
use crate::value::suggest::did_you_mean;
use crate::visit::Trees;

type Entry = (&'static str, &'static Signature);

/// Each kind of thing that has a name, with all of that kind.
fn kinds() -> [(&'static str, Vec<Entry>); 3] {
    let mut states = Vec::from_iter(states::all().map(|state| (state.name, state.signature)));
    states.sort_by_key(|(name, _)| *name);
    [
        ("state", states),
        ("function", calls::signatures(Caller::Job)),
        ("`salina run` function", calls::signatures(Caller::Console)),
    ]
}

pub(super) fn doc(name: Option<String>, trees: Option<Trees>) -> Result<String, Diagnostic> {
    let kinds = kinds();
    let Some(wanted) = name else {
        let list = |(kind, entries): &(&str, Vec<Entry>)| {
            String::from_iter(entries.iter().map(|(name, _)| format!("{name} ({kind})\n")))
        };
        return Ok(kinds.iter().map(list).collect());
    };
    let mut text = String::new();
    for (kind, entries) in &kinds {
        let is_wanted = |name: &str| glob(&wanted, name) || name.split('.').next() == Some(&wanted);
        let found: Vec<_> = entries
            .iter()
            .copied()
            .filter(|(name, _)| is_wanted(name))
            .collect();
        for (names, signature) in grouped(&found) {
            text += &format!("{names} ({kind})\n\n{}\n", describe(signature));
        }
    }
    // The tree may be in git, which salina's own names should not have to wait for.
    if let Some(session) = trees
        .filter(|trees| text.is_empty() || !trees.config.opts.is_set("gitfs_remotes"))
        .map(|trees| trees.console())
    {
        for (kind, (label, _)) in [Kind::States, Kind::Modules, Kind::Runners]
            .into_iter()
            .zip(&kinds)
        {
            for (name, docstring) in session.plug_in_docs(kind, &wanted)? {
                text += &format!("{name} ({label}, of the tree)\n\n{docstring}\n\n");
            }
        }
    }
    if text.is_empty() {
        let names = kinds
            .iter()
            .flat_map(|(_, entries)| entries)
            .map(|(name, _)| name);
        let fault = Diagnostic::new(format!("no state or function is called `{wanted}`"), "");
        return Err(fault.hint(did_you_mean(&wanted, names)));
    }
    Ok(text.trim_end().into())
}

/// Functions that share one declaration share one entry.
fn grouped(entries: &[Entry]) -> Vec<(String, &'static Signature)> {
    let mut groups: IndexMap<_, (Vec<_>, _)> = IndexMap::new();
    for &(name, signature) in entries {
        let group = groups
            .entry(signature.doc)
            .or_insert((Vec::new(), signature));
        group.0.push(name);
    }
    let groups = groups.into_values();
    groups
        .map(|(names, signature)| (names.join(", "), signature))
        .collect()
}

/// In Markdown, which reads well enough in a terminal.
fn describe(signature: &Signature) -> String {
    let lines = signature.doc.lines();
    let mut text =
        String::from_iter(lines.map(|l| format!("{}\n", l.strip_prefix(' ').unwrap_or(l))));
    if !signature.parameters.is_empty() {
        text.push('\n');
        text.extend(signature.parameters.iter().map(describe_parameter));
    }
    for (what, names) in [
        ("Accepted, with no effect", signature.ignores),
        ("Not supported", signature.lacks),
    ] {
        if !names.is_empty() {
            text += &format!("\n{what}: `{}`.\n", names.join("`, `"));
        }
    }
    text
}

fn describe_parameter(parameter: &Parameter) -> String {
    let names = [&[parameter.name()], parameter.aliases]
        .concat()
        .join("`, `");
    let default = parameter
        .default
        .trim_start_matches("Value::Bool")
        .trim_matches(['(', ')']);
    let note = match (parameter.role, default) {
        (Role::Rest, _) => " (any number, by position)".into(),
        (Role::Extra, _) => " (any other `key=value`)".into(),
        (Role::Required, "") => " (required)".into(),
        (_, "true") => " (default `True`)".into(),
        (_, "false") => " (default `False`)".into(),
        // Anything but a literal is Rust, and the argument's own words say what it comes to.
        (_, text) if text.starts_with('"') && text.len() > 2 => {
            format!(" (default `{}`)", text.trim_matches('"'))
        }
        (_, text) if text.parse::<f64>().is_ok() => format!(" (default `{text}`)"),
        (_, text) => match text.strip_prefix("Duration::from_secs(") {
            Some(seconds) => format!(" (default `{seconds}`)"),
            None => String::new(),
        },
    };
    let words: Vec<_> = parameter.doc.split_whitespace().collect();
    format!("- `{names}`{note}: {}\n", words.join(" "))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;
    use crate::config::acl;
    use crate::declare::Arguments;
    use crate::modules::controls::Controls;

    fn page(title: &str, preface: &str, entries: &[Entry]) -> String {
        let mut text = format!(
            "# {title}\n\n<!-- Generated from the declarations in src/: \
             UPDATE_REFERENCE=1 cargo test reference -->\n\n{preface}"
        );
        let mut module = "";
        for group in entries.chunk_by(|a, b| a.0.split('.').next() == b.0.split('.').next()) {
            module = group[0].0.split('.').next().unwrap_or(module);
            text += &format!("\n## {module}\n");
            for (names, signature) in grouped(group) {
                text += &format!("\n### {names}\n\n{}", describe(signature));
            }
        }
        text
    }

    #[test]
    fn the_reference_is_up_to_date() {
        let [(_, states), (_, functions), (_, commands)] = kinds();
        let every_state = format!("## Every state\n\n{}", describe(Controls::SIGNATURE));
        let callers = "For the command line, templates, `module.run`, conditions and slots.\n";
        let settings = [(acl::SETTING, acl::REFERENCE), crate::signing::REFERENCE]
            .map(|(name, signature)| format!("## {name}\n\n{}\n", describe(signature)));
        let pages = [
            ("states", page("States", &every_state, &states)),
            ("functions", page("Functions", callers, &functions)),
            (
                "run",
                page("`salina run`", "These run on the controller.\n", &commands),
            ),
            (
                "commands",
                page(
                    "Commands",
                    super::super::help::reference().trim_start(),
                    &[],
                ),
            ),
            (
                "access",
                page("Access settings", "", &[]) + &settings.concat(),
            ),
        ];
        for (name, text) in pages {
            let path =
                Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("docs/reference/{name}.md"));
            if std::env::var_os("UPDATE_REFERENCE").is_some() {
                fs::write(&path, &text).unwrap();
            }
            let is_current = fs::read_to_string(&path).is_ok_and(|old| old == text);
            assert!(is_current, "run `UPDATE_REFERENCE=1 cargo test reference`");
        }
    }

    #[test]
    fn each_declaration_has_an_example_and_describes_each_argument() {
        let mut lacking = Vec::new();
        for (name, signature) in kinds().into_iter().flat_map(|(_, entries)| entries) {
            let is_described = signature
                .parameters
                .iter()
                .all(|p| !p.doc.trim().is_empty());
            lacking.extend((!is_described || !signature.doc.contains("```")).then_some(name));
        }
        assert_eq!(lacking, [""; 0]);
    }
}
