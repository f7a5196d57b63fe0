//! The `nftables` states.

use std::path::Path;

use super::listing::Tables;
use super::{replaced_tables, transaction, try_out};
use crate::modules::file::effects;
use crate::modules::{Plan, State};
use crate::protocol::{Effect, Fingerprint, Outcome, Resource};
use crate::system::files::{self, Attributes, FilePath, bytes_of, text_of};
use crate::system::process::which;
use crate::system::services::{Manager, Service};
use crate::system::source::{Location, Source};
use crate::system::undo::Reversal;
use crate::system::{Act, Observe, Result, diff};
use crate::value::Map;
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[state!("nftables.ruleset", ruleset: Ruleset, validate = validate)];

const SERVICE: &str = "nftables";
const WOULD_LOAD: &str = "The rule set would be loaded";

arguments! {
    /// Makes one file the host's whole firewall, now and at boot. Salt has no such state.
    ///
    /// The rules are checked first, and loaded all at once. Any other rule in the kernel is drift,
    /// and is removed.
    ///
    /// ```yaml
    /// /etc/nftables.conf:
    ///   nftables.ruleset:
    ///     - source: salt://firewall/nftables.conf
    ///     - template: jinja
    /// ```
    struct Ruleset {
        /// The file that the `nftables` service loads at boot.
        name: FilePath,
        /// The rules: a `salt://` URL, or a path on the host.
        source: Option<String> as SourceUrl,
        /// The rules themselves, as text or a list of lines.
        contents: Option<Vec<String>> as Content,
        /// `jinja` renders the source or the contents.
        template: Option<String> as Language,
        /// Variables for the template.
        _context: Map as Context,
        /// Variables for the template that `context` overrides.
        _defaults: Map as Defaults,
        /// Tables to leave alone, each as `NAME` or `FAMILY NAME`, with wildcards. Those of podman,
        /// Docker, fail2ban, firewalld, libvirt, CrowdSec and kube-proxy need no mention.
        keep_tables: Vec<String>,
        /// Whether to enable the service, so that the file is loaded at boot.
        enable: bool = true,
        /// Accepts rules that hook no chain, and so let every packet through.
        allow_empty: bool = false,
    }
    ignores ["saltenv"]
}

fn validate(state: &Ruleset) -> Result<()> {
    if state.source.is_some() == state.contents.is_some() {
        refuse!("give the rules as either `source` or `contents`");
    }
    state.name.require_absolute()
}

fn ruleset(machine: &Observe, state: Ruleset) -> Result<Plan> {
    let waiting = |why: String| {
        let preview = Outcome::pending(format!("{WOULD_LOAD}, if this is mended first: {why}"));
        Ok(Plan::waiting_for(preview, why))
    };
    if which("nft").is_none() {
        return waiting("nft is not installed".into());
    }
    let path = state.name.0.clone();
    let folder = files::folder_of(&path);
    let origin = state.source.as_deref().unwrap_or("contents");
    let Some(rules) = read_rules(machine, &state)? else {
        return waiting(format!("{origin} does not exist"));
    };
    let wanted = match try_out(machine, &rules, folder)? {
        Ok(wanted) => wanted,
        Err(complaint) => {
            let complaint = complaint.replace("/dev/stdin", origin);
            let why = format!("the rules cannot be loaded:\n{complaint}");
            // An earlier state may yet write an included file.
            if complaint.contains("Error: File not found") {
                return waiting(why);
            }
            refuse!("{why}");
        }
    };
    if !wanted.has_hook() && !state.allow_empty {
        refuse!(
            "the rules hook no chain, and would let every packet through. If that is intended, \
             set `allow_empty: True`"
        );
    }
    let live = replaced_tables(machine, &wanted, &state.keep_tables)?;
    if let Some((table, chain)) = live.foreign_chain(&wanted) {
        refuse!(
            "another program keeps its chain {chain} in the table `{table}`. Leave that table out \
             of the rules and name it under `keep_tables`, or delete it with nft"
        );
    }
    let saved = files::read_optional(&path)?;
    let is_saved = saved.as_ref() == Some(&rules);
    let (old, new) = (live.lasting(), wanted.lasting());
    let service = match state.enable {
        true => service_to_enable(machine, &path)?,
        false => None,
    };

    let (mut changes, mut touched) = (Map::new(), Vec::new());
    // A new file is loaded too, since it may declare elements that are not compared.
    let must_load = old != new || !is_saved;
    if must_load {
        check(machine, &wanted, &live, folder)?;
        let rules = Resource::Firewall("nftables".into());
        touched.push(Effect::new(
            rules,
            Fingerprint::of(&old),
            Fingerprint::of(&new),
        ));
    }
    if old != new {
        changes.insert("rules", diff::unified(&old, &new));
    }
    if !is_saved {
        let edit = saved.map(|saved| diff::unified(&text_of(&saved), &text_of(&rules)));
        changes.insert("file", edit.unwrap_or("New file".into()));
        touched.push(effects::replacing(&path, &rules));
    }
    if service.is_some() {
        changes.insert("enabled", true);
        let boot = Resource::Service(SERVICE.into());
        touched.push(Effect::new(
            boot,
            Fingerprint::of(&false),
            Fingerprint::of(&true),
        ));
    }
    if changes.is_empty() {
        return Ok(Plan::unchanged("The rule set is already loaded"));
    }
    let (preview, done) = match must_load {
        true => (WOULD_LOAD, "The rule set was loaded"),
        false => ("The service would be enabled", "The service was enabled"),
    };
    let preview = Outcome::pending(preview).with_changes(changes.clone());
    let action = move |machine: &Act| {
        if must_load {
            load(machine, &wanted, &live, &path)?;
        }
        let keep_for_boot = || {
            if !is_saved {
                save(machine, &path, &rules)?;
            }
            service.map_or(Ok(()), |service| enable(machine, &service))
        };
        Ok(match keep_for_boot() {
            Ok(()) => Outcome::succeeded(done).with_changes(changes),
            Err(error) => {
                let loaded = changes.remove("rules");
                Outcome::failed(format!(
                    "The rules are loaded, but not kept for boot: {error}"
                ))
                .with_changes(loaded.map_or(map! {}, |diff| map! {"rules" => diff}))
            }
        })
    };
    Ok(Plan::change(preview, action).touching(touched))
}

