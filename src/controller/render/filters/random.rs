//! Filters whose answers are left to chance.

use super::{Table, hashes, sequences};
use crate::render::chance::Chance;
use crate::render::error::Result;
use crate::render::object::{Arg, Args, Object};

pub const FILTERS: Table = &[
    ("gen_mac", hardware_address),
    ("rand_str", random_hash),
    ("random", any_member),
    ("random_hash", random_hash),
    ("random_sample", sample),
    ("random_shuffle", shuffle),
    ("random_str", random_text),
];

fn any_member(items: &Object, _: Args) -> Result<Object> {
    let items = items.members()?;
    let index = Chance::System.index(items.len().max(1))?;
    Ok(sequences::or_undefined(items.into_iter().nth(index)))
}

fn sample(items: &Object, args: Args) -> Result<Object> {
    let [size, seed] = args.bind(["size", "seed"])?;
    Chance::for_sample(seed.given())?.sample(items.members()?, size.size()?)
}

fn shuffle(items: &Object, args: Args) -> Result<Object> {
    let [seed] = args.bind(["seed"])?;
    Chance::for_sample(seed.given())?.shuffle(items.members()?)
}

fn random_hash(largest: &Object, args: Args) -> Result<Object> {
    let [algorithm] = args.bind(["hash_type"])?;
    let number = Chance::System.below(largest.integer()?.saturating_add(1))?;
    hashes::digest(algorithm.string_or("md5")?, &number.to_string().into())
}

fn random_text(length: &Object, _: Args) -> Result<Object> {
    let alphabet: String = ('A'..='Z')
        .chain('a'..='z')
        .chain('0'..='9')
        .chain(['+', '/'])
        .collect();
    let length = Arg::new("size", Some(length.clone())).size()?;
    Chance::System.text(&alphabet, length).map(Object::from)
}

fn hardware_address(prefix: &Object, _: Args) -> Result<Object> {
    let [.., a, b, c] = Chance::System.below(1 << 24)?.to_be_bytes();
    Ok(format!("{}:{a:02X}:{b:02X}:{c:02X}", prefix.text()?).into())
}
