//! Reading what Python's `configparser` reads, for a merge.

use indexmap::IndexMap;

use crate::value::{Map, Value};

/// Each section gets the `defaults` that it lacks, and they fill its `%(name)s`. Any other such
/// reference and the section `DEFAULT` stay as written, for the program that reads the file.
pub fn load(text: &str, defaults: &Map) -> Result<Value, String> {
    let mut sections = IndexMap::<&str, IndexMap<String, String>>::new();
    let mut option_indent = 0;
    let mut gap = 0;
    for (line, number) in text.lines().zip(1..) {
        let (bare, indent) = (line.trim(), line.len() - line.trim_start().len());
        gap += usize::from(bare.is_empty());
        if bare.is_empty() || bare.starts_with(['#', ';']) {
            continue;
        }
        let breaks = "\n".repeat(std::mem::take(&mut gap) + 1);
        let last = sections
            .last_mut()
            .and_then(|(_, options)| options.last_mut());
        let heading = bare
            .strip_prefix('[')
            .and_then(|rest| rest.rsplit_once(']'));
        let is_new = if let Some((_, value)) = last.filter(|_| indent > option_indent) {
            value.extend([&breaks, bare]);
            true
        } else if let Some((name, _)) = heading {
            sections.insert(name, IndexMap::new()).is_none()
        } else if let Some(((_, options), (key, value))) =
            sections.last_mut().zip(bare.split_once(['=', ':']))
        {
            option_indent = indent;
            options
                .insert(key.trim().to_lowercase(), value.trim().into())
                .is_none()
        } else {
            return Err(format!(
                "line {number} is no heading, nor an option of a section"
            ));
        };
        if !is_new {
            return Err(format!("line {number} repeats a section or an option"));
        }
    }
    let filled = |(name, mut options): (&str, IndexMap<String, String>)| {
        for (key, default) in defaults {
            let key = key.to_string().to_lowercase();
            let reference = format!("%({key})s");
            let known = options.entry(key).or_insert(default.to_string()).clone();
            for value in options.values_mut() {
                *value = value.replace(&reference, &known);
            }
        }
        (name.to_owned(), Map::from_iter(options))
    };
    Ok(Value::Map(sections.into_iter().map(filled).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn fills_in_only_the_defaults_that_are_given() {
        let text = "[web]\nRoot: %(base)s/%(site)s\n# note\nhosts = a\n\tb\n";
        let web = map! {"root" => "/srv/%(site)s", "hosts" => "a\nb", "base" => "/srv"};
        assert_eq!(
            load(text, &map! {"base" => "/srv"}),
            Ok(map! {"web" => web}.into())
        );
    }

    #[test]
    fn refuses_what_a_merge_would_lose() {
        for text in [
            "a = 1\n",
            "[s]\nflag\n",
            "[s]\na = 1\na = 2\n",
            "[s]\n[s]\n",
        ] {
            assert!(load(text, &Map::new()).is_err(), "{text}");
        }
    }
}
