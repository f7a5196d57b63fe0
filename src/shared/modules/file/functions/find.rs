//! `file.find`.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use super::content::has_line;
use super::inspect::kind;
use super::owner::{account_id, account_name};
use crate::declare::Rest;
use crate::system::files::{self, Algorithm, FilePath, Mounts};
use crate::system::passwd::{Entry, Group, User};
use crate::system::text::Limit;
use crate::system::{Act, Result};
use crate::value::Value;
use crate::value::pattern::{self, Flags, Regex};
use crate::{arguments, refuse};

arguments! {
    /// Lists the paths at and below a path that pass all the given tests, sorted.
    ///
    /// ```sh
    /// salina '*' file.find /var/log name='*.gz' mtime=+30d print=path,size
    /// ```
    pub struct Find {
        /// Where to start. It may be a shell pattern.
        path: FilePath,
        /// The word `delete`, which means `delete=f`.
        args: Rest,
        /// A shell pattern for the name.
        name: Limit<String> = None,
        /// The same, in either case.
        iname: Limit<String> = None,
        /// A regular expression for the start of the name.
        regex: Limit<String> = None,
        /// The same, in either case.
        iregex: Limit<String> = None,
        /// Any of the letters `b`, `c`, `d`, `f`, `l`, `p` and `s`.
        r#type: Limit<String> = None,
        /// Owners, separated by commas.
        owner: Limit<String> = None,
        /// Groups, separated by commas.
        group: Limit<String> = None,
        /// A size such as `10k`, with `+` for at least or `-` for at most.
        size: Limit<String> = None,
        /// An age such as `1w3d`, with `-` for at most. A bare number is days.
        mtime: Limit<String> = None,
        /// A regular expression for a line of the content.
        grep: Limit<String> = None,
        /// The fewest levels below the start.
        mindepth: usize = 0,
        /// The most levels below the start.
        maxdepth: Option<usize>,
        /// What to give for each: `path`, `name`, `type`, `size`, `mode`, `mtime`, `user`, `group`, `md5`.
        print: String = "path",
        /// Removes what is found and has one of these types, or any for `a`.
        delete: Option<String>,
        /// Lists what `delete` would remove, and removes nothing.
        test: bool = false,
    }
    lacks ["exec"]
}

type Test<'a> = Box<dyn Fn(&Path, &Metadata) -> Result<bool> + 'a>;

pub fn find(machine: &Act, mut wanted: Find) -> Result<Vec<Value>> {
    if wanted.args.0.iter().any(|word| word == "delete") {
        wanted.delete = Some("f".into());
    }
    let tests = wanted.tests()?;
    let mut found = Vec::new();
    for top in files::glob(&wanted.path) {
        let deletes_below = wanted.delete.is_some() && top.is_dir();
        let mounts = deletes_below.then(|| Mounts::below(&top)).transpose()?;
        // As with the `find` program, an unreadable directory does not end the search.
        let below = files::walk(&top, wanted.maxdepth).flatten();
        let itself = top.symlink_metadata().map(|entry| (top.clone(), entry));
        for (path, entry) in itself.into_iter().chain(below) {
            let depth = path.strip_prefix(&top).into_iter().flatten().count();
            let mut passes = depth >= wanted.mindepth;
            for test in &tests {
                passes = passes && test(&path, &entry)?;
            }
            if passes {
                if let Some(mounts) = &mounts {
                    mounts.keep_out(&path, "delete", "Start there to delete in it")?;
                }
                let row = wanted.row(&path, &followed(&path, &entry))?;
                found.push((row, path));
            }
        }
    }
    if wanted.delete.is_some() && !wanted.test {
        let mut paths = found.iter().map(|(_, path)| path);
        paths.try_for_each(|path| files::check_removal(path))?;
        for (_, path) in &found {
            machine.remove(&std::path::absolute(path).unwrap_or_default())?;
        }
    }
    let mut rows: Vec<_> = found.into_iter().map(|(row, _)| row).collect();
    rows.sort_by_cached_key(|row| {
        let key = |cell: &Value| (cell.as_int(), cell.to_string());
        Vec::from_iter(row.as_items().iter().map(key))
    });
    Ok(rows)
}

/// Salt tests what a symlink points to.
fn followed(path: &Path, entry: &Metadata) -> Metadata {
    let target = entry.is_symlink().then(|| path.metadata().ok()).flatten();
    target.unwrap_or_else(|| entry.clone())
}

fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ']).filter(|word| !word.is_empty())
}

fn ids<T: Entry>(names: &str) -> Result<Vec<Option<u32>>> {
    words(names)
        .map(|name| account_id::<T>(Some(name)))
        .collect()
}

fn on_target<'a>(test: impl Fn(&Metadata) -> bool + 'a) -> Test<'a> {
    Box::new(move |path, entry| Ok(test(&followed(path, entry))))
}

