//! What one state or call names, which is all that a runner may ask for on its behalf.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::declare::{Call, FromValue, Meaning, Role, Signature};
use crate::diagnostic::Diagnostic;
use crate::modules::functions;
use crate::protocol::CallError;
use crate::render::{Author, HostText, Session, TRUST_TEMPLATE, Template, Text};
use crate::system::files::Mode;
use crate::value::{Map, Value};

#[derive(Clone)]
pub struct Scope {
    pub function: String,
    pub signature: &'static Signature,
    pub arguments: Map,
    /// Arguments that only the controller reads, as a template's variables.
    pub strays: Map,
    pub environment: String,
    pub calls: Vec<(String, Call)>,
    /// The texts among the arguments that the runner fills.
    pub slots: Vec<String>,
    /// That of the session which made this. Under `--confirm`, another one renders.
    pub host_text: Arc<HostText>,
    /// The plug-in that the host runs for it, if any.
    pub python: Option<String>,
    /// The URLs among the arguments that the host chose, each with why the controller does not fetch it.
    pub barred_downloads: Vec<(String, CallError)>,
    /// Whether the runner may have a certificate signed. Never where a host gave the arguments.
    pub signs: bool,
}

/// How a URL stands in the arguments.
#[derive(Clone, Copy)]
pub struct Mention {
    pub is_template: bool,
    /// One of a `source` list, of which only the first that exists is used.
    pub is_alternative: bool,
    pub is_folder: bool,
}

/// What the runner adds when it asks for a render as the state runs.
#[derive(Default)]
pub struct Late {
    pub arguments: Option<Map>,
    pub accumulator: Option<Value>,
}

impl Scope {
    pub fn new(
        session: &Session,
        function: &str,
        signature: &'static Signature,
        arguments: Map,
        environment: &str,
    ) -> Self {
        Self {
            function: function.into(),
            signature,
            arguments,
            strays: Map::new(),
            environment: environment.into(),
            calls: Vec::new(),
            slots: Vec::new(),
            host_text: session.host_text().clone(),
            python: None,
            barred_downloads: Vec::new(),
            signs: false,
        }
    }

    /// The state's arguments, with the runner's word taken for its slots and for nothing else.
    pub fn filled(&self, late: Option<&Late>) -> Map {
        let mut arguments = Value::from(self.arguments.clone());
        if let Some(given) = late.and_then(|late| late.arguments.clone()) {
            self.fill(&mut arguments, &given.into());
        }
        Map::from_value(arguments).unwrap_or_default()
    }

    fn fill(&self, own: &mut Value, given: &Value) {
        match (own, given) {
            (own, _) if self.slots.iter().any(|slot| *own == **slot) => {
                self.host_text.note(given, "the value of a slot");
                *own = given.clone();
            }
            (Value::List(own), Value::List(given)) => {
                let pairs = own.iter_mut().zip(given);
                pairs.for_each(|(own, given)| self.fill(own, given));
            }
            (Value::Map(own), Value::Map(given)) => {
                for (key, given) in given {
                    own.get_mut(key)
                        .into_iter()
                        .for_each(|own| self.fill(own, given));
                }
            }
            _ => {}
        }
    }

    pub fn stranger(&self) -> Author {
        match self.strays.is_set(TRUST_TEMPLATE) {
            true => Author::TrustedStranger,
            false => Author::Stranger,
        }
    }

    /// Who wrote a template that stands in an argument or in the pillar.
    pub fn author_of(&self, session: &Session, template: &Value) -> Author {
        match self.host_text.wrote_code(template) || session.host_text().wrote_code(template) {
            true => self.stranger(),
            false => Author::Tree,
        }
    }

    /// Text from a host is rendered only where the tree names a template that is not on the
    /// controller, or leaves the choice of one to a slot.
    pub fn takes_template_from_host(&self, url: &str) -> bool {
        let is_named = |(named, mention): (String, Mention)| {
            let is_foreign = named == url && !url.starts_with("salt://");
            mention.is_template && (is_foreign || self.slots.contains(&named))
        };
        self.mentions().into_iter().any(is_named)
    }

    pub fn template_language(&self) -> Option<String> {
        template_language(self.signature, &self.arguments)
    }

