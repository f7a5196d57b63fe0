//! Renderer pipelines, such as `#!jinja|yaml|gpg`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::error::{Error, Result, fail};
use super::filters::Format;
use super::lines::Lines;
use super::object::Object;
use super::sops::Clear;
use super::syntax::{Name, Options, Parsed, Source};
use super::{Outline, Reading, Session, Stage, eval, gpg, limits, sops, variables};
use crate::fileserver::SourceFile;
use crate::secrets::{self, tokens};
use crate::value::suggest::did_you_mean;
use crate::value::yaml::Document;
use crate::value::{Map, Value, json, yaml};

const SUPPORTED: [&str; 6] = ["jinja", "yaml", "json", "gpg", "sops", "text"];
/// Salt has these, or had them in 3007.
const OF_SALT: &str = "aws_kms cheetah dson genshi hjson json5 mako msgpack nacl pass pydsl stateconf toml wempy yamlex";

/// One text to render, with all that it is rendered with.
pub struct Job<'a> {
    pub session: &'a Session,
    pub saltenv: &'a str,
    pub file: Option<&'a SourceFile>,
    /// Absent for the template of a managed file.
    pub sls: Option<&'a str>,
    pub variables: Vec<(Name, Object)>,
    /// What the pipeline has read as YAML or JSON.
    pub outline: RefCell<Outline>,
}

/// What passes from one renderer to the next.
enum Product {
    Text(Source),
    Data(Document),
}

impl<'a> Job<'a> {
    pub fn new(session: &'a Session, saltenv: &'a str, variables: &Map) -> Self {
        let variable = |(name, value): (&Value, &Value)| (name.to_string().into(), value.into());
        Self {
            session,
            saltenv,
            file: None,
            sls: None,
            variables: variables.iter().map(variable).collect(),
            outline: RefCell::default(),
        }
    }

    pub fn for_file(self, file: &'a SourceFile) -> Self {
        let file = Some(file);
        Self { file, ..self }
    }

    pub fn jinja(&self, source: Source) -> Result<String> {
        let (template, options) = self.parse(source)?;
        Ok(self.run_jinja(&template, options, false)?.0)
    }

    fn jinja_step(&self, source: Source) -> Result<Source> {
        let (template, options) = self.parse(source.clone())?;
        let is_constant = !source.is_rendered && template.is_plain();
        if let Some(output) = template.output.get().filter(|_| is_constant) {
            return Ok(output.clone());
        }
        let (text, lines) = self.run_jinja(&template, options, !source.is_rendered)?;
        let output = Source {
            lines: lines.map(Arc::new),
            ..source.rendered_as(text)
        };
        Ok(match is_constant {
            true => template.output.get_or_init(|| output).clone(),
            false => output,
        })
    }

    fn parse(&self, source: Source) -> Result<(Arc<Parsed>, Options)> {
        let is_sls = self.sls.is_some_and(|sls| !sls.is_empty());
        let setting = if is_sls { "jinja_sls_env" } else { "jinja_env" };
        let mut options = Options::configured(&self.session.config().opts, setting);
        let header = options.apply_header(&source.name, &source.text);
        let is_of_tree = self.file.is_some() && !source.is_rendered;
        let parse = || self.session.renderer().parse(source, header, &options);
        let template = if is_of_tree {
            limits::unmetered(parse)
        } else {
            parse()
        }?;
        Ok((template, options))
    }

    fn run_jinja(
        &self,
        template: &Arc<Parsed>,
        options: Options,
        keeps_lines: bool,
    ) -> Result<(String, Option<Lines>)> {
        let variables = variables::initial(self);
        eval::render(
            self.session,
            template,
            self.saltenv,
            options,
            variables,
            keeps_lines,
        )
    }

    pub fn read_document(&self, source: Source) -> Result<Arc<Reading>> {
        let configured = self.session.setting("renderer");
        self.read(source, configured.as_str().unwrap_or("jinja|yaml"), true)
    }

    /// Runs the pipeline on the first line, or else `default`. One that ends in text gives a text.
    pub fn render(&self, source: Source, default: &str) -> Result<Document> {
        Ok(self.read(source, default, false)?.into_parts().0)
    }

