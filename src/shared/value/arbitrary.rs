//! Generators for property tests.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, contextualize_config};

use super::{Map, Value};

/// The same cases on every run, so that a failure can be repeated. For fuzzing,
/// `PROPTEST_RNG_SEED` and `PROPTEST_CASES` choose others.
pub fn seeded(cases: u32) -> Config {
    contextualize_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(cases)
    })
}

/// Up to `most` of these pieces, joined by `separator`.
pub fn text_of(
    pieces: &'static [&'static str],
    separator: &'static str,
    most: usize,
) -> impl Strategy<Value = String> {
    let pieces = prop::collection::vec(prop::sample::select(pieces), 0..=most);
    pieces.prop_map(move |pieces| pieces.join(separator))
}

/// Nested data whose keys and scalars come from these strategies.
pub fn mapping(keys: BoxedStrategy<Value>, scalars: BoxedStrategy<Value>) -> BoxedStrategy<Map> {
    let mapping_of = move |values| {
        prop::collection::vec((keys.clone(), values), 0..4)
            .prop_map(Map::from_iter)
            .boxed()
    };
    let inner = mapping_of.clone();
    let values = scalars.prop_recursive(3, 24, 4, move |values| {
        let lists = prop::collection::vec(values.clone(), 0..4).prop_map(Value::List);
        prop_oneof![lists, inner(values).prop_map(Value::Map)]
    });
    mapping_of(values.boxed())
}
