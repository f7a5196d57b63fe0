//! The `virtual` and `virtual_subtype` grains.

use std::path::Path;

use super::text_of;
use crate::map;
use crate::value::Map;

/// The values of `virtual` and `virtual_subtype`.
type Platform = (&'static str, Option<&'static str>);

/// Words in the firmware's vendor or product names. The first that matches counts.
const FIRMWARE_MARKS: [(&str, Platform); 19] = [
    ("HVM domU", ("xen", Some("Xen HVM DomU"))),
    ("Amazon EC2", ("Nitro", Some("Amazon EC2"))),
    ("Google", ("gce", None)),
    ("VirtualBox", ("VirtualBox", None)),
    ("VMware", ("VMware", None)),
    ("Virtual Observe", ("VirtualPC", None)),
    ("Parallels", ("Parallels", None)),
    ("BHYVE", ("bhyve", None)),
    ("RHEV Hypervisor", ("kvm", Some("rhev"))),
    ("oVirt", ("kvm", Some("ovirt"))),
    ("AHV", ("kvm", Some("Nutanix AHV"))),
    ("OpenStack", ("kvm", None)),
    ("DigitalOcean", ("kvm", None)),
    ("KubeVirt", ("kvm", None)),
    ("KVM", ("kvm", None)),
    ("QEMU", ("kvm", None)),
    ("Bochs", ("kvm", None)),
    ("SeaBIOS", ("kvm", None)),
    ("Xen", ("xen", None)),
];

pub fn grains(root: &Path) -> Map {
    let platform = container(root).or_else(|| hypervisor(root));
    let (kind, subtype) = platform.unwrap_or(("physical", None));
    let mut grains = map! {"virtual" => kind};
    grains.extend(subtype.map(|subtype| ("virtual_subtype", subtype)));
    grains
}

fn container(root: &Path) -> Option<Platform> {
    let has = |path| root.join(path).exists();
    let environment = text_of(root.join("proc/1/environ"));
    let announced = text_of(root.join("run/systemd/container"));
    let mut variables = environment.split('\0');
    let manager = variables.find_map(|variable| variable.strip_prefix("container="));
    Some(match manager.unwrap_or(&announced) {
        "systemd-nspawn" => ("systemd-nspawn", None),
        "lxc" | "lxc-libvirt" => ("container", Some("LXC")),
        name if name == "podman" || has("run/.containerenv") => ("container", Some("Podman")),
        name if name == "docker" || has(".dockerenv") => ("container", Some("Docker")),
        _ if has("proc/vz/version") => ("openvzhn", None),
        _ if has("proc/vz/veinfo") => ("openvzve", None),
        "" => return None,
        _ => ("container", None),
    })
}

fn hypervisor(root: &Path) -> Option<Platform> {
    let read = |path: &str| text_of(root.join(path));
    let firmware = ["product_name", "sys_vendor", "bios_vendor"]
        .map(|file| read(&format!("sys/class/dmi/id/{file}")))
        .join("\n");
    let mut marks = FIRMWARE_MARKS.into_iter();
    if let Some((_, platform)) = marks.find(|(mark, _)| firmware.contains(mark)) {
        return Some(platform);
    }
    if read("sys/hypervisor/type") == "xen" {
        let controls = read("proc/xen/capabilities").contains("control_d");
        return Some((
            "xen",
            Some(if controls { "Xen Dom0" } else { "Xen PV DomU" }),
        ));
    }
    let clocks = read("sys/devices/system/clocksource/clocksource0/available_clocksource");
    clocks.contains("kvm-clock").then_some(("kvm", None))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::grains::root_with;

    #[test]
    fn a_container_hides_the_machine_that_it_runs_on() {
        let guest = ("sys/class/dmi/id/sys_vendor", "QEMU\n");
        let lxc = ("proc/1/environ", "TERM=linux\0container=lxc\0");
        let detect = |files: &[_]| grains(root_with(files).path());
        assert_eq!(detect(&[]), map! {"virtual" => "physical"});
        assert_eq!(detect(&[guest]), map! {"virtual" => "kvm"});
        let expected = map! {"virtual" => "container", "virtual_subtype" => "LXC"};
        assert_eq!(detect(&[guest, lxc]), expected);
    }
}