    /// What a template asks for is not shared, since reading it counts against that template's limits.
    fn read(&self, source: Source, default: &str, may_share: bool) -> Result<Arc<Reading>> {
        let _level = limits::descend()?;
        let reading = |document| Reading::new(document, self.outline.borrow().clone());
        if source.text.trim().is_empty() {
            return Ok(reading(bare(Map::new().into())));
        }
        let original = Arc::new(source.clone());
        let first_line = original.text.lines().next().unwrap_or_default();
        let named = first_line
            .strip_prefix("#!")
            .filter(|rest| !rest.starts_with('/'));
        let (mut product, mut is_decrypted) = (Product::Text(source), false);
        let (renderers, readings) = (
            renderers(named.unwrap_or(default)),
            &self.session.renderer().readings,
        );
        // The last step, if it only reads a text and so gives the same for any host that has that text.
        let mut common = None;
        for (place, &renderer) in (1..).zip(&renderers) {
            let name = renderer.split_whitespace().next().unwrap_or_default();
            // A SOPS file is decrypted as soon as it is read, so that no secret passes for syntax.
            if is_decrypted && matches!(renderer, "sops" | "yaml" | "json") {
                continue;
            }
            if self.is_in_python(name, SUPPORTED.contains(&name)) {
                product = self.in_python(renderer, product, &original)?;
                continue;
            }
            self.check(renderer).map_err(|error| {
                error
                    .discreet(true)
                    .at(named.map(|_| 1))
                    .leaving(&original, "rendered")
            })?;
            if let Some(sealed) = self.sealed(&product)? {
                return Ok(reading(bare(sealed.into())));
            }
            let text = match &product {
                Product::Text(source) => Some(source.clone()),
                Product::Data(_) => None,
            };
            if let (Some(source), "yaml" | "json") = (&text, renderer)
                && may_share
                && place == renderers.len()
                && self.session.host_text().is_harmless(&source.text)
            {
                if let Some(known) = readings.find(source, renderer) {
                    self.outline.replace(known.outline.clone());
                    return Ok(known);
                }
                common = Some((source.clone(), renderer));
            }
            product = self.step(renderer, product)?;
            match (product, text) {
                (Product::Data(document), Some(source)) if sops::has_encrypted(&document.value) => {
                    product = Product::Data(self.decrypt_sops(document, &source, default)?);
                    (is_decrypted, common) = (true, None);
                }
                _ if renderer == "sops" => {
                    let error = Error::new("it has no `sops` key, so SOPS has not encrypted it");
                    return Err(original.place(error.discreet(true)));
                }
                (made, _) => product = made,
            }
        }
        let document = product.into_document();
        sops::refuse_ciphertext(&document.value).map_err(|error| original.place(error))?;
        let reading = reading(document);
        if let Some((source, format)) = common {
            readings.offer(source, format, &reading);
        }
        Ok(reading)
    }

    /// What stands for a file that is all one message, where a token has taken that one's place.
    fn sealed(&self, product: &Product) -> Result<Option<Map>> {
        let (Product::Text(source), true) = (product, self.session.config().is_keyless) else {
            return Ok(None);
        };
        let lines = source.text.lines().map(str::trim);
        let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        let (Some(token), None) = (lines.next().filter(|it| tokens::is_token(it)), lines.next())
        else {
            return Ok(None);
        };
        self.unread(source, token).map(Some)
    }

    /// Only the pillar can go on without a whole file.
    fn unread(&self, source: &Source, identity: &str) -> Result<Map> {
        if self.session.stage() != Stage::Pillar {
            let error = Error::new("it is encrypted as a whole");
            return Err(error.for_want_of_secret().discreet(true));
        }
        Ok(sops::sealed(&source.name, identity))
    }

    fn decrypt_sops(&self, document: Document, source: &Source, default: &str) -> Result<Document> {
        let clear = sops::decrypt(self.session, &source.text, document.value);
        match clear.map_err(|error| source.place(error))? {
            Clear::Data(value) => Ok(Document { value, ..document }),
            Clear::Unread(ciphertext) => Ok(bare(self.unread(source, &ciphertext)?.into())),
            Clear::Text(text) => {
                // Its first line may still ask for what has just been done.
                let text = match text.split_once('\n') {
                    Some((first, rest)) if first.starts_with("#!") && first.contains("sops") => {
                        format!("#!yaml\n{rest}")
                    }
                    _ => text,
                };
                let document = self.render(Source::new(&source.name, text), default)?;
                secrets::remember(&document.value);
                Ok(document)
            }
        }
    }