impl Find {
    /// The cheapest come first.
    fn tests(&self) -> Result<Vec<Test<'_>>> {
        for (name, test) in [
            ("name", &self.name),
            ("iname", &self.iname),
            ("regex", &self.regex),
            ("iregex", &self.iregex),
            ("type", &self.r#type),
            ("owner", &self.owner),
            ("group", &self.group),
            ("size", &self.size),
            ("mtime", &self.mtime),
            ("grep", &self.grep),
        ] {
            test.forbid_blank(name, "every path would pass that test")?;
        }
        let mut tests: Vec<Test> = Vec::new();
        if let Some(glob) = self.name.get() {
            tests.push(Box::new(|path, _| Ok(pattern::glob(glob, &name_of(path)))));
        }
        if let Some(glob) = self.iname.text().map(str::to_lowercase) {
            let test = move |path: &Path| pattern::glob(&glob, &name_of(path).to_lowercase());
            tests.push(Box::new(move |path, _| Ok(test(path))));
        }
        for (regex, ignore_case) in [(&self.regex, false), (&self.iregex, true)] {
            let Some(regex) = regex.get() else { continue };
            let flags = Flags {
                ignore_case,
                ..Flags::default()
            };
            let regex = Regex::new(regex, flags)?;
            let test = move |path: &Path| Ok(regex.match_start(&name_of(path))?.is_some());
            tests.push(Box::new(move |path, _| test(path)));
        }
        for letters in self.r#type.get().into_iter().chain(&self.delete) {
            if letters.contains(|letter| !"abcdflps, ".contains(letter)) {
                refuse!("{letters} is no type of file");
            }
            let is_listed = |found: &Metadata| letters.contains(kind(found.file_type()).1);
            tests.push(Box::new(move |path, entry| {
                Ok(letters.contains('a') || is_listed(entry) || is_listed(&followed(path, entry)))
            }));
        }
        if let Some(uids) = self.owner.text().map(ids::<User>).transpose()? {
            tests.push(on_target(move |found| uids.contains(&Some(found.uid()))));
        }
        if let Some(gids) = self.group.text().map(ids::<Group>).transpose()? {
            tests.push(on_target(move |found| gids.contains(&Some(found.gid()))));
        }
        if let Some(size) = self.size.get() {
            let Some(sizes) = sizes(size) else {
                refuse!("{size} is no size");
            };
            tests.push(on_target(move |found| {
                sizes.contains(&(found.len() as f64))
            }));
        }
        if let Some(age) = self.mtime.get() {
            let Some(seconds) = seconds(age.trim_start_matches(['+', '-'])) else {
                refuse!("{age} is no length of time");
            };
            let now = SystemTime::now().duration_since(UNIX_EPOCH);
            let limit = now.unwrap_or_default().as_secs_f64() - seconds;
            let is_newer = move |found: &Metadata| found.mtime() as f64 > limit;
            tests.push(on_target(move |found| {
                is_newer(found) == age.starts_with('-')
            }));
        }
        if let Some(regex) = self.grep.get() {
            let regex = Regex::new(regex, Flags::default())?;
            tests.push(Box::new(move |path, _| {
                Ok(path.is_file() && has_line(path, &regex, "")?)
            }));
        }
        Ok(tests)
    }

    fn row(&self, path: &Path, found: &Metadata) -> Result<Value> {
        let mut cells = Vec::<Value>::new();
        for field in words(&self.print) {
            cells.push(match field {
                "path" => path.into(),
                "name" => name_of(path).into_owned().into(),
                "type" => kind(found.file_type()).1.into(),
                "size" => found.len().into(),
                "mode" => (found.mode() & 0o777).into(),
                "mtime" => found.mtime().into(),
                "user" => account_name::<User>(found.uid()),
                "group" => account_name::<Group>(found.gid()),
                "md5" if found.is_file() => Algorithm::Md5.of_file(path)?.digits.into(),
                "md5" => "".into(),
                other => refuse!("file.find cannot print {other}"),
            });
        }
        Ok(match cells.len() {
            1 => cells.remove(0),
            _ => cells.into(),
        })
    }
}

fn sizes(text: &str) -> Option<std::ops::RangeInclusive<f64>> {
    let text = text.trim().to_lowercase();
    let unit = text.chars().next_back().and_then(|last| "bkmgt".find(last));
    let number = text.trim_start_matches(['+', '-']);
    let number = number[..number.len() - unit.map_or(0, |_| 1)].trim();
    let unit = 1024_f64.powi(unit.unwrap_or_default() as i32);
    let size = number.parse::<f64>().ok()? * unit;
    Some(match text.chars().next() {
        Some('+') => size..=f64::MAX,
        Some('-') => 0.0..=size,
        _ => size..=size + unit - 1.0,
    })
}

fn seconds(text: &str) -> Option<f64> {
    const DAY: f64 = 86_400.0;
    let part = |part: &str| {
        let number = part.trim_end_matches(char::is_alphabetic);
        let unit = match part.get(number.len()..)? {
            "w" => 7.0 * DAY,
            "d" | "" => DAY,
            "h" => 3600.0,
            "m" => 60.0,
            "s" => 1.0,
            _ => return None,
        };
        Some(number.trim().parse::<f64>().ok()? * unit)
    };
    let text = Some(text.trim().to_lowercase()).filter(|text| !text.is_empty())?;
    text.split_inclusive(char::is_alphabetic).map(part).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_malformed_limit_does_not_match_every_file() {
        assert_eq!(sizes("+10m"), Some(10_485_760.0..=f64::MAX));
        assert_eq!(sizes("+10mb"), None);
        assert_eq!(seconds("1d 2h"), Some(93_600.0));
        assert_eq!(seconds(""), None);
    }
}
