//! `file.blockreplace`, and `file.accumulated`, which feeds it and templates.

use std::cell::RefCell;
use std::collections::HashSet;

use super::edit::{WOULD_CHANGE, plan_plainly, require_file};
use crate::modules::file::arguments::Pieces;
use crate::modules::file::replace::Saving;
use crate::modules::{Context, Plan};
use crate::system::Result;
use crate::system::files::{FilePath, TextFile};
use crate::value::pattern::{Flags, Regex};
use crate::value::{Map, Value};
use crate::{arguments, refuse};

arguments! {
    /// Gathers text for the state that manages a file, whose template sees it in `accumulator`.
    ///
    /// ```yaml
    /// allow-office:
    ///   file.accumulated:
    ///     - name: rules
    ///     - filename: /etc/hosts.allow
    ///     - text: 'sshd: 192.0.2.0/24'
    ///     - require_in: [{file: /etc/hosts.allow}]
    /// ```
    pub struct Accumulated {
        /// The accumulator.
        name: String,
        /// The file that it is for.
        filename: FilePath as AccumulatesFor,
        /// The text to add, or a list. Each piece is kept once.
        text: Vec<Value> as Accumulated,
    }
}

/// Which state reads which accumulator: the file, the accumulator and the state's ID.
#[derive(Default)]
struct Readers(RefCell<HashSet<[String; 3]>>);

/// Touches nothing on the host, and so gathers in a preview too.
pub fn accumulated(context: &Context, state: Accumulated) -> Result<Plan> {
    let (name, filename) = (state.name, state.filename.to_string());
    if state.text.is_empty() {
        refuse!("No text supplied for accumulator");
    }
    let readers = (context.dependants)();
    if readers.is_empty() {
        let (sls, id) = (context.sls, context.id);
        refuse!("Orphaned accumulator {name} in {sls}:{id}");
    }
    let readers = (readers.into_iter()).map(|id| [filename.clone(), name.clone(), id]);
    context.note::<Readers>().0.borrow_mut().extend(readers);

    let mut comment = String::new();
    let mut all = context.accumulators.borrow_mut();
    if let Value::Map(of_file) = all.entry(&filename).or_insert(Map::new().into())
        && let Value::List(pieces) = of_file.entry(&name).or_insert(Value::List(Vec::new()))
    {
        for piece in state.text {
            if !pieces.contains(&piece) {
                pieces.push(piece);
                comment = format!("Accumulator {name} for file {filename} was charged by text");
            }
        }
    }
    Ok(Plan::unchanged(comment))
}

/// The pieces gathered for the running state, or if none are, all those for its file.
fn gathered(context: &Context, filename: &str) -> Vec<String> {
    let all = context.accumulators.borrow();
    let of_file = all.get(filename).and_then(Value::as_map);
    let readers = context.note::<Readers>();
    let (own, others): (Vec<_>, Vec<_>) = of_file.into_iter().flatten().partition(|(name, _)| {
        let key = [filename.into(), name.to_string(), context.id.into()];
        readers.0.borrow().contains(&key)
    });
    let chosen = if own.is_empty() { others } else { own };
    let pieces = chosen.into_iter().flat_map(|(_, pieces)| pieces.as_items());
    pieces.map(Value::to_string).collect()
}

arguments! {
    /// Sets the text between two marker lines.
    ///
    /// ```yaml
    /// /etc/hosts:
    ///   file.blockreplace:
    ///     - marker_start: '# cluster start'
    ///     - marker_end: '# cluster end'
    ///     - content: 192.0.2.10 db1
    ///     - append_if_not_found: True
    /// ```
    pub struct Blockreplace {
        /// The file.
        name: FilePath,
        /// Text on the line before the block.
        marker_start: String = "#-- start managed zone --",
        /// Text on the line after the block.
        marker_end: String = "#-- end managed zone --",
        /// The block. Accumulated text and sources follow it.
        content: String = "",
        pieces: Pieces as Included,
        /// Adds a missing block at the end.
        append_if_not_found: bool = false,
        /// Adds a missing block at the start.
        prepend_if_not_found: bool = false,
        /// Adds a missing block before the first line that this regular expression finds.
        insert_before_match: Option<String>,
        /// Adds a missing block after such a line.
        insert_after_match: Option<String>,
        /// Whether a newline is added to the block. By default, if it ends without one.
        append_newline: Option<bool>,
        saving: Saving as Included,
    }
}

