//! The methods that search text, take it apart and join it.

use super::Table;
use crate::render::error::{Result, fail};
use crate::render::limits::{self, costs};
use crate::render::object::{Arg, Args, Object, Shape};

pub const METHODS: Table = &[
    ("split", |this, args| split(this, args, End::Start)),
    ("strip", |this, args| {
        strip(this, args, &[End::Start, End::End])
    }),
    ("lstrip", |this, args| strip(this, args, &[End::Start])),
    ("rstrip", |this, args| strip(this, args, &[End::End])),
    ("startswith", |this, args| has_affix(this, args, End::Start)),
    ("endswith", |this, args| has_affix(this, args, End::End)),
    ("join", join),
    ("replace", replace),
    ("rsplit", |this, args| split(this, args, End::End)),
    ("splitlines", split_lines),
    ("partition", |this, args| partition(this, args, End::Start)),
    ("rpartition", |this, args| partition(this, args, End::End)),
    ("removeprefix", |this, args| {
        remove_affix(this, args, End::Start)
    }),
    ("removesuffix", |this, args| {
        remove_affix(this, args, End::End)
    }),
    ("find", |this, args| {
        Ok(find(this, args, End::Start)?.map_or((-1).into(), Object::from))
    }),
    ("rfind", |this, args| {
        Ok(find(this, args, End::End)?.map_or((-1).into(), Object::from))
    }),
    ("index", |this, args| index(this, args, End::Start)),
    ("rindex", |this, args| index(this, args, End::End)),
    ("count", count),
];

const EFFORT_PER_MATCH: usize = 16;

/// The end of the text that a method works from.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Start,
    End,
}

impl End {
    fn without<'a>(self, text: &'a str, affix: &str) -> Option<&'a str> {
        match self {
            Self::Start => text.strip_prefix(affix),
            Self::End => text.strip_suffix(affix),
        }
    }

    fn trim(self, text: &str, unwanted: impl Fn(char) -> bool) -> &str {
        match self {
            Self::Start => text.trim_start_matches(unwanted),
            Self::End => text.trim_end_matches(unwanted),
        }
    }
}

pub fn is_space(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\x1c'..='\x1f')
}

/// Python's `splitlines`.
pub fn lines(mut text: &str, keep_ends: bool) -> Result<Vec<&str>> {
    let ends_line =
        |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let mut lines = Vec::new();
    while let Some((start, end)) = text.match_indices(ends_line).next() {
        let length = if text[start..].starts_with("\r\n") {
            2
        } else {
            end.len()
        };
        limits::reserve(lines.len() * costs::SHORT_TEXT)?;
        lines.push(&text[..if keep_ends { start + length } else { start }]);
        text = &text[start + length..];
    }
    lines.extend((!text.is_empty()).then_some(text));
    Ok(lines)
}

fn split_lines(this: &Object, args: Args) -> Result<Object> {
    let [keep_ends] = args.bind(["keepends"])?;
    Ok(lines(this.string()?, keep_ends.flag()?)?
        .into_iter()
        .collect())
}

/// A count in which anything below zero means no limit.
fn limit(count: &Arg) -> Result<usize> {
    Ok(usize::try_from(count.int_or(-1)?).unwrap_or(usize::MAX))
}

fn split(this: &Object, args: Args, from: End) -> Result<Object> {
    let [separator, splits] = args.bind(["sep", "maxsplit"])?;
    let (text, most) = (this.string()?, limit(&splits)?.saturating_add(1));
    // With this many parts, the check below fails.
    let most = most.min(limits::room() / costs::SHORT_TEXT + 1);
    let mut parts: Vec<&str> = match (separator.optional_string()?, from) {
        (Some(""), _) => fail!("the separator is empty"),
        (Some(separator), End::Start) => text.splitn(most, separator).collect(),
        (Some(separator), End::End) => text.rsplitn(most, separator).collect(),
        (None, _) => words(text, most, from),
    };
    if from == End::End {
        parts.reverse();
    }
    limits::spend(parts.len() / 2)?;
    limits::reserve(parts.len() * costs::SHORT_TEXT)?;
    Ok(parts.into_iter().collect())
}