/// `None` if they are a file on the host that is not there yet.
fn read_rules(machine: &Observe, state: &Ruleset) -> Result<Option<Vec<u8>>> {
    let Some(url) = &state.source else {
        let lines = state.contents.iter().flatten();
        let lines = lines.map(|line| format!("{}\n", line.trim_end_matches('\n')));
        return Ok(Some(bytes_of(&lines.collect::<String>())));
    };
    let mut source = Source::new(url);
    source.destination.clone_from(&state.name.0);
    match source.location()? {
        Location::Web => refuse!(
            "`source` cannot be on the web: fetch it with file.managed, which verifies it, and \
             give its path"
        ),
        Location::Local(path) if !path.exists() => return Ok(None),
        _ => {}
    }
    let mut content = source.open(machine)?;
    if state.template.is_some() {
        content = source.render(machine, content)?;
    }
    content.bytes(machine).map(Some)
}

/// It is the listing that gets loaded, since the file's `flush ruleset` would spare no table. So
/// nft has to read its own listing back as the same rules.
fn check(machine: &Observe, wanted: &Tables, live: &Tables, folder: &Path) -> Result<()> {
    let why = match try_out(machine, wanted.script().as_bytes(), folder)? {
        Ok(again) if again.lasting() == wanted.lasting() => {
            let script = wanted.replacing(live);
            return transaction(machine, &["--check"], &script).read().map(drop);
        }
        Ok(again) => diff::unified(&wanted.lasting(), &again.lasting()),
        Err(complaint) => complaint,
    };
    refuse!("this version of nft cannot load the rules as it lists them:\n{why}")
}

fn load(machine: &Act, wanted: &Tables, live: &Tables, path: &Path) -> Result<()> {
    let back = live.replacing(wanted);
    let may_be_undone = crate::system::undo::current().is_some();
    if may_be_undone && let Err(error) = transaction(machine, &["--check"], &back).read() {
        refuse!("nothing was loaded, since the present rules could not be put back: {error}");
    }
    let what = format!("the rules that were loaded before {}", path.display());
    remember(machine, &what, &["nft", "-f", "-"], back);
    let script = wanted.replacing(live);
    transaction(machine, &[], &script).run(machine).map(drop)
}

fn save(machine: &Act, path: &Path, rules: &[u8]) -> Result<()> {
    let attributes = Attributes {
        mode: (!path.exists()).then_some(0o600),
        ..Attributes::default()
    };
    machine.make_folders(files::folder_of(path), Attributes::default())?;
    machine.write(path, rules, attributes)
}

/// The service that loads `path` at boot, unless it is enabled already.
fn service_to_enable(machine: &Observe, path: &Path) -> Result<Option<Service>> {
    const OTHERWISE: &str = "set `enable: False` if the file is loaded in another way";
    let service = Service::new(SERVICE, None)?;
    if !service.exists(machine)? {
        refuse!("there is no {SERVICE} service to load the rules at boot: {OTHERWISE}");
    }
    if Manager::detect() == Manager::Systemd {
        let show = ["show", "--property=ExecStart", SERVICE];
        let start = machine.command("systemctl").args(show).read()?;
        let is_path = |word: &str| files::resolve(Path::new(word)) == files::resolve(path);
        let commands = start
            .split(" ; ")
            .filter_map(|part| part.strip_prefix("argv[]="));
        let commands = Vec::from_iter(commands).join(" ; ");
        if !commands.split(' ').any(is_path) {
            refuse!(
                "the {SERVICE} service runs `{commands}` at boot, which does not name {}. Make \
                 its file the state's name, or {OTHERWISE}",
                path.display()
            );
        }
    }
    Ok((!service.is_enabled(machine)?).then_some(service))
}

/// After an undo it must not load the old file, which may never have been in force.
fn enable(machine: &Act, service: &Service) -> Result<()> {
    let disable: &[&str] = match Manager::detect() {
        Manager::Systemd | Manager::Offline => &["systemctl", "disable", SERVICE],
        Manager::OpenRc => &["rc-update", "--all", "delete", SERVICE],
        Manager::OpenWrt => &["/etc/init.d/nftables", "disable"],
        Manager::SysV => &["update-rc.d", SERVICE, "disable"],
    };
    let what = "the boot setting of the nftables service";
    remember(machine, what, disable, String::new());
    service.set_enabled(machine, true)
}

fn remember(machine: &Act, what: &str, words: &[&str], input: String) {
    let reversal = Reversal {
        words: words.iter().map(|&word| word.into()).collect(),
        input: input.into(),
    };
    machine.keep_for_undo(|undo| undo.remember_reversal(what, vec![reversal]));
}
