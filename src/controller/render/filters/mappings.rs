//! Filters that search, change, compare and build mappings.

use std::io;
use std::rc::Rc;

use super::{Format, Table, numbers};
use crate::render::error::{Error, Result, fail};
use crate::render::functions::follow;
use crate::render::limits::{self, costs};
use crate::render::methods::sift;
use crate::render::object::{Args, Dict, Object, Shape};
use crate::value::json;

pub const FILTERS: Table = &[
    ("append_dict_key_value", |root, args| {
        edit(root, args, Some("append"))
    }),
    ("compare_dicts", compare_dicts),
    ("compare_lists", compare_lists),
    ("extend_dict_key_value", |root, args| {
        edit(root, args, Some("extend"))
    }),
    ("from_entries", from_entries),
    ("json_decode_dict", |value, _| encoded(value)),
    ("json_decode_list", |value, _| encoded(value)),
    ("json_encode_dict", |value, _| encoded(value)),
    ("json_encode_list", |value, _| encoded(value)),
    ("json_query", query),
    ("mysql_to_dict", read_table),
    ("set_dict_key_value", |root, args| edit(root, args, None)),
    ("to_entries", to_entries),
    ("traverse", traverse),
    ("update_dict_key_value", |root, args| {
        edit(root, args, Some("update"))
    }),
];

fn traverse(root: &Object, args: Args) -> Result<Object> {
    let [path, default, delimiter] = args.bind(["key", "default", "delimiter"])?;
    let found = follow(root.defined()?, path.required()?, delimiter.string_or(":")?)?;
    Ok(found.unwrap_or(default.or(())))
}

/// Sets the entry at a path, or calls `method` on it. Mappings on the way are made as needed.
fn edit(root: &Object, args: Args, method: Option<&str>) -> Result<Object> {
    let [path, value, delimiter, ordered] =
        args.bind(["keys", "value", "delimiter", "ordered_dict"])?;
    let (value, ordered) = (value.required()?.clone(), ordered.flag()?);
    costs::list(path.string()?.len(), 0)?;
    let mut keys: Vec<&str> = path.string()?.split(delimiter.string_or(":")?).collect();
    let last = keys.pop().unwrap_or_default();
    let mut dict = root.dict()?.clone();
    for key in keys {
        let inner = dict.field(key)?.and_then(|inner| inner.as_dict().cloned());
        let inner = inner.unwrap_or_else(|| Rc::new(Dict::new(ordered)));
        dict.insert(key, Object::Dict(inner.clone()))?;
        dict = inner;
    }
    let Some(method) = method else {
        return dict.insert(last, value).map(|()| root.clone());
    };
    let entry = dict
        .field(last)?
        .filter(|entry| !entry.is_none())
        .unwrap_or_else(|| match method {
            "update" => Dict::new(ordered).into(),
            _ => Shape::List.of(Vec::<Object>::new()),
        });
    match entry.own_attribute(method)? {
        Some(change) => change.call(Args::of([value]))?,
        None => fail!("cannot {method} `{last}`, which is {}", entry.kind()),
    };
    dict.insert(last, entry).map(|()| root.clone())
}

fn compare_dicts(old: &Object, args: Args) -> Result<Object> {
    let new = args.single("new")?;
    let changes = Dict::default();
    for key in [old.members()?, new.members()?].concat() {
        let change = match (old.dict()?.get(&key)?, new.dict()?.get(&key)?) {
            (Some(old), Some(new)) if old.equals(&new)? => continue,
            (old, None) => [("new", "".into()), ("old", old.into())],
            (old, Some(new)) => [("old", old.unwrap_or("".into())), ("new", new)],
        };
        changes.insert(key, Dict::of(change)?.into())?;
    }
    Ok(changes.into())
}

fn compare_lists(old: &Object, args: Args) -> Result<Object> {
    let new = args.single("new")?;
    let sides = [
        ("new", sift(&new, old, false)?),
        ("old", sift(old, &new, false)?),
    ];
    let sides = sides.into_iter().filter(|(_, items)| !items.is_empty());
    Dict::of(sides.map(|(side, items)| (side, Shape::List.of(items)))).map(Object::from)
}