fn words(text: &str, most: usize, from: End) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), from.trim(text, is_space));
    while !rest.is_empty() {
        let cut = match from {
            _ if words.len() + 1 == most => None,
            End::Start => rest.split_once(is_space),
            End::End => rest.rsplit_once(is_space).map(|(rest, word)| (word, rest)),
        };
        let (word, after) = cut.unwrap_or((rest, ""));
        words.push(word);
        rest = from.trim(after, is_space);
    }
    words
}

fn strip(this: &Object, args: Args, ends: &[End]) -> Result<Object> {
    let [characters] = args.bind(["chars"])?;
    let characters = characters.optional_string()?;
    let unwanted = |c| characters.map_or_else(|| is_space(c), |characters| characters.contains(c));
    Ok(ends
        .iter()
        .fold(this.string()?, |text, end| end.trim(text, unwanted))
        .into())
}

/// Binds `(wanted, start, end)`, and returns what is wanted, the part to search and its offset.
fn window(this: &Object, args: Args) -> Result<(Object, Object, usize)> {
    let [wanted, start, end] = args.bind(["sub", "start", "end"])?;
    let (part, skipped) = this.window(&start, &end)?;
    Ok((wanted.required()?.clone(), part, skipped))
}

fn has_affix(this: &Object, args: Args, end: End) -> Result<Object> {
    let (wanted, text, _) = window(this, args)?;
    let choices = wanted
        .as_shape(Shape::Tuple)
        .map(|choices| choices.to_vec());
    for affix in choices.unwrap_or_else(|| vec![wanted]) {
        if end.without(text.string()?, affix.string()?).is_some() {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn remove_affix(this: &Object, args: Args, end: End) -> Result<Object> {
    let text = this.string()?;
    Ok(end
        .without(text, args.single("affix")?.string()?)
        .unwrap_or(text)
        .into())
}

fn find(this: &Object, args: Args, from: End) -> Result<Option<usize>> {
    let (wanted, text, skipped) = window(this, args)?;
    let before = match from {
        End::Start => text.string()?.split_once(wanted.string()?),
        End::End => text.string()?.rsplit_once(wanted.string()?),
    };
    Ok(before.map(|(before, _)| skipped + before.chars().count()))
}

fn index(this: &Object, args: Args, from: End) -> Result<Object> {
    find(this, args, from)?.map_or_else(|| fail!("the text has no such part"), |at| Ok(at.into()))
}

fn count(this: &Object, args: Args) -> Result<Object> {
    let (wanted, text, _) = window(this, args)?;
    let count = text.string()?.matches(wanted.string()?).count();
    limits::exert(count * EFFORT_PER_MATCH).map(|()| count.into())
}

fn partition(this: &Object, args: Args, from: End) -> Result<Object> {
    let separator = args.single("sep")?;
    let (text, separator) = (this.string()?, separator.string()?);
    let around = |(before, after)| [before, separator, after];
    Ok(Shape::Tuple.of(match from {
        _ if separator.is_empty() => fail!("the separator is empty"),
        End::Start => text.split_once(separator).map_or([text, "", ""], around),
        End::End => text.rsplit_once(separator).map_or(["", "", text], around),
    }))
}

fn join(this: &Object, args: Args) -> Result<Object> {
    let mut joined = String::new();
    for (index, part) in args.single("iterable")?.members()?.iter().enumerate() {
        let (separator, part) = (if index == 0 { "" } else { this.string()? }, part.string()?);
        limits::check_text(joined.len() + separator.len() + part.len())?;
        joined.extend([separator, part]);
    }
    Ok(joined.into())
}

fn replace(this: &Object, args: Args) -> Result<Object> {
    let [old, new, count] = args.bind(["old", "new", "count"])?;
    let (text, old, new, count) = (this.string()?, old.string()?, new.string()?, limit(&count)?);
    let count = text.matches(old).take(count).count();
    limits::reserve_text(
        (text.len() - count * old.len()).saturating_add(count.saturating_mul(new.len())),
    )?;
    limits::exert(2 * count * EFFORT_PER_MATCH)?;
    Ok(text.replacen(old, new, count).into())
}
