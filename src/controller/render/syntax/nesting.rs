//! Pairs opening and closing tags, so that a mistake is reported with the line that opened it.

use crate::render::error::{Error, Result, fail};
use crate::value::suggest::did_you_mean;

/// Each tag that has a body, with the tag that ends it.
const PAIRS: &[(&str, &str)] = &[
    ("autoescape", "endautoescape"),
    ("block", "endblock"),
    ("call", "endcall"),
    ("filter", "endfilter"),
    ("for", "endfor"),
    ("if", "endif"),
    ("load_json", "endload"),
    ("load_text", "endload"),
    ("load_yaml", "endload"),
    ("macro", "endmacro"),
    ("profile", "endprofile"),
    ("set", "endset"),
    ("with", "endwith"),
];

const SINGLES: &[&str] = &[
    "break",
    "continue",
    "do",
    "elif",
    "else",
    "extends",
    "from",
    "import",
    "import_json",
    "import_text",
    "import_yaml",
    "include",
    "print",
];

/// The parser recurses once for each `elif`.
const MOST_BRANCHES: usize = 5_000;

#[derive(Default)]
pub struct Nesting(Vec<Open>);

struct Open {
    pair: (&'static str, &'static str),
    line: usize,
    /// The `elif` tags so far, here and in the tags around this one.
    branches: usize,
}

impl Nesting {
    pub fn see(&mut self, keyword: &str, line: usize) -> Result<()> {
        let innermost = self.0.last_mut();
        if let Some(&pair) = PAIRS.iter().find(|(start, _)| *start == keyword) {
            let branches = innermost.map_or(0, |open| open.branches);
            self.0.push(Open {
                pair,
                line,
                branches,
            });
        } else if PAIRS.iter().any(|(_, end)| *end == keyword) {
            match self.0.pop() {
                Some(open) if open.pair.1 == keyword => {}
                Some(Open { pair, line, .. }) => {
                    let (start, end) = pair;
                    fail!("found `{keyword}`, but the `{start}` on line {line} needs `{end}` first")
                }
                None => fail!("`{keyword}` has nothing to close"),
            }
        } else if let ("elif", Some(open)) = (keyword, innermost) {
            open.branches += 1;
            if open.branches > MOST_BRANCHES {
                fail!("an `if` has more than {MOST_BRANCHES} branches");
            }
        } else if !SINGLES.contains(&keyword) {
            let paired = PAIRS.iter().flat_map(|(start, end)| [start, end]);
            let hint = did_you_mean(keyword, paired.chain(SINGLES));
            return Err(Error::new(format!("there is no tag `{keyword}`")).hint(hint));
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.0.pop().map_or(Ok(()), |open| {
            let (start, end) = open.pair;
            Err(Error::new(format!("this `{start}` is never closed by `{end}`")).at(open.line))
        })
    }
}
