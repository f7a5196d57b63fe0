//! What one state would have a host hold, in a form that can be compared.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::compile::lowstate::Chunk;
use crate::declare::{Meaning, Signature};
use crate::fileserver::SourceFile;
use crate::secrets::{MASK, rewrite_texts};
use crate::top;
use crate::value::Map;

pub struct Managed {
    pub module: String,
    pub function: String,
    pub id: String,
    pub name: String,
    /// Its SLS, and then those through which that was included.
    pub sls: Vec<String>,
    pub file: String,
    pub place: String,
    /// Without what only goes into the contents.
    pub arguments: Map,
    /// By URL or argument. `None` if a fault kept them from being looked for.
    pub contents: Option<Contents>,
    /// Whether its name is what it runs, and not a thing that it manages.
    pub is_command: bool,
    pub uses_python: bool,
}

pub type Contents = IndexMap<String, Content>;

pub enum Content {
    Rendered(String),
    File(Arc<SourceFile>),
    /// It could not be rendered here.
    Unknown,
}

impl Managed {
    /// `resolved` are the arguments that the controller has filled in.
    pub fn new(
        chunk: &Chunk,
        signature: &Signature,
        resolved: &Map,
        mut contents: Option<Contents>,
    ) -> Self {
        let mut arguments = chunk.arguments.clone();
        arguments.extend(resolved);
        // Most are numbered as they are written, so the order is compared as a whole.
        arguments.remove("order");
        if let Some(contents) = &mut contents {
            let inline = signature.with_meaning(Meaning::Content).map(|it| it.name());
            for name in inline {
                if let Some(text) = arguments.get_str(name) {
                    (contents.entry(name.into())).or_insert(Content::Rendered(text.into()));
                    arguments.remove(name);
                }
            }
            let is_variable = |name: &str| {
                signature.declares(name)
                    && matches!(
                        signature.meaning_of(name),
                        Meaning::Context | Meaning::Defaults
                    )
            };
            let is_rendered = |content| matches!(content, &Content::Rendered(_));
            if contents.values().any(is_rendered) {
                arguments.retain(|name, _| !name.as_str().is_some_and(is_variable));
            }
        }
        let name = arguments.remove("name");
        let sls = &chunk.origin.sls;
        Self {
            module: chunk.module.clone(),
            function: chunk.function.clone(),
            id: chunk.id.clone(),
            name: name.map_or_else(|| chunk.name.clone(), |name| name.to_string()),
            sls: sls.lineage().cloned().collect(),
            file: sls.file.clone(),
            place: top::place(&sls.file, chunk.origin.line),
            arguments,
            contents,
            is_command: matches!(
                signature.meaning_of("name"),
                Meaning::Command | Meaning::ScriptLine
            ),
            uses_python: false,
        }
    }

    pub fn is_unlogged(&self) -> bool {
        self.arguments.is_set("no_log")
    }

    /// Its ID and its name. As in a result, `no_log` hides an ID that is a command line or a URL too.
    pub fn shown_names(&self, is_unlogged: bool) -> (&str, &str) {
        let is_label = |c: char| c.is_alphanumeric() || "-_./".contains(c);
        match is_unlogged {
            false => (&self.id, &self.name),
            true if self.id == self.name && !self.id.chars().all(is_label) => (MASK, MASK),
            true => (&self.id, MASK),
        }
    }

    pub fn rewrite(&mut self, rewrite: &mut impl FnMut(&mut String)) {
        let rendered = self.contents.iter_mut().flat_map(IndexMap::values_mut);
        let rendered = rendered.filter_map(|content| match content {
            Content::Rendered(text) => Some(text),
            _ => None,
        });
        let own = [
            &mut self.id,
            &mut self.name,
            &mut self.file,
            &mut self.place,
        ];
        own.into_iter().chain(rendered).for_each(&mut *rewrite);
        (self.arguments.values_mut()).for_each(|value| rewrite_texts(value, rewrite));
    }
}
