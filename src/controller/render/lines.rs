//! Which line of a file, as it was written, gave each line of what it rendered.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::syntax::Source;
use crate::memo::Memo;
use crate::value::yaml;

/// The way back from a template's output to its text.
#[derive(Debug)]
pub struct Lines {
    pub written: Arc<str>,
    /// Each is an offset in the output, with the line that printed from there on.
    marks: Vec<(usize, usize)>,
    /// For each line of the output.
    origins: OnceLock<Vec<usize>>,
}

impl Lines {
    pub fn new(written: Arc<str>, marks: Vec<(usize, usize)>) -> Self {
        Self {
            written,
            marks,
            origins: OnceLock::new(),
        }
    }

    /// For those of two outputs that are the same.
    pub fn is_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.written, &other.written) && self.marks == other.marks
    }

    fn find_origins(&self, output: &str) -> Vec<usize> {
        let (mut start, marks) = (0, &self.marks);
        let origin = |line: &str| {
            // A line's indentation may be left over from around a tag further up.
            let text = line.trim_start();
            let first = start
                + if text.is_empty() {
                    0
                } else {
                    line.len() - text.len()
                };
            start += line.len();
            let after = marks.partition_point(|(offset, _)| *offset <= first);
            marks[..after].last().map_or(1, |(_, line)| *line)
        };
        output.split_inclusive('\n').map(origin).collect()
    }

    /// `output` is the text that was marked. A parser may stop on the line after the last.
    pub fn origin_of(&self, output: &str, line: usize) -> Option<usize> {
        let origins = self.origins.get_or_init(|| self.find_origins(output));
        let origin = origins.get(line.checked_sub(1)?);
        origin.or(origins.last()).copied()
    }
}

/// The YAML that a file rendered to, for finding where its keys were written.
#[derive(Clone, Default)]
pub struct Outline(Option<Arc<Outlined>>);

struct Outlined {
    source: Source,
    /// By the path, since many keys below one may be asked for.
    levels: Memo<Vec<String>, Arc<Levels>>,
}

type Levels = Vec<HashMap<String, usize>>;

impl Outline {
    pub(super) fn of(source: Source) -> Self {
        let levels = Memo::default();
        Self(Some(Arc::new(Outlined { source, levels })))
    }

    /// The line of the key at `path`, or of the nearest one above it that stands on a line of its own.
    pub fn line_of(&self, path: &[&str]) -> Option<usize> {
        let (outlined, above) = (self.0.as_ref()?, path.split_last()?.1);
        let key = above.iter().map(|key| key.to_string()).collect();
        let levels = outlined.levels.get(key, || outlined.levels(above).into());
        let mut found = levels
            .iter()
            .zip(path)
            .filter_map(|(keys, key)| keys.get(*key));
        outlined.source.written_line(*found.next_back()?)
    }
}

impl Outlined {
    /// The rendered lines of the keys at each level, from the top down `path` as far as that leads.
    /// What is indented below a key is a document too, unless it has an alias of something outside.
    fn levels(&self, path: &[&str]) -> Levels {
        let lines = Vec::from_iter(self.source.text.split_inclusive('\n'));
        let (mut levels, mut block, mut path) = (Vec::new(), 0..lines.len(), path.iter());
        while let Some(Ok(document)) =
            (lines.get(block.clone())).map(|block| yaml::load_document(&block.concat()))
        {
            let mut keys = document.key_lines;
            keys.values_mut().for_each(|line| *line += block.start);
            let below = path.next().and_then(|key| keys.get(*key)).map(|&line| {
                let next = keys.values().filter(|other| **other > line).min();
                line..next.map_or(block.end, |next| next - 1)
            });
            levels.push(keys);
            match below {
                Some(below) => block = below,
                None => break,
            }
        }
        levels
    }
}
