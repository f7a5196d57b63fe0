//! From a template's text to its [`tree`].
//!
//! minijinja lexes and parses. [`rewrite`] first turns Salt's tags, and the corners where Jinja2's
//! grammar is wider, into what that parser accepts; [`lower`] then makes an owned tree of its AST.

mod escapes;
mod lower;
mod nesting;
mod options;
mod rewrite;
pub mod tree;

use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use super::error::{Error, Result};
use super::lines::Lines;

pub use options::Options;

pub type Name = Arc<str>;

/// A template's text, with the name that errors give it.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub text: Arc<str>,
    /// Whether the text is a renderer's output, and so differs from the file's.
    pub is_rendered: bool,
    /// The way back to the file's lines, where the renderer was Jinja.
    pub lines: Option<Arc<Lines>>,
}

impl Source {
    pub fn new(name: &str, text: impl Into<Arc<str>>) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
            is_rendered: false,
            lines: None,
        }
    }

    pub fn rendered_as(&self, text: String) -> Self {
        Self {
            is_rendered: self.is_rendered || !text.lines().eq(self.text.lines()),
            ..Self::new(&self.name, text)
        }
    }

    /// Whether the two have the same text, from the same lines of their file.
    pub fn is_like(&self, other: &Self) -> bool {
        (Arc::ptr_eq(&self.text, &other.text) || self.text == other.text)
            && self.is_rendered == other.is_rendered
            && match (&self.lines, &other.lines) {
                (Some(own), Some(other)) => Arc::ptr_eq(own, other) || own.is_like(other),
                (own, other) => own.is_none() && other.is_none(),
            }
    }

    /// The line of the file that gave this line of the text, if that is known.
    pub fn written_line(&self, line: usize) -> Option<usize> {
        match &self.lines {
            _ if !self.is_rendered => Some(line),
            Some(lines) => lines.origin_of(&self.text, line),
            None => None,
        }
    }

    /// The error for a text that is not the YAML or JSON that it should be.
    pub fn misread(&self, line: Option<usize>, cause: impl Display) -> Error {
        self.place(Error::new(cause).at(line))
    }

    /// Says that `error`, which has its line, is about this text.
    pub fn place(&self, error: Error) -> Error {
        error.certain().leaving(&Arc::new(self.clone()), "read")
    }
}

#[derive(Debug)]
pub struct Parsed {
    pub source: Arc<Source>,
    pub body: Vec<tree::Statement>,
    /// Every `{% block %}`, however deeply it is nested.
    pub blocks: Vec<Arc<tree::Block>>,
    /// What it renders to, if it [`Self::is_plain`].
    pub output: OnceLock<Source>,
}

impl Parsed {
    /// Whether it is only text, and so renders the same for every host.
    pub fn is_plain(&self) -> bool {
        (self.body.iter()).all(|it| matches!(it.kind, tree::StatementKind::Text(_)))
    }
}

/// Parses `source`, leaving out the line with the index `header`.
pub fn parse(source: &Arc<Source>, header: Option<usize>, options: &Options) -> Result<Parsed> {
    let mut text = source.text.replace("\r\n", "\n").replace('\r', "\n");
    if let Some(header) = header {
        let lines = text.split_inclusive('\n').enumerate();
        let kept = lines.filter(|(index, _)| *index != header);
        text = kept.map(|(_, line)| line).collect();
    }
    let outlined = |error: Error| error.outlined("Jinja syntax error");
    let rewritten = rewrite::rewrite(&text, header, options).map_err(outlined)?;
    let ast = minijinja::machinery::parse(&rewritten.code, "", Default::default())
        .map_err(|error| outlined(syntax_error(&error).at(error.line())))?;
    let (body, blocks) = lower::lower(&ast, &rewritten).map_err(outlined)?;
    Ok(Parsed {
        source: source.clone(),
        body,
        blocks,
        output: OnceLock::new(),
    })
}

fn syntax_error(error: &minijinja::Error) -> Error {
    let kind = error.kind().to_string();
    let detail = error.detail().unwrap_or(&kind);
    Error::new(format!("syntax error: {detail}").replace(rewrite::ESCAPED, ""))
}
