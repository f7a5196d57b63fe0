//! Events into a tree of nodes, within limits that keep a hostile document cheap.

use std::collections::HashMap;
use std::rc::Rc;

use super::libyaml::{Event, Parser, Properties, SyntaxError};
use super::{Error, Problem};
use crate::value::MAX_DEPTH;

/// How much aliases may add to a document, in bytes of text plus [`NODE_WEIGHT`] for each value.
const MAX_ALIASED_WEIGHT: usize = 64 << 20;
const NODE_WEIGHT: usize = 64;

/// An alias shares the node that it names.
pub struct Node {
    pub content: Content,
    pub tag: Option<String>,
    pub line: usize,
    /// The size and the depth that it has once its aliases are expanded.
    weight: usize,
    height: usize,
}

pub enum Content {
    /// A plain one is neither quoted nor tagged, so its type follows from its text.
    Scalar {
        text: String,
        is_plain: bool,
    },
    List(Vec<Rc<Node>>),
    Map(Vec<Entry>),
}

pub type Entry = (Rc<Node>, Rc<Node>);

/// The root of the one document in `text`, or nothing if there is none.
pub fn compose(text: &str) -> Result<Option<Rc<Node>>, Error> {
    let mut composer = Composer {
        text,
        parser: Parser::new(text),
        anchors: HashMap::new(),
        aliased_weight: 0,
    };
    let mut root = None;
    loop {
        match composer.next_event()? {
            (Event::StreamEnd, _) => return Ok(root),
            (Event::DocumentStart, _) if root.is_none() => root = composer.next_node(0)?,
            (Event::DocumentStart, line) => return Err(Problem::SecondDocument.at(line)),
            _ => {}
        }
    }
}

struct Composer<'a> {
    text: &'a str,
    parser: Parser<'a>,
    /// An anchor has no node while that node is still being read.
    anchors: HashMap<String, Option<Rc<Node>>>,
    aliased_weight: usize,
}

impl Composer<'_> {
    fn next_event(&mut self) -> Result<(Event, usize), Error> {
        let event = self.parser.next_event();
        event.map_err(|error| explain(error, self.text))
    }

    /// Nothing at the end of the enclosing collection.
    fn next_node(&mut self, depth: usize) -> Result<Option<Rc<Node>>, Error> {
        let (event, line) = self.next_event()?;
        let (Properties { anchor, tag }, mut content) = match event {
            Event::Alias(name) => return self.alias(name, depth, line).map(Some),
            Event::Node(properties, content) => (properties, content),
            Event::End | Event::DocumentStart | Event::StreamEnd => return Ok(None),
        };
        if let Content::Scalar { text, is_plain } = &content {
            if let Some(space) = false_space(text).filter(|_| *is_plain) {
                return Err(Problem::FalseSpace(space).at(line));
            }
        } else if depth >= MAX_DEPTH {
            return Err(Problem::TooDeep.at(line));
        }
        if let Some(name) = &anchor
            && self.anchors.insert(name.clone(), None).is_some()
        {
            return Err(Problem::DuplicateAnchor(name.clone()).at(line));
        }

        let (mut weight, mut height) = (NODE_WEIGHT, 1);
        let mut next_child = || {
            let child = self.next_node(depth + 1)?;
            if let Some(child) = &child {
                weight = weight.saturating_add(child.weight);
                height = height.max(child.height + 1);
            }
            Ok::<_, Error>(child)
        };
        match &mut content {
            Content::Scalar { text, .. } => (weight, height) = (NODE_WEIGHT + text.len(), 0),
            Content::List(items) => {
                while let Some(item) = next_child()? {
                    items.push(item);
                }
            }
            Content::Map(entries) => {
                while let Some(key) = next_child()? {
                    entries.extend(next_child()?.map(|value| (key, value)));
                }
            }
        }

        let node = Rc::new(Node {
            content,
            tag,
            line,
            weight,
            height,
        });
        if let Some(name) = anchor {
            self.anchors.insert(name, Some(Rc::clone(&node)));
        }
        Ok(Some(node))
    }

    fn alias(&mut self, name: String, depth: usize, line: usize) -> Result<Rc<Node>, Error> {
        let node = match self.anchors.get(&name) {
            Some(Some(node)) => node,
            Some(None) => return Err(Problem::RecursiveAlias(name).at(line)),
            None => return Err(Problem::UnknownAlias(name).at(line)),
        };
        self.aliased_weight = self.aliased_weight.saturating_add(node.weight);
        if self.aliased_weight > MAX_ALIASED_WEIGHT {
            return Err(Problem::TooManyAliases.at(line));
        }
        if depth + node.height > MAX_DEPTH {
            return Err(Problem::TooDeep.at(line));
        }
        Ok(Rc::clone(node))
    }
}

/// A character that looks like a space, where one would have been syntax: at the start of `text`,
/// or after its `-` or its `key:`. Text pasted from a web page has these.
fn false_space(text: &str) -> Option<char> {
    if text.is_ascii() {
        return None;
    }
    let is_false = |c: &char| !c.is_ascii() && c.is_whitespace() || *c == '\u{200b}';
    let after_key = text.split_once(':').filter(|(key, _)| !key.contains(' '));
    let places = [
        Some(text),
        text.strip_prefix('-'),
        after_key.map(|(_, value)| value),
    ];
    let firsts = places.into_iter().flatten().map(|rest| rest.chars().next());
    firsts.flatten().find(is_false)
}

fn explain(error: SyntaxError, text: &str) -> Error {
    let (before, after) = text.split_at_checked(error.offset).unwrap_or((text, ""));
    let Some(line) = error.line else {
        let line = before.matches('\n').count() + 1;
        return Problem::ForbiddenCharacter(after.chars().next().unwrap_or('\0')).at(line);
    };
    // The end of the input counts as a line of its own, which no editor would show.
    let line = line.min(text.lines().count().max(1));
    if after.starts_with('\t') {
        return Problem::Tab.at(line);
    }
    let written = text.lines().nth(line - 1).unwrap_or_default();
    if let Some(space) = false_space(written.trim_start_matches(' ')) {
        return Problem::FalseSpace(space).at(line);
    }
    let message = match error.context {
        Some((context, start)) if start < line => {
            format!("{} ({context} that starts on line {start})", error.problem)
        }
        Some((context, _)) => format!("{} ({context})", error.problem),
        None => error.problem,
    };
    Problem::Syntax(message).at(line)
}