pub fn validate(state: &Blockreplace) -> Result<()> {
    state.name.require_absolute()?;
    let places = [
        state.append_if_not_found,
        state.prepend_if_not_found,
        state.insert_before_match.is_some(),
        state.insert_after_match.is_some(),
    ];
    if places.into_iter().filter(|&given| given).count() > 1 {
        refuse!(
            "Only one of append_if_not_found, prepend_if_not_found, insert_before_match, and \
             insert_after_match is permitted"
        );
    }
    if state.marker_start.is_empty() || state.marker_end.is_empty() {
        refuse!("marker_start and marker_end cannot be empty");
    }
    Ok(())
}

pub fn blockreplace(context: &Context, state: Blockreplace) -> Result<Plan> {
    require_file(&state.name)?;
    let file = TextFile::read(&state.name, None)?;
    let block = state.block(context)?.replace("\r\n", "\n");
    let block = block.replace('\n', file.newline());
    let new = match state.refill(&file.text, &block, file.newline())? {
        Some(new) => new,
        None => state.insert(&file, &block)?,
    };
    if state
        .refill(&new, &block, file.newline())
        .ok()
        .flatten()
        .as_ref()
        != Some(&new)
    {
        refuse!(
            "The block would not be found again: its content holds `marker_end`, or a marker has \
             several lines. Choose markers that stand nowhere else"
        );
    }
    Ok(plan_plainly(file, new, state.saving, WOULD_CHANGE))
}

/// Where a marker stands in a line. One that ends in mid-word does not count, so `# end` is not
/// in `# endpoints`, nor `# begin app` in `# begin app-2`.
fn find_marker(line: &str, marker: &str) -> Option<usize> {
    let marker = marker.trim_end_matches('\n');
    let is_whole = |start: &usize| {
        let rest = &line[start + marker.len()..];
        let rest = rest.strip_prefix(['-', '.', '_']).unwrap_or(rest);
        !(marker.ends_with(char::is_alphanumeric) && rest.starts_with(char::is_alphanumeric))
    };
    let mut starts = line.match_indices(marker).map(|(start, _)| start);
    starts.find(is_whole)
}

impl Blockreplace {
    fn block(&self, context: &Context) -> Result<String> {
        let mut block = self.content.clone();
        for piece in gathered(context, &self.name.to_string()) {
            if !block.is_empty() {
                block.push('\n');
            }
            block += &piece;
        }
        block.extend(self.pieces.read(context, &self.name)?);
        if self.append_newline.unwrap_or(!block.ends_with('\n')) {
            block.push('\n');
        }
        Ok(block)
    }

    /// The text with the block between each pair of markers, if there is one.
    fn refill(&self, text: &str, block: &str, newline: &str) -> Result<Option<String>> {
        let mut new = String::new();
        let (mut is_inside, mut is_found) = (false, false);
        for line in text.split_inclusive('\n') {
            if !is_inside {
                new += line;
                is_inside = find_marker(line, &self.marker_start).is_some();
            } else if let Some(end) = find_marker(line, &self.marker_end) {
                let marker = line[end..].trim_end_matches(['\r', '\n']);
                new.extend([block, marker, newline]);
                (is_inside, is_found) = (false, true);
            }
        }
        if is_inside {
            refuse!("Unterminated marked block. End of file reached before marker_end.");
        }
        Ok(is_found.then_some(new))
    }

    fn insert(&self, file: &TextFile, block: &str) -> Result<String> {
        let newline = file.newline();
        let [start, end] = [&self.marker_start, &self.marker_end].map(|m| m.trim_end_matches('\n'));
        let marked = [start, newline, block, end, newline].concat();
        if self.prepend_if_not_found {
            return Ok(marked + &file.text);
        }
        let mut text = file.terminated();
        if self.append_if_not_found {
            return Ok(text + &marked);
        }
        let (before, after) = (&self.insert_before_match, &self.insert_after_match);
        if let Some(pattern) = before.as_ref().or(after.as_ref()) {
            let regex = Regex::new(pattern, Flags::default())?;
            let mut offset = 0;
            for line in file.terminated().split_inclusive('\n') {
                if regex.search(line)?.is_some() {
                    let past = after.as_ref().map_or(0, |_| line.len());
                    text.insert_str(offset + past, &marked);
                    return Ok(text);
                }
                offset += line.len();
            }
        }
        refuse!("Cannot edit marked block. Markers were not found in file.")
    }
}
