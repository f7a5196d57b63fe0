//! Filters that fit text or data into lines.

use super::Table;
use crate::render::error::{Result, fail};
use crate::render::limits;
use crate::render::methods::lines;
use crate::render::object::{Args, Dict, Object, Shape, sort_by_key};
use crate::value::python::repr_str;

pub const FILTERS: Table = &[("pprint", pretty), ("python", pretty), ("wordwrap", wrap)];

/// The line length of Python's `pprint`.
const PRETTY_WIDTH: usize = 80;

fn wrap(text: &Object, args: Args) -> Result<Object> {
    let [width, cut_words, newline, at_hyphens] = args.bind([
        "width",
        "break_long_words",
        "wrapstring",
        "break_on_hyphens",
    ])?;
    let (width, newline) = (width.size_or(79)?, newline.string_or("\n")?);
    if width == 0 {
        fail!("`width` must be above zero");
    }
    let mut wrapped = Vec::new();
    for paragraph in lines(text.string()?, false)? {
        let characters: Vec<char> = paragraph.chars().collect();
        let filled = fill(
            chunks(&characters, at_hyphens.flag_or(true)?),
            width,
            cut_words.flag_or(true)?,
        );
        wrapped.extend(if filled.is_empty() {
            vec![String::new()]
        } else {
            filled
        });
        limits::check()?;
    }
    limits::reserve_text(wrapped.len().saturating_mul(newline.len()))?;
    Ok(wrapped.join(newline).into())
}

/// Words and the spaces between them. A hyphen ends a chunk if it has two letters on each side.
fn chunks(text: &[char], at_hyphens: bool) -> Vec<&[char]> {
    let mut chunks = Vec::new();
    for mut run in text.chunk_by(|a, b| a.is_ascii_whitespace() == b.is_ascii_whitespace()) {
        let is_joint = |five: &[char]| {
            five.iter().enumerate().all(|(at, c)| {
                if at == 2 {
                    *c == '-'
                } else {
                    c.is_alphabetic()
                }
            })
        };
        while let Some(start) = run.windows(5).position(is_joint).filter(|_| at_hyphens) {
            chunks.push(&run[..start + 3]);
            run = &run[start + 3..];
        }
        chunks.push(run);
    }
    chunks
}

fn fill(mut chunks: Vec<&[char]>, width: usize, cut_words: bool) -> Vec<String> {
    let mut filled = Vec::new();
    chunks.reverse();
    while !chunks.is_empty() {
        chunks.pop_if(|next| !filled.is_empty() && next.iter().all(char::is_ascii_whitespace));
        let mut line: Vec<char> = Vec::new();
        while let Some(next) = chunks.pop_if(|next| line.len() + next.len() <= width) {
            line.extend(next);
        }
        if let Some(long) =
            chunks.pop_if(|next| next.len() > width && (cut_words || line.is_empty()))
        {
            let (now, later) = long.split_at(if cut_words {
                width - line.len()
            } else {
                long.len()
            });
            line.extend(now);
            chunks.extend((!later.is_empty()).then_some(later));
        }
        let line = String::from_iter(line);
        filled.extend(Some(line.trim_end().to_owned()).filter(|line| !line.is_empty()));
    }
    filled
}

fn pretty(value: &Object, _: Args) -> Result<Object> {
    let mut out = String::new();
    lay_out(&with_sorted_keys(value)?, 0, 0, &mut out)?;
    Ok(out.into())
}

fn with_sorted_keys(value: &Object) -> Result<Object> {
    let _level = limits::descend()?;
    limits::spend(1)?;
    Ok(match value.defined()? {
        Object::Dict(dict) => {
            let pairs = dict.map_values(with_sorted_keys)?.pairs()?;
            let by_key = sort_by_key(pairs.clone(), false, |pair| {
                pair.item_or_undefined(&0.into())
            });
            let sorted = Dict::default();
            // Keys of several types have no order, and stay as they are.
            sorted.update(&Shape::List.of(by_key.unwrap_or(pairs)))?;
            sorted.into()
        }
        Object::Sequence(items) => items.shape.of(items
            .to_vec()
            .iter()
            .map(with_sorted_keys)
            .collect::<Result<Vec<_>>>()?),
        other => other.clone(),
    })
}

/// Writes `value` from the column `indent`, leaving room for `closing` characters after it.
fn lay_out(value: &Object, indent: usize, closing: usize, out: &mut String) -> Result<()> {
    let flat = value.repr()?;
    limits::spend_text(flat.len())?;
    limits::check_text(out.len() + flat.len())?;
    let fits = indent + flat.chars().count() + closing <= PRETTY_WIDTH;
    let unlabelled = || -> Result<Vec<_>> {
        Ok(value
            .members()?
            .into_iter()
            .map(|item| (String::new(), item))
            .collect())
    };
    let (open, members, close) = match value {
        Object::Dict(dict) if !fits => {
            let entries = dict
                .entries()?
                .into_iter()
                .map(|(key, value)| Ok((key.repr()? + ": ", value)));
            ("{", entries.collect::<Result<_>>()?, "}")
        }
        Object::Sequence(items) if !fits && items.shape.is_tuple() => (
            "(",
            unlabelled()?,
            if items.len() == 1 { ",)" } else { ")" },
        ),
        Object::Sequence(_) if !fits => ("[", unlabelled()?, "]"),
        Object::Str(text) if !fits => {
            *out += &long_text(text, indent, closing)?;
            return Ok(());
        }
        _ => ("", Vec::new(), &*flat),
    };
    *out += open;
    for (index, (label, member)) in members.iter().enumerate() {
        if index > 0 {
            *out += &format!(",\n{}", " ".repeat(indent + 1));
        }
        *out += label;
        let closing = if index + 1 == members.len() {
            closing + close.len()
        } else {
            1
        };
        lay_out(member, indent + 1 + label.chars().count(), closing, out)?;
    }
    *out += close;
    Ok(())
}

/// Adjacent literals, one on each line, which Python joins again.
fn long_text(text: &str, indent: usize, closing: usize) -> Result<String> {
    let parentheses = usize::from(indent == 0);
    let (indent, mut unwritten) = (indent + parentheses, text.len());
    let mut literals = Vec::new();
    for line in lines(text, true)? {
        let mut current = String::new();
        for word in line.split_inclusive(' ') {
            unwritten -= word.len();
            limits::exert(4 * current.len())?;
            let reserved = if unwritten == 0 {
                closing + parentheses
            } else {
                0
            };
            let width = repr_str(&format!("{current}{word}")).chars().count();
            if indent + width + reserved > PRETTY_WIDTH && !current.is_empty() {
                literals.push(repr_str(&std::mem::take(&mut current)));
            }
            current.push_str(word);
        }
        literals.push(repr_str(&current));
    }
    let margin = " ".repeat(indent.min(PRETTY_WIDTH * 4));
    limits::reserve_text(literals.len() * margin.len())?;
    let joined = literals.join(&format!("\n{margin}"));
    Ok(match literals.len() {
        0 => repr_str(text),
        2.. if parentheses > 0 => format!("({joined})"),
        _ => joined,
    })
}
