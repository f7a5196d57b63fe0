//! Random choices. With a seed they are Python's, so that a schedule which Salt spread over the
//! hosts stays where it is.

use std::cell::RefCell;

use rand_mt::Mt;
use sha2::{Digest, Sha512};

use super::error::{Error, Result, fail};
use super::limits;
use super::object::Object;

/// The size of the generator's state. It reads no more of a seed than this, where Python reads all.
const WORDS: usize = 624;

thread_local! {
    /// What takes the place of the system's generator within [`repeatably`].
    static REPEATING: RefCell<Option<Option<Box<Mt>>>> = const { RefCell::new(None) };
}

/// Runs `render` with the same draws each time, so that two renders can be compared. Its output is
/// only for review, and must reach no host.
pub fn repeatably<T>(render: impl FnOnce() -> T) -> T {
    let outer = REPEATING.replace(Some(None));
    let rendered = render();
    REPEATING.set(outer);
    rendered
}

pub enum Chance {
    /// The operating system's generator, which is fit for passwords.
    System,
    Seeded(Box<Mt>),
}

impl Chance {
    pub fn new(seed: Option<&Object>) -> Result<Self> {
        let big_endian = match seed {
            None => return Ok(Self::System),
            Some(Object::Int(number)) => number.unsigned_abs().to_be_bytes().to_vec(),
            Some(text) => [text.bytes()?, &Sha512::digest(text.bytes()?)].concat(),
        };
        let word = |bytes: &[u8]| {
            bytes
                .iter()
                .fold(0, |word, byte| word << 8 | u32::from(*byte))
        };
        let mut key: Vec<u32> = big_endian.rchunks(4).map(word).collect();
        while key.len() > 1 && key.pop_if(|word| *word == 0).is_some() {}
        if key.len() > WORDS {
            fail!(
                "a seed may have at most {} bytes",
                4 * WORDS - Sha512::output_size()
            );
        }
        limits::spend(WORDS / 8)?;
        Ok(Self::Seeded(Box::new(Mt::new_with_key(key))))
    }

    /// Salt seeds a sample with the digest of the seed.
    pub fn for_sample(seed: Option<&Object>) -> Result<Self> {
        let digest = |seed: &Object| {
            seed.text()
                .map(|text| hex::encode(Sha512::digest(text.as_bytes())))
        };
        Self::new(seed.map(digest).transpose()?.map(Object::from).as_ref())
    }

    fn word(&mut self) -> Result<u32> {
        match self {
            Self::System => REPEATING.with_borrow_mut(|repeating| match repeating {
                Some(twister) => Ok(twister.get_or_insert_default().next_u32()),
                None => getrandom::u32().map_err(Error::new),
            }),
            Self::Seeded(twister) => Ok(twister.next_u32()),
        }
    }

    /// A number from zero up to, but without, `bound`.
    pub fn below(&mut self, bound: i128) -> Result<i128> {
        if bound < 1 {
            fail!("there is nothing to choose from");
        }
        let bits = i128::BITS - bound.leading_zeros();
        loop {
            limits::spend(1)?;
            let mut number = 0;
            for done in (0..bits).step_by(32) {
                number |= i128::from(self.word()? >> 32_u32.saturating_sub(bits - done)) << done;
            }
            if number < bound {
                return Ok(number);
            }
        }
    }

    pub fn index(&mut self, length: usize) -> Result<usize> {
        self.below(length as i128).map(|index| index as usize)
    }

    /// `length` characters, each drawn from `alphabet`.
    pub fn text(&mut self, alphabet: &str, length: usize) -> Result<String> {
        limits::spend(length)?;
        let alphabet: Vec<char> = alphabet.chars().collect();
        (0..length)
            .map(|_| Ok(alphabet[self.index(alphabet.len())?]))
            .collect()
    }

    pub fn shuffle(&mut self, items: Vec<Object>) -> Result<Object> {
        let size = items.len();
        self.sample(items, size)
    }

    /// `size` different members of `pool`, drawn in the two ways that Python has for that.
    pub fn sample(&mut self, mut pool: Vec<Object>, size: usize) -> Result<Object> {
        if size > pool.len() {
            fail!("cannot take {size} of {} members", pool.len());
        }
        let table = if size > 5 {
            4_usize.pow((size * 3 - 1).ilog(4) + 1)
        } else {
            0
        };
        if pool.len() <= 21 + table {
            return (0..size)
                .map(|_| self.index(pool.len()).map(|at| pool.swap_remove(at)))
                .collect();
        }
        let mut taken = indexmap::IndexSet::new();
        while taken.len() < size {
            taken.insert(self.index(pool.len())?);
        }
        Ok(taken.into_iter().map(|index| pool[index].clone()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The answers are those of Python's `random.Random(seed).randrange(10**12)`.
    #[test]
    fn a_seed_gives_pythons_answer_or_none() {
        let draw = |seed: Object| Chance::new(Some(&seed)).ok()?.below(10_i128.pow(12)).ok();
        assert_eq!(draw(Object::Int(0)), Some(424533559245));
        assert_eq!(draw(Object::Int(-(1 << 70) - 5)), Some(427206651051));
        assert_eq!(draw("web1".into()), Some(360006109426));
        assert_eq!(draw("x".repeat(2432).into()), Some(497751836925));
        assert_eq!(draw("x".repeat(2433).into()), None);
    }
}
