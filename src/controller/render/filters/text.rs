//! Filters that reshape text.

use super::Table;
use crate::render::error::{Result, fail};
use crate::render::limits;
use crate::render::methods::{call_on_text, capitalize, is_space, lines, percent_format};
use crate::render::object::{Args, Dict, Object, Shape};

pub const FILTERS: Table = &[
    ("capitalize", |text, args| {
        call_on_text(text, "capitalize", args)
    }),
    ("center", |text, mut args| {
        call_on_text(text, "center", Args::of([args.take("width").or(80)]))
    }),
    ("contains_whitespace", |text, _| {
        Ok(text.string()?.contains(is_space).into())
    }),
    ("format", format),
    ("indent", indent),
    ("lower", |text, args| call_on_text(text, "lower", args)),
    ("path_join", join_path),
    ("quote", shell_quote),
    ("replace", replace),
    ("safe", |text, _| text.text().map(Object::from)),
    ("skip", |_, _| Ok("".into())),
    ("string", |text, _| text.text().map(Object::from)),
    ("title", title),
    ("to_bytes", to_bytes),
    ("to_camelcase", camel_case),
    ("to_snake_case", snake_case),
    ("trim", |text, args| call_on_text(text, "strip", args)),
    ("truncate", truncate),
    ("upper", |text, args| call_on_text(text, "upper", args)),
    ("wordcount", count_words),
];

fn format(pattern: &Object, args: Args) -> Result<Object> {
    let values = match (args.positional.is_empty(), args.named.is_empty()) {
        (false, false) => fail!("the values must be all named, or none"),
        (true, false) => Dict::of(args.named)?.into(),
        (_, true) => Shape::Tuple.of(args.positional),
    };
    percent_format(&pattern.text()?, &values).map(Object::from)
}

fn replace(text: &Object, args: Args) -> Result<Object> {
    let [old, new, count] = args.bind(["old", "new", "count"])?;
    let [old, new] = [old.required()?.text()?, new.required()?.text()?].map(Object::from);
    call_on_text(text, "replace", Args::of([old, new, count.or(())]))
}

fn indent(text: &Object, args: Args) -> Result<Object> {
    let [width, first, blank] = args.bind(["width", "first", "blank"])?;
    let margin = match width.given() {
        Some(Object::Str(margin)) => margin.to_string(),
        _ => limits::check_text(width.size_or(4)?)
            .and(width.size_or(4))
            .map(|width| " ".repeat(width))?,
    };
    let (first, blank) = (first.flag()?, blank.flag()?);
    let mut indented = String::new();
    for (index, line) in lines(&format!("{}\n", text.string()?), false)?
        .into_iter()
        .enumerate()
    {
        let has_margin = if index == 0 {
            first
        } else {
            blank || !line.is_empty()
        };
        indented.extend([
            if index == 0 { "" } else { "\n" },
            if has_margin { &margin } else { "" },
            line,
        ]);
        limits::check_text(indented.len())?;
    }
    Ok(indented.into())
}

fn title(text: &Object, _: Args) -> Result<Object> {
    let ends_word = |c| is_space(c) || "-({[<".contains(c);
    Ok(text
        .text()?
        .split_inclusive(ends_word)
        .map(capitalize)
        .collect::<String>()
        .into())
}

fn truncate(value: &Object, args: Args) -> Result<Object> {
    let [length, cut_words, end, leeway] = args.bind(["length", "killwords", "end", "leeway"])?;
    let (length, end) = (length.size_or(255)?, end.string_or("...")?);
    let Some(room) = length.checked_sub(end.chars().count()) else {
        fail!("`length` is less than the length of `end`");
    };
    if value.len()? <= length.saturating_add(leeway.size_or(5)?) {
        return Ok(value.clone());
    }
    let kept: String = value.string()?.chars().take(room).collect();
    let whole_words = kept.rsplit_once(' ').map_or(&*kept, |(words, _)| words);
    Ok([
        if cut_words.flag()? {
            &kept
        } else {
            whole_words
        },
        end,
    ]
    .concat()
    .into())
}

fn count_words(text: &Object, _: Args) -> Result<Object> {
    let separates = |c: char| !c.is_alphanumeric() && c != '_';
    Ok(text
        .text()?
        .split(separates)
        .filter(|word| !word.is_empty())
        .count()
        .into())
}

/// Python's `shlex.quote`, whose exact output ends up in the names of states.
fn shell_quote(text: &Object, _: Args) -> Result<Object> {
    if !text.is_true()? {
        return Ok("''".into());
    }
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c);
    Ok(match text.string()? {
        safe if safe.chars().all(is_safe) => safe.into(),
        other => format!("'{}'", other.replace('\'', r#"'"'"'"#)).into(),
    })
}

fn to_bytes(text: &Object, args: Args) -> Result<Object> {
    match text {
        Object::Bytes(_) => Ok(text.clone()),
        other => call_on_text(&other.string()?.into(), "encode", args),
    }
}

fn camel_case(text: &Object, args: Args) -> Result<Object> {
    let [upper] = args.bind(["uppercamel"])?;
    let mut words = text.string()?.split('_');
    let first = if upper.flag()? { None } else { words.next() };
    Ok((first.unwrap_or_default().to_owned() + &words.map(capitalize).collect::<String>()).into())
}

fn snake_case(text: &Object, _: Args) -> Result<Object> {
    let (mut snake, mut previous) = (String::new(), None::<char>);
    let mut letters = text.string()?.chars().peekable();
    while let Some(letter) = letters.next() {
        let precedes_lower = letters.peek().is_some_and(|next| next.is_lowercase());
        if letter.is_uppercase()
            && previous.is_some_and(|last| last.is_lowercase() || precedes_lower)
        {
            snake.push('_');
        }
        snake.extend(letter.to_lowercase());
        previous = Some(letter);
    }
    Ok(snake.into())
}

/// Joins and normalises. Unlike Python's, a later part that is absolute does not start afresh.
fn join_path(first: &Object, mut args: Args) -> Result<Object> {
    args.remove("use_posixpath");
    let mut joined = first.string()?.to_owned();
    for part in &args.positional {
        let part = part.string()?;
        joined += if joined.is_empty() { "./" } else { "/" };
        joined += part;
        limits::check_text(joined.len())?;
    }
    let normal = crate::system::files::normalize(joined.as_ref());
    Ok(match normal.to_string_lossy() {
        path if path.is_empty() => ".".into(),
        path => path.into_owned().into(),
    })
}
