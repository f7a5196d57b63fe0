//! The `acl` states.

use std::path::PathBuf;

use crate::modules::waiting::observed;
use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::files::{self, Mounts, Place};
use crate::system::passwd::{Entry, Group, User};
use crate::system::{Act, Observe, Result};
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("acl.present", present: Present),
    state!("acl.absent", absent: Absent),
];

/// How many files one `setfacl` gets. Each takes a descriptor meanwhile.
const BATCH: usize = 200;

/// One entry, in the lists of a file or of a tree.
struct Target {
    /// With symlinks followed.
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
        let id = id.map(|id| id.to_string()).unwrap_or_default();
        let tag = format!("{scope}{kind}:{id}:");
        Ok(Self { path, recurse, tag })
    }

    /// Each file that can have the entry, the top one first, with the entry's permissions.
    fn read(&self, machine: &Observe) -> Result<Vec<(PathBuf, Option<String>)>> {
        let options = ["--absolute-names", "--numeric", "--no-effective"];
        let recursion = self.recurse.then_some("-R");
        let getfacl = machine.command("getfacl").args(options).args(recursion);
        let output = getfacl.arg(&self.path).output()?;
        if !output.succeeded() {
            refuse!(
                "getfacl failed with exit code {}: {}",
                output.code,
                output.complaint()
            );
        }
        let listing = files::text_of(&output.stdout);
        let file = |block: &str| {
            let name = block.lines().next()?.strip_prefix("# file: ")?;
            let path = files::path_of(&name.replace(r"\\", r"\134"));
            let path = files::unescape(path.as_os_str().as_encoded_bytes());
            let mut lines = block.lines();
            let permissions = lines.find_map(|line| line.strip_prefix(&self.tag));
            (!self.tag.starts_with("default:") || path.is_dir())
                .then(|| (path, permissions.map(Into::into)))
        };
        Ok(listing.split("\n\n").filter_map(file).collect())
    }

    /// The files to change: all but those in a mount, which have to be right already.
    fn files(
        &self,
        current: Vec<(PathBuf, Option<String>)>,
        is_right: impl Fn(Option<&str>) -> bool,
    ) -> Result<Vec<PathBuf>> {
        let mounts = Mounts::below(&self.path)?;
        for (path, _) in current.iter().filter(|(_, now)| !is_right(now.as_deref())) {
            let hint = "Give it a state of its own, before this one";
            mounts.keep_out(path, "change the ACL of", hint)?;
        }
        let paths = current.into_iter().map(|(path, _)| path);
        Ok(paths.filter(|at| mounts.holding(at).is_none()).collect())
    }
}

/// `setfacl` would follow a symlink that has taken a file's place, so it gets pinned files.
fn setfacl(machine: &Act, arguments: &[&str], paths: &[PathBuf]) -> Result<()> {
    for batch in paths.chunks(BATCH) {
        let pinned = batch.iter().map(|path| Place::entry(path)?.pin(machine));
        let pinned = pinned.collect::<Result<Vec<_>>>()?;
        let setfacl = machine.command("setfacl").args(arguments);
        setfacl
            .args(pinned.iter().map(|file| &file.path))
            .run(machine)?;
    }
    Ok(())
}

/// A relative path is left for [`Target::new`] to refuse.
fn real_path(name: PathBuf) -> Result<PathBuf> {
    match name.is_absolute() {
        true => files::follow(&name),
        false => Ok(name),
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
        acl_name: Option<String> = "",
        /// Letters from `rwxX`.
        perms: String = "",
        /// Applies to all that is below a folder too.
        recurse: bool = false,
        /// Removes all other entries when this one changes.
        force: bool = false,
    }
}

fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let (acl_type, perms, recurse) = (state.acl_type, state.perms, state.recurse);
    if !perms.chars().all(|letter| "rwxX-".contains(letter)) {
        refuse!("`perms` must be letters from rwxX-, not {perms:?}");
    }
    let Some(acl_name) = state.acl_name else {
        refuse!("`acl_name` is None. Name an account, or leave it out for the file's own");
    };
    let name = real_path(state.name)?;
    let is_new = format!("New permissions will be applied for {acl_name}: {perms}");
    let target = observed!(Target::new(name, recurse, &acl_type, &acl_name), "{is_new}");
    let current = observed!(target.read(machine), "{is_new}");
    if current.is_empty() {
        refuse!("only a folder can have a default ACL");
    }
    let is_right = |found: Option<&str>| found.is_some_and(|found| grants(found, &perms));
    if current.iter().all(|(_, found)| is_right(found.as_deref())) {
        return Ok(Plan::unchanged("Permissions are in the desired state"));
    }
    let describe =
        |perms: &str| map! {"acl_name" => &acl_name, "acl_type" => &acl_type, "perms" => perms};
    let mut changes = map! {"new" => describe(&perms)};
    let (preview, done) = match current.first() {
        Some((_, Some(old))) => {
            changes.insert("old", describe(old));
            let preview =
                format!("Updated permissions will be applied for {acl_name}: {old} -> {perms}");
            (preview, format!("Updated permissions for {acl_name}"))
        }
        _ => (is_new, format!("Applied new permissions for {acl_name}")),
    };
    let paths = target.files(current, is_right)?;
    let preview = Outcome::pending(preview).with_changes(changes.clone());
    Ok(Plan::change(preview, move |machine| {
        if state.force {
            setfacl(machine, &["-b"], &paths)?;
        }
        let perms = if perms.is_empty() { "-" } else { &perms };
        setfacl(machine, &["-m", &format!("{}{perms}", target.tag)], &paths)?;
        Ok(Outcome::succeeded(done).with_changes(changes))
    }))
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

fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    const REMOVING: &str = "Removing permissions";
    let path = real_path(state.name)?;
    let target = Target::new(path, state.recurse, &state.acl_type, &state.acl_name);
    let target = observed!(target, "{REMOVING}");
    let current = observed!(target.read(machine), "{REMOVING}");
    if current.iter().all(|(_, found)| found.is_none()) {
        return Ok(Plan::unchanged("Permissions are in the desired state"));
    }
    let paths = target.files(current, |found| found.is_none())?;
    Ok(Plan::change(Outcome::pending(REMOVING), move |machine| {
        setfacl(machine, &["-x", &target.tag], &paths)?;
        Ok(Outcome::succeeded(REMOVING))
    }))
}
