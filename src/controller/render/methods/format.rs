//! Python's `str.format`.

use super::Spec;
use crate::render::error::{Error, Result, fail};
use crate::render::limits;
use crate::render::object::{Args, Object, Undefined};

pub fn fill(pattern: &str, args: &Args) -> Result<String> {
    Filler { args, next: 0 }.fill(pattern)
}

struct Filler<'a> {
    args: &'a Args,
    /// The argument that the next `{}` takes.
    next: usize,
}

impl Filler<'_> {
    fn fill(&mut self, mut rest: &str) -> Result<String> {
        let _level = limits::descend()?;
        let mut out = String::new();
        while let Some(start) = rest.find(['{', '}']) {
            out.push_str(&rest[..start]);
            let (brace, after) = rest[start..].split_at(1);
            if let Some(after) = after.strip_prefix(brace) {
                out.push_str(brace);
                rest = after;
                continue;
            }
            let Some(end) = closing_brace(after).filter(|_| brace == "{") else {
                fail!(
                    "a `{brace}` in the format has no partner; write `{brace}{brace}` for a brace"
                );
            };
            out.push_str(&self.field(&after[..end])?);
            limits::check_text(out.len())?;
            rest = &after[end + 1..];
        }
        Ok(out + rest)
    }

    /// `field` is `path!conversion:spec`.
    fn field(&mut self, field: &str) -> Result<String> {
        let mut in_brackets = false;
        let end = field.find(|c| {
            in_brackets = c == '[' || (in_brackets && c != ']');
            !in_brackets && matches!(c, '!' | ':')
        });
        let (path, rest) = field.split_at(end.unwrap_or(field.len()));
        let (conversion, spec) = rest.split_once(':').unwrap_or((rest, ""));
        let value = self.look_up(path)?;
        let value = match conversion {
            "" => value,
            "!s" => value.text()?.into(),
            "!r" | "!a" => value.repr()?.into(),
            other => fail!("`{other}` is not a conversion"),
        };
        match self.fill(spec)?.as_str() {
            "" => Ok(value.text()?.to_string()),
            spec => Spec::parse(spec)?.apply(&value),
        }
    }

    /// `path` is an argument's name or number, followed by `.name` and `[key]` steps.
    fn look_up(&mut self, path: &str) -> Result<Object> {
        fn next_step(path: &str) -> (&str, &str) {
            path.split_at(path.find(['.', '[']).unwrap_or(path.len()))
        }
        let (name, mut rest) = next_step(path);
        let mut value = self.argument(name)?;
        while !rest.is_empty() {
            if let Some((name, after)) = rest.strip_prefix('.').map(next_step) {
                let missing = || Undefined::member(&value, None, &name.into());
                (value, rest) = (value.attribute(name)?.unwrap_or_else(missing), after);
            } else if let Some((key, after)) =
                rest.strip_prefix('[').and_then(|r| r.split_once(']'))
            {
                let key = key
                    .parse::<usize>()
                    .map_or_else(|_| key.into(), Object::from);
                (value, rest) = (value.item_or_undefined(&key)?, after);
            } else {
                fail!("`{path}` is not the name of a field");
            }
        }
        Ok(value)
    }

    fn argument(&mut self, name: &str) -> Result<Object> {
        let found = if name.is_empty() {
            self.next += 1;
            self.args.positional.get(self.next - 1)
        } else if let Ok(index) = name.parse::<usize>() {
            self.args.positional.get(index)
        } else {
            let mut named = self.args.named.iter();
            named
                .find(|(key, _)| &**key == name)
                .map(|(_, value)| value)
        };
        found
            .cloned()
            .ok_or_else(|| Error::new(format!("there is no argument for `{{{name}}}`")))
    }
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 1;
    text.find(|c| {
        open += i32::from(c == '{') - i32::from(c == '}');
        open == 0
    })
}
