//! File systems and swap: what is in use, and what fstab lists.

pub mod active;
pub mod fstab;
pub mod functions;
mod options;
pub mod states;

use std::fs;

use crate::system::{IoContext, Result};
use crate::value::Map;
use fstab::unescape;

/// Each active swap area's path, with its details.
pub fn swaps() -> Result<Map> {
    let path = "/proc/swaps";
    Ok(parse_swaps(&fs::read_to_string(path).doing("read", path)?))
}

fn parse_swaps(listing: &str) -> Map {
    let areas = listing.lines().skip(1).filter_map(|line| {
        let mut fields = line.split_whitespace();
        let path = unescape(fields.next()?);
        let details: Map = ["type", "size", "used", "priority"]
            .into_iter()
            .zip(fields)
            .collect();
        Some((path, details))
    });
    areas.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn reads_the_list_of_swap_areas() {
        let listing = "Filename Type Size Used Priority\n/my\\040swap  file\t1024\t0\t-2\n";
        let details = map! {"type" => "file", "size" => "1024", "used" => "0", "priority" => "-2"};
        assert_eq!(parse_swaps(listing), map! {"/my swap" => details});
    }
}
