//! The entries for the functions that the runner has.

use super::{Function, Site};
use crate::declare::{Meaning, Parameter};
use crate::modules::{self, functions};

pub(super) fn functions() -> Vec<Function> {
    let rebooting = functions::find("system.reboot").map(|own| entry(own, Site::Reboot));
    let all = functions::all().map(|own| entry(own, Site::Machine));
    all.chain(rebooting).collect()
}

fn entry(own: &modules::Function, site: Site) -> Function {
    let mut probes = modules::test::functions::FUNCTIONS.iter();
    let renders_by_default = |language: &Parameter| !language.default.is_empty();
    let mut languages = own.signature.with_meaning(Meaning::Language);
    let mut meanings = own.signature.parameters.iter().map(|it| it.meaning);
    Function {
        effect: own.impact,
        needs_pillar: languages.any(renders_by_default)
            || meanings.any(|it| matches!(it, Meaning::Setting(_))),
        is_probe: probes.any(|probe| probe.name == own.name),
        ..Function::new(own.name, own.signature, site)
    }
}