    fn step(&self, renderer: &str, product: Product) -> Result<Product> {
        Ok(match (renderer, product) {
            ("gpg", product) => self.decrypt(product)?,
            ("text", product) | ("sops", product @ Product::Data(_)) => product,
            ("jinja", Product::Text(source)) => Product::Text(self.jinja_step(source)?),
            (format, Product::Text(source)) => {
                let written = source.lines.as_ref().map(|lines| &lines.written);
                let written = written.unwrap_or(&source.text).len();
                let mut document = if format == "json" {
                    Format::Json.check_size(&source, written)?;
                    read_json(&source)?
                } else {
                    Format::Yaml.check_size(&source, written)?;
                    read_yaml(&source)?
                };
                // JSON is YAML too.
                let host_text = self.session.host_text();
                host_text.check_yaml(&source, &document.value, self.session.fill())?;
                let written = |line: &mut usize| source.written_line(*line).map(|it| *line = it);
                (document.key_lines).retain(|_, line| written(line).is_some());
                self.outline.replace(Outline::of(source));
                Product::Data(document)
            }
            (_, Product::Data(_)) => {
                fail!("the renderer `{renderer}` needs text, and is given data")
            }
        })
    }

    fn in_python(&self, renderer: &str, product: Product, original: &Source) -> Result<Product> {
        let (source, data) = match product {
            Product::Text(source) => (source, None),
            Product::Data(document) => (original.clone(), Some(document.value)),
        };
        Ok(match self.python_step(renderer, &source, data)? {
            (Value::Str(text), true) => Product::Text(source.rendered_as(text)),
            (Value::Null, _) => Product::Data(bare(Map::new().into())),
            (data, _) => Product::Data(bare(data)),
        })
    }

    fn check(&self, renderer: &str) -> Result<()> {
        if SUPPORTED.contains(&renderer) {
            return Ok(());
        }
        let name = renderer.split_whitespace().next().unwrap_or_default();
        let hint = match OF_SALT.split(' ').any(|own| own == name) {
            true => self.session.plugins().install_hint(name),
            false => did_you_mean(renderer, SUPPORTED)
                .unwrap_or(format!("it has {}, py and pyobjects", SUPPORTED.join(", "))),
        };
        Err(Error::new(format!("salina has no renderer `{renderer}`")).hint(hint))
    }

    fn decrypt(&self, product: Product) -> Result<Product> {
        self.session.note_decryption();
        let decrypt = |value: &mut Value| {
            gpg::decrypt(self.session.config(), self.session.host_text(), value)
                .map_err(|cause| Error::new(cause).discreet(true))
        };
        Ok(match product {
            Product::Data(mut document) => {
                decrypt(&mut document.value).map(|()| Product::Data(document))?
            }
            Product::Text(source) => {
                let mut text = Value::from(&*source.text);
                decrypt(&mut text)?;
                match text {
                    Value::Str(text) => {
                        let pieces = self
                            .session
                            .host_text()
                            .printed(&source.text.clone().into());
                        self.session.host_text().note_output(&text, &pieces);
                        Product::Text(source.rendered_as(text))
                    }
                    bytes => Product::Data(bare(bytes)),
                }
            }
        })
    }
}

impl Product {
    fn into_document(self) -> Document {
        match self {
            Self::Text(source) => bare(Value::from(&*source.text)),
            Self::Data(document) => document,
        }
    }
}

fn bare(value: Value) -> Document {
    let key_lines = HashMap::new();
    Document { value, key_lines }
}

fn renderers(pipeline: &str) -> Vec<&str> {
    match pipeline.trim().split_once('_') {
        // The old spelling, such as `yaml_jinja`.
        Some((format @ ("yaml" | "json"), engine)) => vec![engine, format],
        _ => pipeline.split('|').map(str::trim).collect(),
    }
}

fn read_yaml(source: &Source) -> Result<Document> {
    let document = yaml::load_document(&source.text);
    let mut document = document.map_err(|error| {
        source
            .misread(error.line, &error)
            .discreet(!error.problem.quotes_text())
            .outlined("YAML error")
    })?;
    if !document.value.is_truthy() {
        document.value = Map::new().into();
    }
    Ok(document)
}

fn read_json(source: &Source) -> Result<Document> {
    let is_pipeline = source.text.starts_with("#!");
    let start = if is_pipeline {
        source.text.find('\n')
    } else {
        Some(0)
    };
    let text = start
        .and_then(|start| source.text.get(start..))
        .unwrap_or_default();
    if text.trim().is_empty() {
        return Ok(bare(Map::new().into()));
    }
    json::load(text)
        .map(bare)
        .map_err(|error| source.misread(error.line, &error).discreet(true))
}
