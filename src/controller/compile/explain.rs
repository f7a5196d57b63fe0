//! Where a state comes from, and what it is tied to.

use indexmap::{IndexMap, IndexSet};

use super::Result;
use super::highstate::Highstate;
use super::index::Index;
use super::lowstate::{Chunk, chunks_of};
use super::requisites::KINDS;
use super::top::{matches_partly, targets_giving};
use crate::diagnostic::{Diagnostic, Kind};
use crate::map;
use crate::render::Session;
use crate::top;
use crate::value::suggest::did_you_mean;
use crate::value::{Map, Value};

/// One state's requisite on another, as places among the chunks.
struct Tie<'a> {
    holder: usize,
    requisite: &'a str,
    target: usize,
}

/// Each state with this ID or name, in the `sls` files or else in all that the top file gives.
pub fn state(session: &Session, id: &str, sls: &[String], saltenv: Option<&str>) -> Result<Value> {
    let (wanted, mut faults) = match sls {
        [] => matches_partly(session, saltenv, None)?,
        _ => {
            let environment = saltenv.unwrap_or("base").to_owned();
            (IndexMap::from([(environment, sls.to_vec())]), Vec::new())
        }
    };
    let (highstate, unrendered) = Highstate::render_partly(session, &wanted);
    faults.extend(unrendered);
    let (extensions, is_whole) = (highstate.extensions.clone(), faults.is_empty());
    let highstate = match is_whole {
        true => highstate.resolve(&[])?,
        false => highstate.settle(&[], false).0,
    };
    if faults.iter().any(|fault| fault.kind() == Kind::Fault) {
        return Err(faults);
    }

    let chunks = chunks_of(session, &highstate);
    let is_meant = Vec::from_iter(chunks.iter().map(|it| it.id == id || it.name == id));
    let ties = ties(&chunks, &is_meant);
    let explain = |(at, chunk): (usize, &Chunk)| {
        let mut shown = describe(chunk);
        shown.insert("sls", &chunk.origin.sls.name);
        let files = Vec::from_iter(chunk.origin.sls.lineage().map(String::as_str));
        let includes =
            (files.iter().skip(1)).filter_map(|sls| place_in(session, sls, &["include"]));
        let targets = sls
            .is_empty()
            .then(|| targets_giving(session, saltenv, &files));
        let extends = |(name, _): &&(String, _)| *name == chunk.id || *name == chunk.name;
        let extensions = extensions.iter().filter(extends);
        let tied = |keep: &dyn Fn(&Tie) -> Option<usize>| {
            let each = ties.iter().filter_map(|tie| {
                let mut other = map! {"requisite" => tie.requisite};
                other.extend(describe(&chunks[keep(tie)?]));
                Some(other)
            });
            Value::from_iter(each)
        };
        let only_orders = |tie: &Tie| tie.requisite.starts_with("require");
        let mut lists = map! {
            "top" => Value::from_iter(targets.iter().flatten().map(|target| target.to_value())),
            "included_by" => Value::from_iter(includes),
            "extended_by" => Value::from_iter(extensions.filter_map(|(id, it)| place_in(session, &it.origin.sls.name, &["extend", id]))),
            "waits_for" => tied(&|tie| (tie.holder == at).then_some(tie.target)),
            "triggers" => tied(&|tie| (tie.target == at && !only_orders(tie)).then_some(tie.holder)),
            "required_by" => tied(&|tie| (tie.target == at && only_orders(tie)).then_some(tie.holder)),
            "not checked" => Value::from_iter(faults.iter().map(Diagnostic::to_string)),
        };
        lists.retain(|_, list| list.is_truthy());
        shown.extend(lists);
        shown
    };
    let meant = chunks.iter().enumerate().filter(|(at, _)| is_meant[*at]);
    let explained = Value::from_iter(meant.map(explain));
    if explained.is_truthy() {
        return Ok(explained);
    }
    let hint = did_you_mean(id, chunks.iter().map(|chunk| &chunk.id));
    let headline = match is_whole {
        true => format!("this host has no state with the ID or name `{id}`"),
        false => format!("`{id}` is in none of the files that render without the host"),
    };
    faults.insert(0, Diagnostic::new(headline, "").hint(hint));
    Err(faults)
}

fn place_in(session: &Session, sls: &str, path: &[&str]) -> Option<String> {
    let (file, outline) = session.outline_of(sls)?;
    Some(top::place(&file, outline.line_of(path)))
}

fn describe(chunk: &Chunk) -> Map {
    let function = format!("{}.{}", chunk.module, chunk.function);
    let mut shown = map! {"id" => &chunk.id, "function" => function};
    shown.extend((chunk.name != chunk.id).then_some(("name", &chunk.name)));
    shown.insert("at", top::place(&chunk.origin.sls.file, chunk.origin.line));
    shown
}

/// Those to and from the states that are meant. A reference to one that is not there is left out.
fn ties<'a>(chunks: &'a [Chunk], is_meant: &[bool]) -> Vec<Tie<'a>> {
    let keys = KINDS.iter().map(|(key, _)| *key);
    let keys = Vec::from_iter(keys.chain(["listen", "listen_in"]));
    let (mut index, mut ties) = (Index::new(chunks), IndexSet::new());
    for (at, chunk) in chunks.iter().enumerate() {
        for (key, module, name) in chunk.references(&keys) {
            let found = index.find(module, &name);
            let others = found
                .states()
                .filter(|other| is_meant[at] || is_meant[*other]);
            ties.extend(others.filter(|other| *other != at).map(|other| match key {
                "listen_in" => (other, "listen", at),
                _ => (at, key, other),
            }));
        }
    }
    let tie = |(holder, requisite, target)| Tie {
        holder,
        requisite,
        target,
    };
    ties.into_iter().map(tie).collect()
}
