//! Random numbers, texts and samples.

use super::Sees::Grains;
use super::{DataFunction, data};
use crate::arguments;
use crate::matcher::Subject;
use crate::render::Session;
use crate::render::chance::Chance;
use crate::render::error::Result;
use crate::render::filters::hashes;
use crate::render::object::{Args, Object};

pub fn functions() -> Vec<DataFunction> {
    vec![
        data("random.get_str", Grains, text),
        data("random.hash", Grains, hash),
        data("random.rand_int", Grains, number),
        data("random.sample", Grains, sample),
        data("random.seed", Grains, seed),
        data("random.shuffle", Grains, shuffle),
        data("random.str_encode", Grains, encode),
        data("test.random_hash", Grains, random_hash),
    ]
}

arguments! {
    /// Returns random text from the operating system's generator.
    ///
    /// ```jinja
    /// {% set token = salt['random.get_str'](32, punctuation=False) %}
    /// ```
    struct Text for Object {
        /// The number of characters.
        length: usize = 20,
        /// The characters to draw from, in place of the classes below.
        chars: Option<String>,
        /// Use `a` to `z`.
        lowercase: bool = true,
        /// Use `A` to `Z`.
        uppercase: bool = true,
        /// Use `0` to `9`.
        digits: bool = true,
        /// Use ASCII's punctuation.
        punctuation: bool = true,
        /// Use spaces, tabs and newlines.
        whitespace: bool = false,
        /// Use all of these classes.
        printable: bool = false,
    }
}

fn text(_: &Session, text: Text) -> Result<String> {
    let is_wanted = |c: &char| {
        let classes = [
            (text.lowercase, c.is_ascii_lowercase()),
            (text.uppercase, c.is_ascii_uppercase()),
            (text.digits, c.is_ascii_digit()),
            (text.punctuation, c.is_ascii_punctuation()),
            (text.whitespace, c.is_ascii_whitespace()),
        ];
        classes
            .iter()
            .any(|&(is_used, holds)| holds && (is_used || text.printable))
    };
    let given = text.chars.filter(|chars| !chars.is_empty());
    let alphabet = given.unwrap_or_else(|| ('\0'..='~').filter(is_wanted).collect());
    Chance::System.text(&alphabet, text.length)
}

arguments! {
    /// Returns the digest of a text.
    ///
    /// ```sh
    /// salina web1 random.hash 'some text' sha256
    /// ```
    struct Hash for Object {
        /// The text.
        value: Object,
        /// `md5`, `sha1`, `sha224`, `sha256`, `sha384` or `sha512`.
        algorithm: String = "sha512",
    }
}

fn hash(_: &Session, hash: Hash) -> Result<Object> {
    hashes::digest(&hash.algorithm, &hash.value)
}

arguments! {
    /// Returns a random whole number.
    ///
    /// ```jinja
    /// - minute: {{ salt['random.rand_int'](0, 59, grains.id) }}
    /// ```
    struct Number for Object {
        /// The smallest answer.
        start: i128 = 1,
        /// The largest answer.
        end: i128 = 10,
        /// A text or a whole number. The same seed gives the same answer, which is Salt's.
        seed: Option<Object>,
    }
}

fn number(_: &Session, number: Number) -> Result<i128> {
    let count = number.end.saturating_sub(number.start).saturating_add(1);
    Ok(number.start + Chance::new(number.seed.as_ref())?.below(count)?)
}

arguments! {
    /// Returns a number that looks random and is always the same for one host, as it is in Salt.
    ///
    /// ```jinja
    /// - minute: {{ salt['random.seed'](60) }}
    /// ```
    struct Seed for Object {
        /// The answer is below this.
        range: i128 = 10,
        /// The seed. The default is the host's ID.
        hash: Option<Object>,
    }
}

fn seed(session: &Session, seed: Seed) -> Result<i128> {
    let id = Object::from(session.id());
    Chance::new(seed.hash.as_ref().or(Some(&id)))?.below(seed.range)
}

arguments! {
    /// Returns some members of a list, chosen at random.
    ///
    /// ```jinja
    /// {% set mirrors = salt['random.sample'](all_mirrors, 2, seed=grains.id) %}
    /// ```
    struct Sample for Object {
        /// The list.
        value: Object,
        /// How many to choose.
        size: usize,
        /// The same seed gives the same answer.
        seed: Option<Object>,
    }
}

fn sample(_: &Session, sample: Sample) -> Result<Object> {
    Chance::for_sample(sample.seed.as_ref())?.sample(sample.value.members()?, sample.size)
}

arguments! {
    /// Returns the members of a list in a random order.
    ///
    /// ```jinja
    /// {% set resolvers = salt['random.shuffle'](resolvers, seed=grains.id) %}
    /// ```
    struct Shuffle for Object {
        /// The list.
        value: Object,
        /// The same seed gives the same answer.
        seed: Option<Object>,
    }
}

fn shuffle(_: &Session, shuffle: Shuffle) -> Result<Object> {
    Chance::for_sample(shuffle.seed.as_ref())?.shuffle(shuffle.value.members()?)
}

arguments! {
    /// Returns a text in base64.
    ///
    /// ```sh
    /// salina web1 random.str_encode 'some text'
    /// ```
    struct Encode for Object {
        /// The text.
        value: Object,
        /// Must be `base64`.
        encoder: String = "base64",
    }
}

fn encode(_: &Session, encode: Encode) -> Result<Object> {
    match encode.encoder.as_str() {
        "base64" => hashes::encode(&encode.value, Args::default()),
        other => crate::render::error::fail!("there is no encoder `{other}`"),
    }
}

arguments! {
    /// Returns the digest of a random number.
    ///
    /// ```sh
    /// salina web1 test.random_hash hash_type=sha512
    /// ```
    struct RandomHash for Object {
        /// The largest that the number may be.
        size: i128 = 9_999_999_999_i128,
        /// The algorithm. By default, the `hash_type` setting.
        hash_type: Option<String>,
    }
}

fn random_hash(session: &Session, given: RandomHash) -> Result<Object> {
    let number = Chance::System.below(given.size.saturating_add(1))?;
    let configured = session
        .config()
        .opts
        .get_str("hash_type")
        .unwrap_or("sha256");
    let algorithm = given.hash_type.as_deref().unwrap_or(configured);
    hashes::digest(algorithm, &number.to_string().into())
}
