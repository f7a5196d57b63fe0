//! The machine's sockets, in the words of `netstat`, which need not be installed.

use std::collections::HashMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use crate::modules::ps::Process;
use crate::system::{Observe, Result, files};
use crate::value::Map;
use crate::{arguments, map};

/// By the kernel's numbers.
const STATES: [&str; 12] = [
    "UNKNOWN",
    "ESTABLISHED",
    "SYN_SENT",
    "SYN_RECV",
    "FIN_WAIT1",
    "FIN_WAIT2",
    "TIME_WAIT",
    "CLOSE",
    "CLOSE_WAIT",
    "LAST_ACK",
    "LISTEN",
    "CLOSING",
];

/// `PID/name`, by what a descriptor leads to.
type Programs = HashMap<PathBuf, String>;

arguments! {
    /// Returns the TCP and UDP sockets, each with the program that holds it.
    ///
    /// ```sh
    /// salina '*' network.netstat --out=table
    /// ```
    pub struct Netstat {}
}

pub fn netstat(_: &Observe, _: Netstat) -> Result<Vec<Map>> {
    let mut programs = Programs::new();
    for process in Process::all()? {
        let program = process
            .command_line()
            .into_iter()
            .next()
            .unwrap_or_default();
        let name = program.rsplit('/').next().unwrap_or_default();
        for target in process.descriptors().unwrap_or_default() {
            programs
                .entry(target)
                .or_insert_with(|| format!("{}/{name}", process.pid));
        }
    }
    let mut sockets = Vec::new();
    for protocol in ["tcp", "tcp6", "udp", "udp6"] {
        // A kernel without IPv6 has no table for it.
        let path = PathBuf::from(format!("/proc/self/net/{protocol}"));
        if protocol.ends_with('6') && !path.exists() {
            continue;
        }
        let table = files::text_of(&files::read(&path)?);
        sockets.extend(
            table
                .lines()
                .filter_map(|line| socket(protocol, line, &programs)),
        );
    }
    Ok(sockets)
}

/// The kernel prints an address as 32-bit numbers in the machine's own byte order.
fn endpoint(text: &str) -> Option<String> {
    let (address, port) = text.split_once(':')?;
    let printed = hex::decode(address).ok()?;
    let words = printed.as_chunks::<4>().0.iter();
    let bytes = Vec::from_iter(words.flat_map(|word| u32::from_be_bytes(*word).to_ne_bytes()));
    let address = match <[u8; 4]>::try_from(bytes) {
        Ok(short) => IpAddr::from(short),
        Err(long) => IpAddr::from(<[u8; 16]>::try_from(long).ok()?).to_canonical(),
    };
    Some(match u16::from_str_radix(port, 16).ok()? {
        0 => format!("{address}:*"),
        port => format!("{address}:{port}"),
    })
}

fn socket(protocol: &str, line: &str, programs: &Programs) -> Option<Map> {
    let fields = Vec::from_iter(line.split_whitespace());
    let [_, local, remote, state, queues, _, _, user, _, inode, ..] = fields[..] else {
        return None;
    };
    let number = |text| usize::from_str_radix(text, 16).ok();
    let (unsent, unread) = queues.split_once(':')?;
    let mut socket = map! {
        "proto" => protocol,
        "recv-q" => number(unread)?.to_string(),
        "send-q" => number(unsent)?.to_string(),
        "local-address" => endpoint(local)?,
        "remote-address" => endpoint(remote)?,
    };
    if protocol.starts_with("tcp") {
        socket.insert("state", *STATES.get(number(state)?).unwrap_or(&STATES[0]));
    }
    let program = programs.get(Path::new(&format!("socket:[{inode}]")));
    let program = program.map_or("-", String::as_str);
    socket.extend(map! {"user" => user, "inode" => inode, "program" => program});
    Some(socket)
}
