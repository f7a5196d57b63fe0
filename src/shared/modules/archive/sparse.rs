//! Sparse members of a POSIX tar archive, in GNU's forms 0.0, 0.1 and 1.0.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const BLOCK: usize = 512;

/// Bounds the memory that a damaged map can take.
const MOST_PIECES: u64 = 1 << 22;

#[derive(Default)]
pub struct Layout {
    /// The header's own name is a made-up one.
    pub name: Option<PathBuf>,
    size: u64,
    /// The offset and the length of each piece that is no hole, in turn.
    map: VecDeque<u64>,
}

fn damaged() -> io::Error {
    io::Error::other("the map of a sparse member is damaged")
}

fn number(digits: &[u8]) -> io::Result<u64> {
    let parsed = str::from_utf8(digits).ok().and_then(|d| d.parse().ok());
    parsed.ok_or_else(damaged)
}

impl Layout {
    /// Takes the map off the member's content, if that is where it is.
    pub fn of(entry: &mut tar::Entry<impl Read>) -> io::Result<Option<Self>> {
        let (mut layout, mut size, mut has_inner_map) = (Self::default(), None, false);
        // The library cannot read a record with a newline in it, such as an ACL. None of these has one.
        for record in entry.pax_extensions()?.into_iter().flatten().flatten() {
            let value = record.value_bytes();
            match record.key_bytes().strip_prefix(b"GNU.sparse.") {
                Some(b"name") => layout.name = Some(OsStr::from_bytes(value).into()),
                Some(b"size" | b"realsize") => size = Some(number(value)?),
                Some(b"major") => has_inner_map = value != b"0",
                Some(b"map" | b"offset" | b"numbytes") => {
                    for digits in value.split(|byte| *byte == b',') {
                        layout.map.push_back(number(digits)?);
                    }
                }
                _ => {}
            }
        }
        let Some(size) = size else {
            return Ok(None);
        };
        if has_inner_map {
            layout.map = read_map(entry)?;
        }
        Ok(Some(Self { size, ..layout }))
    }

    /// The whole content, with zeros for the holes.
    pub fn expand<R: Read>(self, pieces: R) -> Expanded<R> {
        Expanded {
            layout: self,
            pieces,
            reached: 0,
            zeros: 0,
            data: 0,
        }
    }
}

/// Lines of numbers in whole blocks. The first says how many pairs follow.
fn read_map(content: &mut impl Read) -> io::Result<VecDeque<u64>> {
    let (mut numbers, mut digits) = (VecDeque::new(), Vec::new());
    loop {
        let mut block = [0; BLOCK];
        content.read_exact(&mut block)?;
        for byte in block {
            if byte != b'\n' && digits.len() < 20 {
                digits.push(byte);
                continue;
            }
            numbers.push_back(number(&std::mem::take(&mut digits))?);
            if numbers[0] > MOST_PIECES {
                return Err(damaged());
            }
            if numbers.len() as u64 > 2 * numbers[0] {
                return Ok(numbers.split_off(1));
            }
        }
    }
}

pub struct Expanded<R> {
    layout: Layout,
    pieces: R,
    /// Where the current piece ends.
    reached: u64,
    /// What is left of the hole before that piece, and of the piece.
    zeros: u64,
    data: u64,
}

impl<R: Read> Read for Expanded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Layout { map, size, .. } = &mut self.layout;
        while self.zeros == 0 && self.data == 0 {
            if self.reached == *size {
                return Ok(0);
            }
            let start = map.pop_front().unwrap_or(*size);
            self.data = map.pop_front().unwrap_or(0);
            self.zeros = start.checked_sub(self.reached).ok_or_else(damaged)?;
            let end = start.checked_add(self.data).filter(|end| end <= size);
            self.reached = end.ok_or_else(damaged)?;
        }
        let is_hole = self.zeros > 0;
        let left = if is_hole {
            &mut self.zeros
        } else {
            &mut self.data
        };
        let count = (*left).min(buffer.len() as u64) as usize;
        *left -= count as u64;
        match is_hole {
            true => buffer[..count].fill(0),
            false => self.pieces.read_exact(&mut buffer[..count])?,
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(map: &[u64], size: u64) -> io::Result<String> {
        let map = map.iter().copied().collect();
        io::read_to_string(
            Layout {
                name: None,
                size,
                map,
            }
            .expand(&b"abc"[..]),
        )
    }

    #[test]
    fn refuses_a_map_that_does_not_fit() {
        assert_eq!(expand(&[1, 2, 4, 1], 6).unwrap(), "\0ab\0c\0");
        for map in [&[4, 1, 1, 2][..], &[5, 2], &[0, 4], &[u64::MAX, 2]] {
            assert!(expand(map, 6).is_err(), "{map:?}");
        }
    }
}
