//! Messages on a byte stream: a four-byte length, then that much postcard.

use std::io::{self, Read, Write};
use std::sync::Mutex;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Room for a command's largest output on both of its streams.
const LONGEST: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the connection closed")]
    Closed,
    #[error("{0}")]
    Io(io::Error),
    #[error("a message of {0} bytes is over the limit of {LONGEST}")]
    TooLong(usize),
    #[error("a message makes no sense: {0}")]
    Garbled(#[from] postcard::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe => Self::Closed,
            _ => Self::Io(error),
        }
    }
}

pub fn encode(message: &impl Serialize) -> Result<Vec<u8>, Error> {
    let mut frame = postcard::to_extend(message, vec![0; 4])?;
    let length = frame.len() - 4;
    if length > LONGEST {
        return Err(Error::TooLong(length));
    }
    frame[..4].copy_from_slice(&(length as u32).to_be_bytes());
    Ok(frame)
}

pub fn write(stream: &mut (impl Write + ?Sized), message: &impl Serialize) -> Result<(), Error> {
    stream.write_all(&encode(message)?)?;
    Ok(stream.flush()?)
}

pub fn read<T: DeserializeOwned>(stream: &mut (impl Read + ?Sized)) -> Result<T, Error> {
    let mut header = [0; 4];
    stream.read_exact(&mut header)?;
    let length = u32::from_be_bytes(header) as usize;
    if length > LONGEST {
        return Err(Error::TooLong(length));
    }
    // Memory is claimed as bytes arrive, not on the header's word.
    let mut body = Vec::with_capacity(length.min(1 << 20));
    if stream.take(length as u64).read_to_end(&mut body)? < length {
        return Err(Error::Closed);
    }
    // A message is in memory twice while it is decoded, so large ones take turns.
    static LARGE: Mutex<()> = Mutex::new(());
    let _turn = (length > 1 << 20).then(|| LARGE.lock());
    let message = crate::value::within_budget(|| postcard::from_bytes(&body));
    drop(body);
    Ok(message?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::map;
    use crate::protocol::{FromRunner, Returned, ToRunner};
    use crate::value::Value;
    use crate::value::arbitrary::seeded;

    fn returned(value: Value) -> Vec<u8> {
        encode(&FromRunner::Returned(Ok(Returned::from(value)))).unwrap()
    }

    fn decode(bytes: &[u8]) -> Result<FromRunner, Error> {
        read(&mut &*bytes)
    }

    #[test]
    fn refuses_what_would_exhaust_the_reader() {
        assert!(matches!(decode(&[0xff; 8]), Err(Error::TooLong(_))));
        let deep = (0..400).fold(Value::Null, |inner, _| Value::List(vec![inner]));
        assert!(matches!(decode(&returned(deep)), Err(Error::Garbled(_))));
        let wide = Value::List(vec![Value::Null; 4_000_001]);
        assert!(matches!(decode(&returned(wide)), Err(Error::Garbled(_))));
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        /// Small bytes are mostly valid tags and lengths, so many of these are messages.
        #[test]
        fn any_body_is_refused_or_is_a_message_that_reads_back(
            body in prop::collection::vec(prop_oneof![9 => 0..8_u8, 1 => any::<u8>()], 0..24),
        ) {
            fn reads_back<T: Serialize + DeserializeOwned>(frame: &[u8]) -> bool {
                let again = |frame: &[u8]| encode(&read::<T>(&mut &*frame).ok()?).ok();
                again(frame).is_none_or(|first| again(&first) == Some(first))
            }
            let frame = [&(body.len() as u32).to_be_bytes(), &body[..]].concat();
            prop_assert!(reads_back::<FromRunner>(&frame) && reads_back::<ToRunner>(&frame));
        }

        #[test]
        fn a_damaged_frame_never_panics_and_a_cut_one_never_passes(
            text in any::<String>(), place in any::<prop::sample::Index>(), byte in any::<u8>(),
        ) {
            let value = Value::from(map! {&text => vec![Value::from(1.5), (&text).into()]});
            let mut frame = returned(value.clone());
            let intact = decode(&frame);
            prop_assert!(matches!(intact, Ok(FromRunner::Returned(Ok(r))) if r.value == value));

            let place = place.index(frame.len());
            prop_assert!(matches!(decode(&frame[..place]), Err(Error::Closed)));
            frame[place] = byte;
            let _ = decode(&frame);
        }
    }
}
