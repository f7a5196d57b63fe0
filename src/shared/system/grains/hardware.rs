//! Grains about processors, memory, disks and firmware.

use std::path::Path;

use super::text_of;
use crate::map;
use crate::system::files::names_in;
use crate::value::Map;

/// Each grain with its file in `/sys/class/dmi/id`.
const FIRMWARE: [(&str, &str); 8] = [
    ("biosversion", "bios_version"),
    ("biosvendor", "bios_vendor"),
    ("biosreleasedate", "bios_date"),
    ("boardname", "board_name"),
    ("productname", "product_name"),
    ("manufacturer", "sys_vendor"),
    ("serialnumber", "product_serial"),
    ("uuid", "product_uuid"),
];

pub fn grains() -> Map {
    let mut grains = processors(&text_of("/proc/cpuinfo"));
    grains.extend(memory(&text_of("/proc/meminfo")));
    grains.extend(disks());
    grains.insert("efi", Path::new("/sys/firmware/efi").exists());
    for (grain, file) in FIRMWARE {
        let text = text_of(format!("/sys/class/dmi/id/{file}"));
        if !text.is_empty() {
            grains.insert(grain, text);
        }
    }
    grains
}

/// The values of the `key: value` lines that have one of these keys.
fn values<'a>(text: &'a str, keys: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let fields = text.lines().filter_map(|line| line.split_once(':'));
    fields
        .filter(|(key, _)| keys.contains(&key.trim()))
        .map(|(_, value)| value.trim())
}

fn processors(cpuinfo: &str) -> Map {
    let first = |keys| values(cpuinfo, keys).next();
    let stated = first(&["# processors"]).and_then(|count| count.parse().ok());
    let model = first(&["model name", "cpu", "Processor"]).or(first(&["vendor_id"]));
    let flags = first(&["flags", "Features"]).unwrap_or_default();
    map! {
        "num_cpus" => stated.unwrap_or_else(|| values(cpuinfo, &["processor"]).count()),
        "cpu_model" => model.unwrap_or("Unknown"),
        "cpu_flags" => flags.split_whitespace().collect::<Vec<_>>(),
    }
}

fn memory(meminfo: &str) -> Map {
    let megabytes = |keys| {
        let size = values(meminfo, keys).next().unwrap_or_default();
        size.trim_end_matches(" kB").parse().unwrap_or(0_u64) / 1024
    };
    map! {"mem_total" => megabytes(&["MemTotal"]), "swap_total" => megabytes(&["SwapTotal"])}
}

fn disks() -> Map {
    let folder = |name: &str| Path::new("/sys/block").join(name);
    let mut disks = names_in("/sys/block");
    disks.retain(|name| folder(name).join("device").exists());
    let mut solid = disks.clone();
    solid.retain(|name| text_of(folder(name).join("queue/rotational")) == "0");
    map! {"disks" => disks, "ssds" => solid}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_processors_that_have_no_model_name() {
        let arm = "processor\t: 0\nFeatures\t: fp asimd\n\nprocessor\t: 1\nFeatures\t: fp asimd";
        let expected =
            map! {"num_cpus" => 2, "cpu_model" => "Unknown", "cpu_flags" => vec!["fp", "asimd"]};
        assert_eq!(processors(arm), expected);
    }

    #[test]
    fn gives_memory_in_whole_megabytes() {
        let expected = map! {"mem_total" => 1975, "swap_total" => 0};
        assert_eq!(memory("MemTotal:        2023012 kB\n"), expected);
    }
}
