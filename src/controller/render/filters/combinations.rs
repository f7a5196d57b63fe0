//! Filters that pair and combine the members of lists, after Python's itertools.

use super::Table;
use crate::render::error::Result;
use crate::render::limits::{self, costs};
use crate::render::object::{Args, Object, Shape};

pub const FILTERS: Table = &[
    ("combinations", |items, args| {
        choose(items, args, |taken, next| taken.last() < Some(&next))
    }),
    ("combinations_with_replacement", |items, args| {
        choose(items, args, |taken, next| taken.last() <= Some(&next))
    }),
    ("compress", compress),
    ("permutations", |items, args| {
        choose(items, args, |taken, next| !taken.contains(&next))
    }),
    ("product", product),
    ("zip", |first, args| zip(first, args, None)),
    ("zip_longest", |first, mut args| {
        let filler = args.take_named("fillvalue").or(());
        zip(first, args, Some(filler))
    }),
];

fn all_lists(first: &Object, args: &Args) -> Result<Vec<Vec<Object>>> {
    std::iter::once(first)
        .chain(&args.positional)
        .map(Object::members)
        .collect()
}

fn zip(first: &Object, args: Args, filler: Option<Object>) -> Result<Object> {
    let lists = all_lists(first, &args)?;
    let longest = lists.iter().map(Vec::len).max().unwrap_or(0);
    limits::spend(longest.saturating_mul(lists.len()))?;
    costs::list(longest, costs::COLLECTION + lists.len() * costs::MEMBER)?;
    let row = |index| -> Option<Vec<Object>> {
        lists
            .iter()
            .map(|list| list.get(index).or(filler.as_ref()).cloned())
            .collect()
    };
    Ok(Shape::Generator.of((0..longest).map_while(row).map(|row| Shape::Tuple.of(row))))
}

fn compress(items: &Object, args: Args) -> Result<Object> {
    let mut kept = Vec::new();
    for (item, selector) in items
        .members()?
        .into_iter()
        .zip(args.single("selectors")?.members()?)
    {
        kept.extend(selector.is_true()?.then_some(item));
    }
    Ok(Shape::Generator.of(kept))
}

/// Whether the index `next` may follow those already `taken`.
type Rule = fn(taken: &[usize], next: usize) -> bool;

/// Every tuple of one member from each of `pools` that `rule` allows.
fn tuples<'a>(pools: impl Iterator<Item = &'a Vec<Object>> + Clone, rule: Rule) -> Result<Object> {
    let mut rows = vec![Vec::new()];
    for pool in pools.clone() {
        let mut longer = Vec::new();
        for row in &rows {
            limits::spend(pool.len().saturating_mul(row.len() + 1))?;
            costs::list(pool.len(), (row.len() + 1) * size_of::<usize>())?;
            let allowed = (0..pool.len()).filter(|next| rule(row, *next));
            longer.extend(allowed.map(|next| [row.as_slice(), &[next]].concat()));
        }
        rows = longer;
    }
    let width = rows.first().map_or(0, Vec::len);
    costs::list(rows.len(), costs::COLLECTION + width * costs::MEMBER)?;
    let members = |row: Vec<usize>| {
        Shape::Tuple.of(pools.clone().zip(row).map(|(pool, at)| pool[at].clone()))
    };
    Ok(Shape::Generator.of(rows.into_iter().map(members)))
}

fn choose(items: &Object, args: Args, rule: Rule) -> Result<Object> {
    let [length] = args.bind(["r"])?;
    let pool = items.members()?;
    let length = length.size_or(pool.len())?;
    limits::spend(length)?;
    tuples(std::iter::repeat_n(&pool, length), rule)
}

fn product(first: &Object, mut args: Args) -> Result<Object> {
    let repeat = args.take_named("repeat").size_or(1)?;
    let pools = all_lists(first, &args)?;
    let length = pools.len().saturating_mul(repeat);
    limits::spend(length)?;
    tuples(pools.iter().cycle().take(length), |_, _| true)
}
