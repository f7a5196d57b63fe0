//! The keys that apt checks a repository against. They are plain files, so `apt-key` is not needed.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::refuse;
use crate::system::lines::to_text;
use crate::system::process::which;
use crate::system::{Act, IoContext, Observe, Result, files, source};
use crate::value::{Value, json};

/// Keys in here count for every repository that names no `signed-by`.
const TRUSTED: &str = "/etc/apt/trusted.gpg.d";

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

impl Key {
    pub fn install(&self, machine: &Act, path: &Path) -> Result<()> {
        let wants_armour = path.extension().is_some_and(|ending| ending == "asc");
        let mut key = self.fetch(machine)?;
        let text = to_text(&key);
        if !text.contains("-----BEGIN PGP PUBLIC KEY BLOCK-----") {
            // Every OpenPGP packet starts with its top bit set, and an error page does not.
            if key.first().is_none_or(|byte| byte & 0x80 == 0) {
                refuse!("what is given as the key is no OpenPGP key");
            }
            if wants_armour {
                refuse!(
                    "the key is binary, so apt reads it from a .gpg file and not from {}",
                    path.display()
                );
            }
        } else if !wants_armour {
            key = dearmor(&text)?;
        }
        machine.write_public(path, &key)
    }

    fn fetch(&self, machine: &Observe) -> Result<Vec<u8>> {
        match self {
            Self::Url(url) => source::fetch(machine, url, None),
            Self::Text(text) => Ok(text.clone().into_bytes()),
            Self::Server { server, ids } => receive(machine, server, ids),
            Self::Ppa(ppa) => {
                let archive = ppa.replacen('/', "/+archive/ubuntu/", 1);
                let url = format!("https://api.launchpad.net/1.0/~{archive}");
                let about = to_text(&source::fetch(machine, &url, None)?);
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

pub fn remove(machine: &Act, id: &str) -> Result<()> {
    let path = trusted_path(id);
    if path.exists() {
        return machine.remove(&path).map(drop);
    }
    if which("apt-key").is_none() || !id.chars().all(|c| c.is_ascii_alphanumeric()) {
        refuse!("there is no key {id} in {TRUSTED}");
    }
    machine
        .command("apt-key")
        .args(["del", id])
        .run(machine)
        .map(drop)
}

fn dearmor(text: &str) -> Result<Vec<u8>> {
    let mut key = Vec::new();
    for block in text.split("-----BEGIN PGP PUBLIC KEY BLOCK-----").skip(1) {
        let lines = block
            .lines()
            .map(str::trim)
            .take_while(|line| !line.starts_with("-----END"));
        // Headers hold a colon, and the checksum starts with an equals sign.
        let data: String = lines
            .filter(|line| !(line.contains(':') || line.len() == 5 && line.starts_with('=')))
            .collect();
        if let Err(error) = STANDARD.decode_vec(data, &mut key) {
            refuse!("the key's ASCII armour is damaged: {error}");
        }
    }
    Ok(key)
}
