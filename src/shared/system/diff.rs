//! Unified diffs as Python writes them.
//!
//! Python matches the longest common run of lines first, and then what lies on either side of it.
//! That is not always the shortest diff, but it is the one that Salt's users know.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;

const CONTEXT: usize = 3;

/// Comparisons after which the search gives up, and shows what is left as wholly replaced.
const EFFORT: usize = 20_000_000;

/// The diff between two texts, with no file names in its header. Empty if they are the same.
pub fn unified(old: &str, new: &str) -> String {
    unified_named(old, new, "", "")
}

pub fn unified_named(old: &str, new: &str, old_name: &str, new_name: &str) -> String {
    let old: Vec<_> = old.split_inclusive('\n').collect();
    let new: Vec<_> = new.split_inclusive('\n').collect();
    let edits = edits(&old, &new);
    if edits.is_empty() {
        return String::new();
    }
    let mut text = format!("--- {old_name}\n+++ {new_name}\n");
    for hunk in edits.chunk_by(|one, next| next.old.start - one.old.end <= 2 * CONTEXT) {
        write_hunk(&mut text, hunk, &old, &new);
    }
    super::files::legible(&text)
}

/// Lines of the old text, and the lines of the new one that take their place.
#[derive(Clone)]
struct Edit {
    old: Range<usize>,
    new: Range<usize>,
}

fn write_hunk(text: &mut String, hunk: &[Edit], old: &[&str], new: &[&str]) {
    let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else {
        return;
    };
    let before = first.old.start.min(CONTEXT);
    let after = (old.len() - last.old.end).min(CONTEXT);
    let _ = writeln!(
        text,
        "@@ -{} +{} @@",
        span(first.old.start - before..last.old.end + after),
        span(first.new.start - before..last.new.end + after),
    );
    let mut show = |sign: &str, lines: &[&str]| text.extend(lines.iter().flat_map(|l| [sign, l]));
    let mut shown = first.old.start - before;
    for edit in hunk {
        show(" ", &old[shown..edit.old.start]);
        show("-", &old[edit.old.clone()]);
        show("+", &new[edit.new.clone()]);
        shown = edit.old.end;
    }
    show(" ", &old[shown..shown + after]);
}

fn span(lines: Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => (lines.start + 1).to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}

fn edits(old: &[&str], new: &[&str]) -> Vec<Edit> {
    let mut matcher = Matcher::new(old, new);
    let mut edits = Vec::new();
    let whole = Edit {
        old: 0..old.len(),
        new: 0..new.len(),
    };
    let mut pending = vec![(whole, usize::MAX)];
    while let Some((region, bound)) = pending.pop() {
        let (common, bound) = matcher.longest_run(&region, bound);
        if !common.old.is_empty() {
            let after = Edit {
                old: common.old.end..region.old.end,
                new: common.new.end..region.new.end,
            };
            let before = Edit {
                old: region.old.start..common.old.start,
                new: region.new.start..common.new.start,
            };
            pending.extend([(after, bound), (before, bound)]);
        } else if !region.old.is_empty() || !region.new.is_empty() {
            edits.push(region);
        }
    }
    edits
}

struct Matcher<'a> {
    old: &'a [&'a str],
    new: &'a [&'a str],
    /// Where each line stands in the new text. In a long text, very common lines start no run.
    places: HashMap<&'a str, Vec<usize>>,
    effort: usize,
}

impl<'a> Matcher<'a> {
    fn new(old: &'a [&'a str], new: &'a [&'a str]) -> Self {
        let mut places: HashMap<_, Vec<_>> = HashMap::new();
        for (place, line) in new.iter().enumerate() {
            places.entry(*line).or_default().push(place);
        }
        if new.len() >= 200 {
            places.retain(|_, places| places.len() <= new.len() / 100 + 1);
        }
        Self {
            old,
            new,
            places,
            effort: 0,
        }
    }

    /// The earliest of the longest runs of lines that both sides of a region have.
    ///
    /// No run is longer than `bound`, the longest in the region around this one, so the search ends
    /// at the first of that length. The bound for the regions within this one is returned too.
    fn longest_run(&mut self, region: &Edit, bound: usize) -> (Edit, usize) {
        let (mut old, mut new, mut length) = (region.old.start, region.new.start, 0);
        // The runs that reach the line before: where each ends in the new text, and its length.
        let mut runs: Vec<(usize, usize)> = Vec::new();
        for line in region.old.clone() {
            if length == bound || self.effort > EFFORT {
                break;
            }
            let places = self.places.get(self.old[line]).map_or(&[][..], |p| p);
            let [start, end] = [region.new.start, region.new.end]
                .map(|edge| places.partition_point(|place| *place < edge));
            self.effort += end - start + 1;
            let extend = |&place: &usize| {
                let earlier = runs.binary_search_by_key(&place, |&(end, _)| end);
                (place + 1, earlier.map_or(1, |run| runs[run].1 + 1))
            };
            runs = places[start..end].iter().map(extend).collect();
            for &(end, run) in &runs {
                if run > length {
                    (old, new, length) = (line + 1 - run, end - run, run);
                }
            }
        }

        let bound = length;
        let same = |old: usize, new: usize| {
            region.old.contains(&old) && region.new.contains(&new) && self.old[old] == self.new[new]
        };
        while old > 0 && new > 0 && same(old - 1, new - 1) {
            (old, new, length) = (old - 1, new - 1, length + 1);
        }
        while same(old + length, new + length) {
            length += 1;
        }
        let (old, new) = (old..old + length, new..new + length);
        (Edit { old, new }, bound)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_as_python_writes_it() {
        assert_eq!(unified("a\n", "a\n"), "");
        assert_eq!(unified("", "a\n"), "--- \n+++ \n@@ -0,0 +1 @@\n+a\n");
        assert_eq!(unified("a", "b"), "--- \n+++ \n@@ -1 +1 @@\n-a+b");
        assert_eq!(
            unified("1\n2\n3\n4\n5\n6\n7\n8\n9\n", "0\n2\n3\n4\n5\n6\n7\n8\n"),
            "--- \n+++ \n@@ -1,4 +1,4 @@\n-1\n+0\n 2\n 3\n 4\n@@ -6,4 +6,3 @@\n 6\n 7\n 8\n-9\n"
        );
    }

    #[test]
    fn shows_thousands_of_edits_and_nothing_else() {
        let text = |mark: &str| {
            let line = |n| format!("line {n}{}\n", if n % 10 == 0 { mark } else { "" });
            String::from_iter((0..50_000).map(line))
        };
        let diff = unified(&text(""), &text(" edited"));
        assert_eq!(diff.matches("\n-line").count(), 5_000);
    }

    #[test]
    fn keeps_the_longest_run_even_where_a_shorter_diff_exists() {
        assert_eq!(
            unified("x\ny\na\n1\nb\n2\nc\n", "a\nb\nc\nx\ny\n"),
            "--- \n+++ \n@@ -1,7 +1,5 @@\n+a\n+b\n+c\n x\n y\n-a\n-1\n-b\n-2\n-c\n"
        );
    }
}
