//! Random choices. With a seed they are Python's, so that a schedule which Salt spread over the
//! hosts stays where it is.

use sha2::{Digest, Sha512};

use super::error::{Error, Result, fail};
use super::limits;
use super::object::Object;

const WORDS: usize = 624;

pub enum Chance {
    /// The operating system's generator, which is fit for passwords.
    System,
    Seeded(Box<Twister>),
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
        limits::spend(WORDS / 8)?;
        Ok(Self::Seeded(Box::new(Twister::new(&key))))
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
            Self::System => getrandom::u32().map_err(Error::new),
            Self::Seeded(twister) => Ok(twister.word()),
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

/// The Mersenne Twister, MT19937.
pub struct Twister {
    state: [u32; WORDS],
    next: usize,
}

impl Twister {
    /// `key` is not empty.
    fn new(key: &[u32]) -> Self {
        let scramble = |word: u32, factor| (word ^ (word >> 30)).wrapping_mul(factor);
        let mut state = [19_650_218; WORDS];
        for at in 1..WORDS {
            state[at] = scramble(state[at - 1], 1_812_433_253).wrapping_add(at as u32);
        }
        let mut places = (1..WORDS).cycle();
        let mut stir = |factor, addend: &dyn Fn(u32) -> u32| {
            let at = places.next().unwrap_or(1);
            state[at] =
                (state[at] ^ scramble(state[at - 1], factor)).wrapping_add(addend(at as u32));
            if at == WORDS - 1 {
                state[0] = state[at];
            }
        };
        for (word, index) in key.iter().zip(0..).cycle().take(WORDS.max(key.len())) {
            stir(1_664_525, &|_| word.wrapping_add(index));
        }
        for _ in 1..WORDS {
            stir(1_566_083_941, &u32::wrapping_neg);
        }
        state[0] = 1 << 31;
        Self { state, next: 0 }
    }

    fn word(&mut self) -> u32 {
        let at = self.next;
        self.next = (at + 1) % WORDS;
        let joined = (self.state[at] & (1 << 31)) | (self.state[self.next] & (u32::MAX >> 1));
        let mut word =
            self.state[(at + 397) % WORDS] ^ (joined >> 1) ^ ((joined & 1) * 0x9908_b0df);
        self.state[at] = word;
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c_5680;
        word ^= (word << 15) & 0xefc6_0000;
        word ^ (word >> 18)
    }
}
