//! POSIX access control lists, through `getfacl` and `setfacl`.

use std::fs;
use std::path::PathBuf;

use super::waiting::observed;
use super::{Context, Plan, State};
use crate::protocol::Outcome;
use crate::system::passwd::{Entry, Group, User};
use crate::system::{Machine, Result};
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("acl.present", present: Present),
    state!("acl.absent", absent: Absent),
];

/// One entry, in the lists of a file or of a tree.
struct Target {
    path: PathBuf,
    recurse: bool,
    /// Such as `default:user:1000:`. An ID, unlike a name, can hold none of setfacl's syntax.
    tag: String,
}

impl Target {
    fn new(path: PathBuf, recurse: bool, acl_type: &str, name: &str) -> Result<Self> {
        if !path.is_absolute() || !path.exists() {
            refuse!("{} does not exist", path.display());
        }
        let (scope, kind) = match acl_type.split_once(':') {
            Some(("d" | "default", kind)) => ("default:", kind),
            _ => ("", acl_type),
        };
        let (kind, id) = match kind {
            "u" | "user" => ("user", User::id_of(name)),
            "g" | "group" => ("group", Group::id_of(name)),
            "m" | "mask" => ("mask", None),
            "o" | "other" => ("other", None),
            _ => refuse!("ACL Type does not exist"),
        };
        if id.is_none() && !name.is_empty() {
            refuse!("there is no {kind} {name}");
        }
        let tag = format!(
            "{scope}{kind}:{}:",
            id.map(|id| id.to_string()).unwrap_or_default()
        );
        Ok(Self { path, recurse, tag })
    }

    /// The entry's permissions in each file that can have it, the top one first.
    fn read(&self, machine: &Machine) -> Result<Vec<Option<String>>> {
        let getfacl =
            machine
                .command("getfacl")
                .args(["--absolute-names", "--numeric", "--no-effective"]);
        let listing = getfacl
            .args(self.recurse.then_some("-R"))
            .arg(&self.path)
            .run()?;
        let can_have_it = |block: &&str| {
            let path = block
                .lines()
                .next()
                .and_then(|line| line.strip_prefix("# file: "));
            let is_file = path
                .and_then(|path| fs::metadata(path).ok())
                .is_some_and(|found| !found.is_dir());
            !(is_file && self.tag.starts_with("default:"))
        };
        let permissions = |block: &str| {
            block
                .lines()
                .find_map(|line| line.strip_prefix(&self.tag))
                .map(Into::into)
        };
        Ok(listing
            .split("\n\n")
            .filter(can_have_it)
            .map(permissions)
            .collect())
    }

    fn setfacl(&self, machine: &Machine, arguments: &[&str]) -> Result<()> {
        let setfacl = machine
            .command("setfacl")
            .args(self.recurse.then_some("-R"));
        setfacl.args(arguments).arg(&self.path).run().map(drop)
    }
}

/// `X` is execution where it makes sense, so either answer fits it.
fn grants(current: &str, wanted: &str) -> bool {
    let agrees = |letter| current.contains(letter) == wanted.contains(letter);
    agrees('r') && agrees('w') && (agrees('x') || wanted.contains('X'))
}

arguments! {
    /// Gives a user or a group an entry in a file's access control list.
    ///
    /// ```yaml
    /// /srv/share:
    ///   acl.present:
    ///     - acl_type: group
    ///     - acl_name: staff
    ///     - perms: rwX
    ///     - recurse: True
    /// ```
    struct Present {
        /// The file or folder.
        name: PathBuf,
        /// `user`, `group`, `mask` or `other`, with `default:` in front for what new files inherit.
        acl_type: String,
        /// The user or group. By default, the file's own.
        acl_name: String = "",
        /// Letters from `rwxX`.
        perms: String = "",
        /// Applies to all that is below a folder too.
        recurse: bool = false,
        /// Removes all other entries when this one changes.
        force: bool = false,
    }
}

fn present(context: &Context, state: Present) -> Result<Plan> {
    let Present {
        name,
        acl_type,
        acl_name,
        perms,
        recurse,
        force,
    } = state;
    if !perms.chars().all(|letter| "rwxX-".contains(letter)) {
        refuse!("`perms` must be letters from rwxX-, not {perms:?}");
    }
    let is_new = format!("New permissions will be applied for {acl_name}: {perms}");
    let target = observed!(Target::new(name, recurse, &acl_type, &acl_name), "{is_new}");
    let current = observed!(target.read(context), "{is_new}");
    if current.is_empty() {
        refuse!("only a folder can have a default ACL");
    }
    if current
        .iter()
        .all(|found| found.as_ref().is_some_and(|found| grants(found, &perms)))
    {
        return Ok(Plan::unchanged("Permissions are in the desired state"));
    }
    let describe =
        |perms: &str| map! {"acl_name" => &acl_name, "acl_type" => &acl_type, "perms" => perms};
    let mut changes = map! {"new" => describe(&perms)};
    let (preview, done) = match current.first() {
        Some(Some(old)) => {
            changes.insert("old", describe(old));
            let preview =
                format!("Updated permissions will be applied for {acl_name}: {old} -> {perms}");
            (preview, format!("Updated permissions for {acl_name}"))
        }
        _ => (is_new, format!("Applied new permissions for {acl_name}")),
    };
    Ok(Plan::change(
        Outcome::pending(preview).with_changes(changes.clone()),
        move |context| {
            if force {
                target.setfacl(context, &["-b"])?;
            }
            let perms = if perms.is_empty() { "-" } else { &perms };
            target.setfacl(context, &["-m", &format!("{}{perms}", target.tag)])?;
            Ok(Outcome::succeeded(done).with_changes(changes))
        },
    ))
}

arguments! {
    /// Takes an entry out of a file's access control list.
    ///
    /// ```yaml
    /// /srv/share:
    ///   acl.absent:
    ///     - acl_type: user
    ///     - acl_name: ada
    /// ```
    struct Absent {
        /// The file or folder.
        name: PathBuf,
        /// `user`, `group` or `mask`, with `default:` in front for what new files inherit.
        acl_type: String,
        /// The user or group.
        acl_name: String = "",
        /// Applies to all that is below a folder too.
        recurse: bool = false,
    }
    ignores ["perms"]
}

fn absent(context: &Context, state: Absent) -> Result<Plan> {
    const REMOVING: &str = "Removing permissions";
    let target = Target::new(state.name, state.recurse, &state.acl_type, &state.acl_name);
    let target = observed!(target, "{REMOVING}");
    if observed!(target.read(context), "{REMOVING}")
        .iter()
        .all(Option::is_none)
    {
        return Ok(Plan::unchanged("Permissions are in the desired state"));
    }
    Ok(Plan::change(Outcome::pending(REMOVING), move |context| {
        target.setfacl(context, &["-x", &target.tag])?;
        Ok(Outcome::succeeded(REMOVING))
    }))
}
