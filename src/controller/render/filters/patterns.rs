//! Filters that take a regular expression.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::Table;
use crate::render::error::{Error, Result};
use crate::render::limits::{self, costs};
use crate::render::object::{Arg, Args, Object, Shape};
use crate::value::pattern::{self, Flags, Match, Regex};

pub const FILTERS: Table = &[
    ("regex_replace", replace),
    ("regex_search", |text, args| {
        groups(text, args, Regex::search)
    }),
    ("regex_match", |text, args| {
        groups(text, args, Regex::match_start)
    }),
    ("regex_escape", |text, _| {
        Ok(pattern::escape(text.string()?).into())
    }),
    ("check_whitelist_blacklist", is_allowed),
];

/// Compiling costs far more than matching, and a template uses the same few patterns many times.
const MOST_COMPILED: usize = 256;

fn compile(pattern: &str, ignore_case: bool, multiline: bool) -> Result<Rc<Regex>> {
    type Compiled = HashMap<(String, bool, bool), Rc<Regex>>;
    thread_local!(static COMPILED: RefCell<Compiled> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        let key = (pattern.to_owned(), ignore_case, multiline);
        if let Some(regex) = compiled.get(&key) {
            return Ok(regex.clone());
        }
        limits::spend(200)?;
        costs::list(pattern.len(), costs::COLLECTION)?;
        let flags = Flags {
            ignore_case,
            multiline,
            ..Flags::default()
        };
        let regex = Rc::new(Regex::new(pattern, flags).map_err(Error::new)?);
        if compiled.len() == MOST_COMPILED {
            compiled.clear();
        }
        compiled.insert(key, regex.clone());
        Ok(regex)
    })
}

fn regex(args: Args) -> Result<Rc<Regex>> {
    let [pattern, ignore_case, multiline] = args.bind(["rgx", "ignorecase", "multiline"])?;
    compile(pattern.string()?, ignore_case.flag()?, multiline.flag()?)
}

pub fn matches(text: &Object, args: Args) -> Result<bool> {
    costs::search(text.string()?.len())?;
    Ok(regex(args)?
        .match_start(text.string()?)
        .map_err(Error::new)?
        .is_some())
}

type Search = for<'t> fn(&Regex, &'t str) -> Result<Option<Match<'t>>, pattern::Error>;

fn groups(text: &Object, args: Args, search: Search) -> Result<Object> {
    Ok(
        match search(&*regex(args)?, text.string()?).map_err(Error::new)? {
            None => Object::None,
            Some(found) if found.groups().is_empty() => Shape::Tuple.of([found.as_str()]),
            Some(found) => Shape::Tuple.of(found.groups()),
        },
    )
}

fn replace(text: &Object, args: Args) -> Result<Object> {
    let [pattern, new, ignore_case, multiline] =
        args.bind(["rgx", "val", "ignorecase", "multiline"])?;
    let regex = compile(pattern.string()?, ignore_case.flag()?, multiline.flag()?)?;
    let (text, new) = (text.string()?, new.string()?);
    // Each character of the replacement is parsed into a piece.
    costs::list(new.len(), 0)?;
    let match_size = costs::SHORT_TEXT + 24 * regex.group_count();
    // Matches are counted only when there could be enough of them to pass a limit.
    let worst = (text.len() + 1).saturating_mul(new.len() + match_size);
    if worst > limits::room() / 8 {
        let most = limits::room() / (2 * match_size) + 1;
        let (rest, count) = regex.sub("", text, most).map_err(Error::new)?;
        limits::reserve(count * 2 * match_size)?;
        limits::check_text(count.saturating_mul(new.len()))?;
        let references = new.matches('\\').count();
        limits::reserve((text.len() - rest.len()).saturating_mul(2 * references))?;
    }
    Ok(regex.sub(new, text, 0).map_err(Error::new)?.0.into())
}

fn is_allowed(value: &Object, args: Args) -> Result<Object> {
    let [allowed, refused] = args.bind(["whitelist", "blacklist"])?;
    let value = value.string()?;
    let is_refused = refused.flag()? && is_listed(value, &refused)?;
    Ok((!is_refused && (!allowed.flag()? || is_listed(value, &allowed)?)).into())
}

/// Whether any pattern in `list` matches all of `value`, as a glob or as a regular expression.
fn is_listed(value: &str, list: &Arg) -> Result<bool> {
    let patterns = match list.required()? {
        single @ Object::Str(_) => vec![single.clone()],
        several => several.members()?,
    };
    Ok(patterns.iter().filter_map(Object::as_str).any(|pattern| {
        let as_regex = || {
            compile(&format!(r"\A{pattern}\Z"), false, false)
                .ok()?
                .search(value)
                .ok()?
        };
        pattern::glob(pattern, value) || as_regex().is_some()
    }))
}
