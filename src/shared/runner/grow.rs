//! Making the next larger edition of the runner out of this one and a delta.
//!
//! A delta is a byte of properties and raw LZMA. Its dictionary starts as this program, so the code
//! that both editions hold is not sent twice.
//! `build.rs` makes it, and the start-up text pipes it through here.

use std::io::{self, Read, Write};
use std::process::ExitCode;

use lzma_rust2::{Action, LzmaStream, Status};
use sha2::{Digest, Sha256};

use super::startup::file_name;

pub const FLAG: &str = "--grow";

/// `own` is this program's path; `name` and `size` are those of the runner to write.
pub fn main(own: &str, name: &str, size: &str) -> ExitCode {
    let grow = || {
        let mut delta = Vec::new();
        io::stdin().read_to_end(&mut delta)?;
        let size = size.parse().map_err(io::Error::other)?;
        expand(&std::fs::read(own)?, &delta, size, &mut io::stdout())
    };
    match grow() {
        Ok(sha256) if file_name(&sha256) == name => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

/// Gives the SHA-256 of what it wrote.
fn expand(base: &[u8], delta: &[u8], size: u32, into: &mut dyn Write) -> io::Result<String> {
    let (properties, mut delta) = delta.split_first().ok_or(io::ErrorKind::UnexpectedEof)?;
    let window = size.saturating_add(base.len() as u32);
    let mut stream = LzmaStream::new_with_props(size.into(), *properties, window, Some(base))?;
    let (mut hash, mut piece) = (Sha256::new(), vec![0; 1 << 18]);
    loop {
        let step = stream.process(delta, &mut piece, Action::Finish)?;
        delta = &delta[step.bytes_consumed..];
        hash.update(&piece[..step.bytes_produced]);
        into.write_all(&piece[..step.bytes_produced])?;
        if step.status == Status::StreamEnd || step.bytes_consumed + step.bytes_produced == 0 {
            return into.flush().map(|()| hex::encode(hash.finalize()));
        }
    }
}
