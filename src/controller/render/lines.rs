//! Which line of a file, as it was written, gave each line of what it rendered.

use std::collections::HashMap;
use std::sync::Arc;

use super::syntax::Source;
use crate::value::yaml;

/// The way back from a template's output to its text.
#[derive(Debug)]
pub struct Lines {
    pub written: Arc<str>,
    /// For each line of the output.
    origins: Vec<usize>,
}

impl Lines {
    /// Each of `marks` is an offset in `output`, with the line that printed from there on.
    pub fn new(written: Arc<str>, output: &str, marks: &[(usize, usize)]) -> Self {
        let mut start = 0;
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
        let origins = output.split_inclusive('\n').map(origin).collect();
        Self { written, origins }
    }

    /// A parser may stop on the line after the last.
    pub fn origin_of(&self, line: usize) -> Option<usize> {
        let origin = self.origins.get(line.checked_sub(1)?);
        origin.or(self.origins.last()).copied()
    }
}

/// The YAML that a file rendered to, for finding where its keys were written.
#[derive(Clone, Default)]
pub struct Outline(pub(super) Option<Source>);

impl Outline {
    /// The line of the key at `path`, or of the nearest one above it that stands on a line of its own.
    pub fn line_of(&self, path: &[&str]) -> Option<usize> {
        let levels = self.levels(path.split_last()?.1);
        let mut found = levels
            .iter()
            .zip(path)
            .filter_map(|(keys, key)| keys.get(*key));
        self.0.as_ref()?.written_line(*found.next_back()?)
    }

    /// The rendered lines of the keys at each level, from the top down `path` as far as that leads.
    /// What is indented below a key is a document too, unless it has an alias of something outside.
    fn levels(&self, path: &[&str]) -> Vec<HashMap<String, usize>> {
        let text = self.0.as_ref().map_or("", |source| &source.text);
        let lines = Vec::from_iter(text.split_inclusive('\n'));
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
