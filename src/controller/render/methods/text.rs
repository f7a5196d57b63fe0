//! The methods that classify text, change its case and pad it.

use super::{Spec, Table, format, is_space};
use crate::render::error::{Result, fail};
use crate::render::limits;
use crate::render::object::{Args, Dict, Object};

pub const METHODS: Table = &[
    ("format", |this, args| {
        format::fill(this.string()?, &args).map(Object::from)
    }),
    ("format_map", format_map),
    ("lower", |this, args| convert(this, args, str::to_lowercase)),
    ("upper", |this, args| convert(this, args, str::to_uppercase)),
    ("casefold", |this, args| {
        convert(this, args, |text| text.to_uppercase().to_lowercase())
    }),
    ("capitalize", |this, args| convert(this, args, capitalize)),
    ("title", |this, args| convert(this, args, title)),
    ("swapcase", |this, args| convert(this, args, swap_case)),
    ("center", center),
    ("ljust", |this, args| justify(this, args, '<')),
    ("rjust", |this, args| justify(this, args, '>')),
    ("zfill", zero_fill),
    ("expandtabs", expand_tabs),
    ("maketrans", translation_table),
    ("translate", translate),
    ("isalnum", |this, _| {
        consists_of(this, char::is_alphanumeric)
    }),
    ("isalpha", |this, _| consists_of(this, char::is_alphabetic)),
    ("isascii", |this, _| Ok(this.string()?.is_ascii().into())),
    ("isdecimal", |this, _| {
        consists_of(this, |c| c.is_ascii_digit())
    }),
    ("isdigit", |this, _| {
        consists_of(this, |c| c.is_ascii_digit() || "²³¹".contains(c))
    }),
    ("isidentifier", is_identifier),
    ("islower", |this, _| {
        is_unchanged_by(this, str::to_lowercase)
    }),
    ("isnumeric", |this, _| consists_of(this, char::is_numeric)),
    ("isprintable", |this, _| {
        Ok((!this.string()?.contains(char::is_control)).into())
    }),
    ("isspace", |this, _| consists_of(this, is_space)),
    ("istitle", |this, _| is_unchanged_by(this, title)),
    ("isupper", |this, _| {
        is_unchanged_by(this, str::to_uppercase)
    }),
];

fn format_map(this: &Object, args: Args) -> Result<Object> {
    let fields = Args::named(args.single("mapping")?.dict()?)?;
    format::fill(this.string()?, &fields).map(Object::from)
}

fn convert(this: &Object, args: Args, change: fn(&str) -> String) -> Result<Object> {
    args.none()?;
    Ok(change(this.string()?).into())
}

fn is_cased(character: char) -> bool {
    character.is_lowercase() || character.is_uppercase()
}

pub fn capitalize(text: &str) -> String {
    let mut rest = text.chars();
    let first = rest.next().into_iter().flat_map(char::to_uppercase);
    first.collect::<String>() + &rest.as_str().to_lowercase()
}

fn title(text: &str) -> String {
    text.split_inclusive(|c| !is_cased(c))
        .map(capitalize)
        .collect()
}

fn swap_case(text: &str) -> String {
    let swap = |c: char| match c.is_uppercase() {
        true => c.to_lowercase().to_string(),
        false => c.to_uppercase().to_string(),
    };
    text.chars().map(swap).collect()
}

fn consists_of(this: &Object, wanted: fn(char) -> bool) -> Result<Object> {
    let text = this.string()?;
    Ok((!text.is_empty() && text.chars().all(wanted)).into())
}

fn is_unchanged_by(this: &Object, change: fn(&str) -> String) -> Result<Object> {
    let text = this.string()?;
    Ok((text.contains(is_cased) && change(text) == text).into())
}

fn is_identifier(this: &Object, _: Args) -> Result<Object> {
    let starts_with_digit = this.string()?.starts_with(char::is_numeric);
    consists_of(
        this,
        if starts_with_digit {
            |_| false
        } else {
            |c| c == '_' || c.is_alphanumeric()
        },
    )
}

fn padding(args: Args, align: char) -> Result<Spec> {
    let [width, fill] = args.bind(["width", "fillchar"])?;
    let Ok(fill) = fill.string_or(" ")?.parse() else {
        fail!("`fillchar` must be one character");
    };
    Ok(Spec::padding(width.size()?, fill, align))
}

fn justify(this: &Object, args: Args, align: char) -> Result<Object> {
    padding(args, align)?
        .pad("", this.string()?, align)
        .map(Object::from)
}

fn center(this: &Object, args: Args) -> Result<Object> {
    let spec = padding(args, '^')?;
    let (mut text, length) = (this.string()?.to_owned(), this.len()?);
    // Unlike `format`, this method puts the odd character on the left when the width is odd.
    if spec.width > length && spec.width % 2 == 1 && length % 2 == 0 {
        text.insert(0, spec.fill);
    }
    spec.pad("", &text, '^').map(Object::from)
}

fn zero_fill(this: &Object, args: Args) -> Result<Object> {
    let [width] = args.bind(["width"])?;
    let text = this.string()?;
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    Spec::padding(width.size()?, '0', '=')
        .pad(sign, digits, '=')
        .map(Object::from)
}

fn expand_tabs(this: &Object, args: Args) -> Result<Object> {
    let [size] = args.bind(["tabsize"])?;
    let (size, mut expanded, mut column) = (size.size_or(8)?, String::new(), 0_usize);
    for character in this.string()?.chars() {
        if character == '\t' {
            let spaces = column.checked_rem(size).map_or(0, |used| size - used);
            limits::check_text(expanded.len().saturating_add(spaces))?;
            expanded.push_str(&" ".repeat(spaces));
            column += spaces;
        } else {
            expanded.push(character);
            column = if matches!(character, '\n' | '\r') {
                0
            } else {
                column + 1
            };
        }
    }
    Ok(expanded.into())
}

fn translation_table(_: &Object, args: Args) -> Result<Object> {
    let [from, to, dropped] = args.bind(["x", "y", "z"])?;
    let code = |member: Object| match member.as_str().map(str::parse::<char>) {
        Some(Ok(character)) => u32::from(character).into(),
        _ => member,
    };
    let from = from.required()?;
    let mut entries = match to.given() {
        None => from.dict()?.entries()?,
        Some(to) if to.len()? != from.len()? => fail!("the two texts differ in length"),
        Some(to) => from
            .members()?
            .into_iter()
            .zip(to.members()?.into_iter().map(code))
            .collect(),
    };
    entries.extend(
        dropped
            .string_or("")?
            .chars()
            .map(|c| (c.into(), Object::None)),
    );
    Dict::of(entries.into_iter().map(|(old, new)| (code(old), new))).map(Object::from)
}

fn translate(this: &Object, args: Args) -> Result<Object> {
    let (table, mut translated) = (args.single("table")?, String::new());
    for character in this.string()?.chars() {
        match table.dict()?.get(&u32::from(character).into())? {
            None => translated.push(character),
            Some(Object::None) => {}
            Some(Object::Int(code)) => {
                translated.extend(u32::try_from(code).ok().and_then(char::from_u32))
            }
            Some(text) => translated.push_str(text.string()?),
        }
        limits::check_text(translated.len())?;
    }
    Ok(translated.into())
}
