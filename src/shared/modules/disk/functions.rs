//! The `disk` functions.

use crate::modules::Function;
use crate::system::{Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, function, map, refuse};

pub const FUNCTIONS: &[Function] = &[
    function!("disk.usage", usage: Usage),
    function!("disk.percent", percent: Percent),
];

arguments! {
    /// Returns the size and use of each mounted file system, in blocks of 1 kB.
    ///
    /// ```sh
    /// salina '*' disk.usage
    /// ```
    struct Usage {
        /// Letters for options of `df`, from `ahHiklPtTxv`.
        args: String = "",
    }
}

fn usage(machine: &Observe, call: Usage) -> Result<Map> {
    if let Some(letter) = call
        .args
        .chars()
        .find(|letter| !"ahHiklPtTxv".contains(*letter))
    {
        refuse!("Invalid flag passed to disk.usage: {letter}");
    }
    // df fails if any one mount cannot be read, and still lists the others.
    let table = machine
        .command("df")
        .arg(format!("-Pk{}", call.args))
        .output()?;
    if table.stdout.is_empty() {
        refuse!("df failed: {}", table.complaint());
    }
    Ok(table.text().lines().skip(1).filter_map(row).collect())
}

/// Both the device and the mount point can hold spaces, so the capacity is the landmark.
fn row(line: &str) -> Option<(String, Map)> {
    let words: Vec<_> = line.split_whitespace().collect();
    let capacity = words
        .iter()
        .skip(4)
        .position(|word| word.ends_with('%') || *word == "-")?;
    let (front, mount_point) = words.split_at(capacity + 5);
    let [device @ .., size, used, available, capacity] = front else {
        return None;
    };
    let about = map! {
        "filesystem" => device.join(" "),
        "1K-blocks" => *size,
        "used" => *used,
        "available" => *available,
        "capacity" => *capacity,
    };
    Some((mount_point.join(" "), about))
}

arguments! {
    /// Returns how full each mounted file system is, or one of them.
    ///
    /// ```sh
    /// salina '*' disk.percent /var
    /// ```
    struct Percent {
        /// The mount point.
        args: Option<String>,
    }
}

fn percent(machine: &Observe, call: Percent) -> Result<Value> {
    let all = usage(
        machine,
        Usage {
            args: String::new(),
        },
    )?;
    let all: Map = all
        .iter()
        .map(|(mount_point, about)| (mount_point, about.get("capacity")))
        .collect();
    match call.args {
        None => Ok(all.into()),
        Some(mount_point) => match all.get(&mount_point) {
            Some(capacity) => Ok(capacity.clone()),
            None => refuse!("{mount_point} is no mount point"),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_names_with_spaces() {
        let (mount_point, about) = row("//nas/old files 100 40 60 40% /mnt/old files").unwrap();
        assert_eq!(mount_point, "/mnt/old files");
        assert_eq!(about.get_str("filesystem"), Some("//nas/old files"));
        assert_eq!(about.get_str("used"), Some("40"));
    }
}