fn to_entries(data: &Object, _: Args) -> Result<Object> {
    let entries = match data.as_list() {
        Some(list) => (0..).map(Object::Int).zip(list.to_vec()).collect(),
        None => data.dict()?.entries()?,
    };
    entries
        .into_iter()
        .map(|(key, value)| Dict::of([("key", key), ("value", value)]))
        .collect()
}

fn from_entries(entries: &Object, _: Args) -> Result<Object> {
    let dict = Dict::default();
    for entry in entries.members()? {
        let fields = entry.dict()?.entries()?;
        let field = |wanted: &str| {
            let is_wanted = |name: &Object| {
                name.as_str()
                    .is_some_and(|name| name.eq_ignore_ascii_case(wanted))
            };
            Object::from(
                fields
                    .iter()
                    .rfind(|(name, _)| is_wanted(name))
                    .map(|(_, value)| value.clone()),
            )
        };
        let key = if field("key").is_true()? {
            field("key")
        } else {
            field("name")
        };
        if key.is_true()? {
            dict.insert(key, field("value"))?;
        }
    }
    Ok(dict.into())
}

/// A copy in which all text is bytes.
fn encoded(value: &Object) -> Result<Object> {
    let _level = limits::descend()?;
    limits::spend(1)?;
    match value {
        Object::Str(text) => Object::Bytes(text.as_bytes().into()).counted(),
        Object::Sequence(items) => items.to_vec().iter().map(encoded).collect(),
        Object::Dict(dict) => {
            let copy = Dict::default();
            for (key, value) in dict.entries()? {
                copy.insert(encoded(&key)?, encoded(&value)?)?;
            }
            Ok(copy.into())
        }
        other => other.defined().cloned(),
    }
}

/// The rows of a table that the mysql client drew, by their value in one column.
fn read_table(lines: &Object, args: Args) -> Result<Object> {
    let (column, table) = (args.single("key")?, Dict::default());
    let mut headings: Option<Vec<Object>> = None;
    for line in lines.members()? {
        let Some(line) = line
            .string()?
            .trim()
            .strip_prefix('|')
            .and_then(|line| line.strip_suffix('|'))
        else {
            continue;
        };
        let cells = line.split('|').map(|cell| Object::from(cell.trim()));
        let Some(headings) = &headings else {
            headings = Some(cells.collect());
            continue;
        };
        let cells: Result<Vec<_>> = cells
            .map(|cell| numbers::to_number(&cell, Args::default()))
            .collect();
        let row = Object::from(Dict::of(headings.iter().cloned().zip(cells?))?);
        table.insert(row.item_or_undefined(&column)?, row)?;
    }
    Ok(table.into())
}

/// JMESPath.
fn query(data: &Object, args: Args) -> Result<Object> {
    /// Its parser recurses without a limit of its own.
    const LONGEST_QUERY: usize = 2_000;
    let expression = args.single("expr")?;
    if expression.string()?.len() > LONGEST_QUERY {
        fail!("the query is over {LONGEST_QUERY} bytes long");
    }
    let query = jmespath::compile(expression.string()?).map_err(Error::new)?;
    let data = data.to_value()?;
    costs::writing_json(&data, None)?;
    let data = json::dump(&data, &json::Style::default());
    costs::reading_json(&data, 0).map_err(|(_, error)| error)?;
    let data = jmespath::Variable::from_json(&data).map_err(Error::new)?;
    let found = query.search(data).map_err(Error::new)?;
    // A query can name one part many times.
    let mut text = Bounded(Vec::new());
    serde_json::to_writer(&mut text, &*found).map_err(Error::new)?;
    Format::Json.read_object(&Object::Bytes(text.0.into()))
}

struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if limits::check_text(self.0.len() + bytes.len()).is_err() {
            return Err(io::Error::other("the answer is too large"));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
