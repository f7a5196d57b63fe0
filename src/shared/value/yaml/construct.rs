//! Nodes into values: tags, merge keys and the check for duplicate keys.

use std::collections::HashSet;
use std::rc::Rc;

use super::compose::{Content, Entry, Node};
use super::{Error, Problem, scalar};
use crate::value::{Map, Value};

const STANDARD_TAGS: &str = "tag:yaml.org,2002:";

/// The value of `node`. Its maps are marked as `ordered`: see [`Map::is_ordered`].
pub fn construct(node: &Node, ordered: bool) -> Result<Value, Error> {
    let tag = node.tag.as_deref();
    let name = tag.map(|tag| tag.strip_prefix(STANDARD_TAGS).unwrap_or("?"));
    let unfit = || {
        let tag = tag.unwrap_or_default().replace(STANDARD_TAGS, "!!");
        Problem::Tag(tag).at(node.line)
    };
    match (&node.content, name) {
        (Content::Scalar { text, is_plain }, None) => Ok(match is_plain {
            true => scalar::plain(text),
            false => text.into(),
        }),
        (Content::Scalar { text, .. }, Some(name)) => scalar::tagged(name, text).ok_or_else(unfit),
        (Content::List(items), None | Some("seq")) => {
            let mut list = Vec::with_capacity(items.len());
            for item in items {
                list.push(construct(item, ordered)?);
            }
            Ok(Value::List(list))
        }
        (Content::List(items), Some("pairs" | "omap")) => {
            let pair = |item: &Rc<Node>| match &item.content {
                Content::Map(entries) if entries.len() == 1 => {
                    let sides = entries.iter().flat_map(|(key, value)| [key, value]);
                    sides.map(|side| construct(side, ordered)).collect()
                }
                _ => Err::<Value, _>(unfit()),
            };
            items.iter().map(pair).collect()
        }
        (Content::Map(entries), None | Some("map" | "omap")) => {
            mapping(entries, ordered).map(Value::Map)
        }
        (Content::Map(entries), Some("set")) => Ok(mapping(entries, ordered)?.keys().collect()),
        _ => Err(unfit()),
    }
}

fn mapping(entries: &[Entry], ordered: bool) -> Result<Map, Error> {
    let mut map = Map::with_capacity(entries.len());
    map.set_ordered(ordered);
    for (key_node, value_node) in with_merges(entries)? {
        let key = construct(key_node, ordered)?;
        if matches!(key, Value::List(_) | Value::Map(_)) {
            return Err(Problem::CollectionAsKey(key.kind()).at(key_node.line));
        }
        if map.contains_key(&key) {
            return Err(Problem::DuplicateKey(key.to_string()).at(key_node.line));
        }
        map.insert(key, construct(value_node, ordered)?);
    }
    Ok(map)
}

/// The entries that `<<` brings in and the map does not spell out, then the map's own.
fn with_merges(entries: &[Entry]) -> Result<Vec<&Entry>, Error> {
    let (merges, own): (Vec<_>, Vec<_>) = entries.iter().partition(|(key, _)| is_merge_key(key));
    if merges.is_empty() {
        return Ok(own);
    }
    let mut merged = Vec::new();
    for (_, value) in merges {
        let sources = match &value.content {
            Content::List(items) => items.as_slice(),
            _ => std::slice::from_ref(value),
        };
        for source in sources.iter().rev() {
            match &source.content {
                Content::Map(entries) => merged.extend(with_merges(entries)?),
                _ => return Err(Problem::UnfitMerge.at(source.line)),
            }
        }
    }
    let spelt_out: HashSet<_> = own.iter().filter_map(|(key, _)| spelling(key)).collect();
    merged.retain(|(key, _)| spelling(key).is_none_or(|text| !spelt_out.contains(text)));
    merged.extend(own);
    Ok(merged)
}

fn is_merge_key(key: &Node) -> bool {
    match (&key.content, &key.tag) {
        (_, Some(tag)) => tag.strip_prefix(STANDARD_TAGS) == Some("merge"),
        (Content::Scalar { text, is_plain }, None) => *is_plain && text == "<<",
        _ => false,
    }
}

fn spelling(key: &Node) -> Option<&str> {
    match &key.content {
        Content::Scalar { text, .. } => Some(text),
        _ => None,
    }
}
