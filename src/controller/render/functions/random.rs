//! Random numbers, texts and samples.

use super::parameters::parameters;
use super::{Function, entry};
use crate::matcher::Subject;
use crate::render::Session;
use crate::render::chance::Chance;
use crate::render::error::Result;
use crate::render::filters::hashes;
use crate::render::object::{Args, Object};

pub const FUNCTIONS: &[Function] = &[
    entry!("random.get_str", text: Text),
    entry!("random.hash", hash: Hash),
    entry!("random.rand_int", number: Number),
    entry!("random.sample", sample: Sample),
    entry!("random.seed", seed: Seed),
    entry!("random.shuffle", shuffle: Shuffle),
    entry!("random.str_encode", encode: Encode),
];

parameters! {
    /// Returns random text from the operating system's generator.
    ///
    /// ```jinja
    /// {% set token = salt['random.get_str'](32, punctuation=False) %}
    /// ```
    struct Text {
        /// The number of characters.
        length = 20,
        /// The characters to draw from, in place of the classes below.
        chars: Optional,
        /// Use `a` to `z`.
        lowercase = true,
        /// Use `A` to `Z`.
        uppercase = true,
        /// Use `0` to `9`.
        digits = true,
        /// Use ASCII's punctuation.
        punctuation = true,
        /// Use spaces, tabs and newlines.
        whitespace = false,
        /// Use all of these classes.
        printable = false,
    }
}

fn text(_: &Session, text: Text) -> Result<String> {
    let mut alphabet = text.chars.string_or("")?.to_owned();
    let classes = [
        (
            &text.lowercase,
            char::is_ascii_lowercase as fn(&char) -> bool,
        ),
        (&text.uppercase, char::is_ascii_uppercase),
        (&text.digits, char::is_ascii_digit),
        (&text.punctuation, char::is_ascii_punctuation),
        (&text.whitespace, char::is_ascii_whitespace),
    ];
    for (wanted, class) in classes {
        if !text.chars.flag()? && (wanted.flag()? || text.printable.flag()?) {
            alphabet.extend(('\0'..='~').filter(class));
        }
    }
    Chance::System.text(&alphabet, text.length.size()?)
}

parameters! {
    /// Returns the digest of a text.
    ///
    /// ```sh
    /// salina web1 random.hash 'some text' sha256
    /// ```
    struct Hash {
        /// The text.
        value,
        /// `md5`, `sha1`, `sha224`, `sha256`, `sha384` or `sha512`.
        algorithm = "sha512",
    }
}

fn hash(_: &Session, hash: Hash) -> Result<Object> {
    hashes::digest(hash.algorithm.string()?, hash.value.required()?)
}

parameters! {
    /// Returns a random whole number.
    ///
    /// ```jinja
    /// - minute: {{ salt['random.rand_int'](0, 59, grains.id) }}
    /// ```
    struct Number {
        /// The smallest answer.
        start = 1,
        /// The largest answer.
        end = 10,
        /// A text or a whole number. The same seed gives the same answer, which is Salt's.
        seed: Optional,
    }
}

fn number(_: &Session, number: Number) -> Result<i128> {
    let (start, end) = (number.start.int()?, number.end.int()?);
    Ok(start
        + Chance::new(number.seed.given())?.below(end.saturating_sub(start).saturating_add(1))?)
}

parameters! {
    /// Returns a number that looks random and is always the same for one host, as it is in Salt.
    ///
    /// ```jinja
    /// - minute: {{ salt['random.seed'](60) }}
    /// ```
    struct Seed {
        /// The answer is below this.
        range = 10,
        /// The seed. The default is the host's ID.
        hash: Optional,
    }
}

fn seed(session: &Session, seed: Seed) -> Result<i128> {
    let id = Object::from(session.id());
    Chance::new(seed.hash.given().or(Some(&id)))?.below(seed.range.int()?)
}

parameters! {
    /// Returns some members of a list, chosen at random.
    ///
    /// ```jinja
    /// {% set mirrors = salt['random.sample'](all_mirrors, 2, seed=grains.id) %}
    /// ```
    struct Sample {
        /// The list.
        value,
        /// How many to choose.
        size,
        /// The same seed gives the same answer.
        seed: Optional,
    }
}

fn sample(_: &Session, sample: Sample) -> Result<Object> {
    Chance::for_sample(sample.seed.given())?
        .sample(sample.value.required()?.members()?, sample.size.size()?)
}

parameters! {
    /// Returns the members of a list in a random order.
    ///
    /// ```jinja
    /// {% set resolvers = salt['random.shuffle'](resolvers, seed=grains.id) %}
    /// ```
    struct Shuffle {
        /// The list.
        value,
        /// The same seed gives the same answer.
        seed: Optional,
    }
}

fn shuffle(_: &Session, shuffle: Shuffle) -> Result<Object> {
    let items = shuffle.value.required()?;
    Chance::for_sample(shuffle.seed.given())?.shuffle(items.members()?)
}

parameters! {
    /// Returns a text in base64.
    ///
    /// ```sh
    /// salina web1 random.str_encode 'some text'
    /// ```
    struct Encode {
        /// The text.
        value,
        /// Must be `base64`.
        encoder = "base64",
    }
}

fn encode(_: &Session, encode: Encode) -> Result<Object> {
    match encode.encoder.string()? {
        "base64" => hashes::encode(encode.value.required()?, Args::default()),
        other => crate::render::error::fail!("there is no encoder `{other}`"),
    }
}
