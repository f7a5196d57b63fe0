//! What one state or call names, which is all that a runner may ask for on its behalf.

use indexmap::IndexMap;

use crate::render::{Session, Template, Text};
use crate::system::files::Mode;
use crate::value::arguments::{Call, FromValue};
use crate::value::{Map, Value};

/// Functions whose source is a template unless they are told otherwise.
const TEMPLATED_BY_DEFAULT: [&str; 4] = [
    "file.append",
    "file.prepend",
    "file.blockreplace",
    "cp.get_template",
];
/// The arguments that a `template` applies to.
const SOURCES: [&str; 4] = ["source", "sources", "name", "path"];

pub struct Scope {
    pub function: String,
    pub arguments: Map,
    /// Arguments that only a template sees.
    strays: Map,
    pub environment: String,
    pub calls: Vec<(String, Call)>,
}

/// How a URL stands in the arguments.
#[derive(Clone, Copy)]
pub struct Mention {
    pub is_template: bool,
    /// One of a `source` list, of which only the first that exists is used.
    pub is_alternative: bool,
}

/// What the runner adds when it asks for a render as the state runs.
#[derive(Default)]
pub struct Late {
    pub arguments: Option<Map>,
    pub accumulator: Option<Value>,
}

impl Scope {
    pub fn new(
        function: &str,
        arguments: &Map,
        strays: Map,
        environment: &str,
        calls: Vec<(String, Call)>,
    ) -> Self {
        Self {
            function: function.into(),
            arguments: arguments.clone(),
            strays,
            environment: environment.into(),
            calls,
        }
    }

    pub fn with_arguments(&self, arguments: Map) -> Self {
        let strays = self.strays.clone();
        Self::new(
            &self.function,
            &arguments,
            strays,
            &self.environment,
            Vec::new(),
        )
    }

    /// Text from a host is rendered only where the tree names a template that is not on the
    /// controller, or leaves the choice of one to a slot.
    pub fn takes_template_from_host(&self, url: &str) -> bool {
        let is_named = |(named, mention): (&str, Mention)| {
            let is_foreign = named == url && !url.starts_with("salt://");
            mention.is_template && (is_foreign || named.starts_with("__slot__:"))
        };
        self.mentions().into_iter().any(is_named)
    }

    pub fn template_language(&self) -> Option<String> {
        match self.arguments.get("template") {
            Some(language) => language.is_truthy().then(|| language.to_string()),
            None => TEMPLATED_BY_DEFAULT
                .contains(&&*self.function)
                .then(|| "jinja".into()),
        }
    }

    /// Every word in the arguments that could name a file.
    pub fn mentions(&self) -> IndexMap<&str, Mention> {
        fn visit<'a>(value: &'a Value, each: &mut impl FnMut(&'a str)) {
            match value {
                Value::Str(text) if !text.contains('\n') => each(text),
                Value::List(items) => items.iter().for_each(|item| visit(item, each)),
                Value::Map(map) => map.iter().for_each(|(key, value)| {
                    visit(key, each);
                    visit(value, each);
                }),
                _ => {}
            }
        }
        let has_template = self.template_language().is_some();
        let mut mentions = IndexMap::new();
        for (key, value) in &self.arguments {
            let key = key.as_str().unwrap_or_default();
            let is_name_of_source =
                self.function.contains("script") || self.function == "cron.file";
            let mention = Mention {
                is_template: has_template
                    && SOURCES.contains(&key)
                    && (key != "name" || is_name_of_source),
                is_alternative: key == "source",
            };
            if matches!(key, "context" | "defaults" | "contents") {
                continue;
            }
            visit(value, &mut |text| {
                // A script's name is its URL and then its arguments.
                let url = match text.split_once(' ') {
                    Some((url, _)) if key == "name" && self.function.contains("script") => url,
                    _ => text,
                };
                mentions.entry(url).or_insert(mention);
            });
        }
        mentions
    }

    /// The state's own arguments, then `defaults`, then `context`.
    fn variables(&self, source: Option<&str>, late: &Late) -> Map {
        let arguments = late.arguments.as_ref().unwrap_or(&self.arguments);
        let mut variables = self.strays.clone();
        for key in ["name", "user", "group", "mode", "attrs"] {
            variables.insert(key, arguments.get(key));
        }
        if let Some(Ok(mode)) = arguments.get("mode").cloned().map(Mode::from_value) {
            variables.insert("mode", mode.to_string());
        }
        variables.insert("source", source);
        if self.function.starts_with("cp.") {
            variables.extend(arguments);
        }
        for key in ["defaults", "context"] {
            variables.extend(
                arguments
                    .get(key)
                    .and_then(Value::as_map)
                    .into_iter()
                    .flatten(),
            );
        }
        variables.extend(
            late.accumulator
                .as_ref()
                .map(|found| ("accumulator", found)),
        );
        variables
    }

    /// `late` is `None` to render ahead, which gives `None` if that cannot be done.
    pub fn render(
        &self,
        session: &Session,
        text: Text,
        environment: &str,
        source: Option<&str>,
        late: Option<&Late>,
    ) -> Option<Result<String, String>> {
        if let Some(language) = self.template_language().filter(|name| name != "jinja") {
            let refusal = format!("salina renders `jinja` templates only, not `{language}`");
            return Some(Err(refusal));
        }
        for key in ["defaults", "context"] {
            if let Some(other) = self
                .arguments
                .get(key)
                .filter(|v| v.is_truthy() && v.as_map().is_none())
            {
                return Some(Err(format!(
                    "`{key}` must be a mapping, not {}",
                    other.kind()
                )));
            }
        }
        let variables = self.variables(source, late.unwrap_or(&Late::default()));
        let template = Template {
            text,
            saltenv: environment,
        };
        let rendered = match late {
            Some(_) => session.render_template(&template, &variables),
            None => session.render_ahead(&template, &variables)?,
        };
        Some(rendered.map_err(|fault| fault.to_string()))
    }
}