    /// The files that the state names, and those of the functions that it calls.
    pub fn mentions(&self) -> IndexMap<String, Mention> {
        let mut mentions = IndexMap::new();
        add_mentions(self.signature, &self.arguments, &mut mentions);
        for (function, call) in &self.calls {
            if let Some(found) = functions::find(function) {
                add_mentions(
                    found.signature,
                    &found.signature.name_all(call),
                    &mut mentions,
                );
            }
        }
        mentions
    }

    /// The state's own arguments, then `defaults`, then `context`.
    fn variables(&self, arguments: &Map, source: Option<&str>) -> Result<Map, Diagnostic> {
        let mut variables = self.strays.clone();
        variables.reserve(12);
        for key in ["name", "user", "group", "mode", "attrs"] {
            variables.insert(key, arguments.get(key));
        }
        if let Some(Ok(mode)) = arguments.get("mode").cloned().map(Mode::from_value) {
            variables.insert("mode", mode.to_string());
        }
        variables.insert("source", source);
        let meant = |meaning| self.signature.with_meaning(meaning);
        if meant(Meaning::Context).any(|parameter| parameter.role == Role::Extra) {
            variables.extend(arguments);
        }
        let parameters = meant(Meaning::Defaults).chain(meant(Meaning::Context));
        for key in parameters
            .filter(|p| p.role != Role::Extra)
            .map(|p| p.name())
        {
            match arguments.get(key).filter(|value| value.is_truthy()) {
                Some(Value::Map(more)) => variables.extend(more),
                Some(other) => {
                    let cause = format!("`{key}` must be a mapping, not {}", other.kind());
                    return Err(Diagnostic::new(cause, ""));
                }
                None => {}
            }
        }
        Ok(variables)
    }

    /// `late` is `None` to render ahead, which gives `None` if that cannot be done.
    pub fn render(
        &self,
        session: &Session,
        template: &Template,
        source: Option<&str>,
        late: Option<&Late>,
    ) -> Result<Option<String>, Diagnostic> {
        let language = self.template_language().unwrap_or("jinja".into());
        // Python may do anything, so it waits for its state.
        if language != "jinja" && late.is_none() {
            return Ok(None);
        }
        let filled = (!self.slots.is_empty()).then(|| self.filled(late));
        let mut variables = self.variables(filled.as_ref().unwrap_or(&self.arguments), source)?;
        let Some(late) = late else {
            return session.render_ahead(template, &variables).transpose();
        };
        if let Some(accumulator) = &late.accumulator {
            session.host_text().note(accumulator, "the accumulator");
            variables.insert("accumulator", accumulator);
        }
        session.render_in(&language, template, &variables).map(Some)
    }

    /// A template that is no file of the tree.
    pub fn inline<'a>(&'a self, name: &'a str, text: &'a str, author: Author) -> Template<'a> {
        Template {
            text: Text::Inline { name, text },
            saltenv: &self.environment,
            author,
        }
    }
}

fn template_language(signature: &Signature, arguments: &Map) -> Option<String> {
    let parameter = signature.with_meaning(Meaning::Language).next()?;
    match arguments.get(parameter.name()) {
        Some(language) => language.is_truthy().then(|| language.to_string()),
        None => (!parameter.default.is_empty()).then(|| "jinja".into()),
    }
}

fn add_mentions(signature: &Signature, arguments: &Map, mentions: &mut IndexMap<String, Mention>) {
    use Meaning::{FileUrl, FolderUrl, ScriptLine, SourceUrl, SourceUrls};
    let has_template = template_language(signature, arguments).is_some();
    let has_source = signature
        .given(SourceUrl, arguments)
        .is_some_and(Value::is_truthy);
    for (key, value) in arguments {
        let meaning = signature.meaning_of(key.as_str().unwrap_or_default());
        let is_source = matches!(meaning, SourceUrl | SourceUrls | FolderUrl)
            || (meaning == ScriptLine && !has_source);
        if !is_source && meaning != FileUrl {
            continue;
        }
        let mention = Mention {
            is_template: has_template && is_source,
            is_alternative: matches!((meaning, value), (SourceUrl | FolderUrl, Value::List(_))),
            is_folder: meaning == FolderUrl,
        };
        value.each_text(&mut |text| {
            let url = match text.split_once(' ') {
                Some((url, _)) if meaning == ScriptLine => url,
                _ => text,
            };
            mentions.entry(url.into()).or_insert(mention);
        });
    }
}
