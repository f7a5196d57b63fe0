//! The keys that apt checks a repository against. They are plain files, so `apt-key` is not needed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::keyring::{Keyring, key_id};
use crate::refuse;
use crate::system::files::text_of;
use crate::system::{Act, IoContext, Observe, Result, files, source};
use crate::value::{Value, json};

/// Keys in here count for every repository that names no `signed-by`.
const TRUSTED: &str = "/etc/apt/trusted.gpg.d";

/// The same, where `apt-key` put them.
const LEGACY: &str = "/etc/apt/trusted.gpg";
/// The usual place of the files that `signed-by` names.
const KEYRINGS: &str = "/etc/apt/keyrings";

#[derive(Clone, Debug)]
pub enum Key {
    Url(String),
    Text(String),
    Server {
        server: String,
        ids: Vec<String>,
    },
    /// The one that Launchpad names for `owner/archive`.
    Ppa(String),
}

/// Where a key goes that no `signed-by` places.
pub fn trusted_path(label: &str) -> PathBuf {
    let name = label.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    Path::new(TRUSTED).join(format!("{name}.gpg"))
}

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    let names = files::names_in(folder).into_iter();
    names.map(move |name| Path::new(folder).join(name))
}

/// The keyrings that count without a `signed-by`.
pub fn trusted() -> Vec<PathBuf> {
    let is_read = |path: &PathBuf| {
        path.extension()
            .is_some_and(|it| it == "gpg" || it == "asc")
    };
    files_in(TRUSTED)
        .filter(is_read)
        .chain([LEGACY.into()])
        .collect()
}

fn wants_armour(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "asc")
}

/// A file that is missing or damaged holds no key.
fn read(path: &Path) -> Option<Keyring> {
    Keyring::parse(&files::read(path).ok()?).ok()
}

impl Key {
    /// Whether these files hold the key as it is now. A PPA keeps its key.
    pub fn is_in(&self, machine: &Observe, paths: &[PathBuf]) -> Result<bool> {
        let held = Vec::from_iter(paths.iter().filter_map(|path| read(path)));
        Ok(match self {
            _ if held.is_empty() => false,
            Self::Ppa(_) => true,
            Self::Server { ids, .. } => {
                let ids = ids
                    .iter()
                    .map(|id| key_id(id))
                    .collect::<Result<Vec<_>>>()?;
                ids.iter().all(|id| held.iter().any(|keys| keys.has(id)))
            }
            Self::Url(_) | Self::Text(_) => {
                let wanted = Keyring::parse(&self.fetch(machine)?)?;
                held.iter().any(|keys| keys.includes(&wanted))
            }
        })
    }

    pub fn install(&self, machine: &Act, path: &Path) -> Result<()> {
        let content = self.fetch(machine)?;
        let keys = Keyring::parse(&content)?;
        match (keys.is_armoured, wants_armour(path)) {
            (true, false) => machine.write_public(path, &keys.binary(None)),
            (false, true) => refuse!(
                "the key is binary, so apt reads it from a .gpg file and not from {}",
                path.display()
            ),
            _ => machine.write_public(path, &content),
        }
    }

    fn fetch(&self, machine: &Observe) -> Result<Vec<u8>> {
        match self {
            Self::Url(url) => source::fetch(machine, url, None),
            Self::Text(text) => Ok(text.clone().into_bytes()),
            Self::Server { server, ids } => receive(machine, server, ids),
            Self::Ppa(ppa) => {
                let archive = ppa.replacen('/', "/+archive/ubuntu/", 1);
                let url = format!("https://api.launchpad.net/1.0/~{archive}");
                let about = text_of(&source::fetch(machine, &url, None)?);
                let about = json::load(&about).unwrap_or_default();
                match about.get("signing_key_fingerprint").and_then(Value::as_str) {
                    Some(id) => receive(machine, "keyserver.ubuntu.com", &[id.into()]),
                    None => refuse!("Launchpad names no key for {ppa}"),
                }
            }
        }
    }
}

/// Through gpg, which checks that the keys that come are the ones asked for.
fn receive(machine: &Observe, server: &str, ids: &[String]) -> Result<Vec<u8>> {
    let home = files::private_folder().doing("create", "a temporary folder")?;
    let tool = |program| machine.command(program).env("GNUPGHOME", home.path());
    let receive = tool("gpg").args(["--batch", "--keyserver", server, "--recv-keys", "--"]);
    let received = receive.args(ids).read();
    // Its helper daemons would outlive their folder. There is nothing to do if they stay.
    let _ = tool("gpgconf").args(["--kill", "all"]).output();
    received?;
    let export = tool("gpg").args(["--batch", "--export", "--armor"]);
    Ok(export.output()?.stdout)
}

/// The files that lose a key, each with the keys that it keeps.
#[derive(Default)]
pub struct Removal(Vec<(PathBuf, Vec<u8>)>);

impl Removal {
    /// `named` are the `signed-by` files before a repository goes, and `needed` those after it.
    pub fn of(id: &str, named: Vec<PathBuf>, needed: &[PathBuf]) -> Result<Self> {
        let id = key_id(id)?;
        let paths = trusted().into_iter().chain(files_in(KEYRINGS)).chain(named);
        let mut removal = Self::default();
        for path in BTreeSet::from_iter(paths) {
            let Some(keys) = read(&path).filter(|keys| keys.has(&id)) else {
                continue;
            };
            let (kept, shown) = (keys.binary(Some(&id)), path.display());
            if needed.contains(&path) {
                refuse!(
                    "another repository is signed by {shown}, which holds the key {id}: remove that one first, or leave out `keyid`"
                );
            }
            if keys.is_armoured && !kept.is_empty() {
                refuse!("{shown} holds other keys besides {id}: edit it with gpg");
            }
            removal.0.push((path, kept));
        }
        Ok(removal)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apply(&self, machine: &Act) -> Result<()> {
        self.0
            .iter()
            .try_for_each(|(path, kept)| match kept.is_empty() {
                true => machine.remove(path).map(drop),
                false => machine.write_public(path, kept),
            })
    }
}
