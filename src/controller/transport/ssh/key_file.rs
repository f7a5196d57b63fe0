//! The user's private keys: each read once per run, and its passphrase asked for once.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use russh::keys::ssh_key::LineEnding;
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::keys::{self, PrivateKey, PublicKey, PublicKeyBase64};

use super::{make_folder_for, pem};
use crate::diagnostic::Diagnostic;
use crate::memo::lock;
use crate::roster::Secret;
use crate::transport::{Prompter, random_bytes};

const PASSPHRASE_TRIES: usize = 3;
const UNKNOWN_FORMAT: &str = "it is not a private key in a format that salina reads";

pub struct KeyFile {
    pub path: PathBuf,
    /// Missing only for an encrypted key in an old format, with no `.pub` beside it.
    pub public: Option<PublicKey>,
    private: Mutex<Private>,
    was_asked_for: AtomicBool,
}

enum Private {
    Usable(Arc<PrivateKey>),
    /// With the text of the file.
    Encrypted(String),
    /// In the agent or on a hardware token.
    Elsewhere,
}

impl KeyFile {
    fn read(path: &Path) -> io::Result<Self> {
        let text = fs::read_to_string(path)?;
        let public = PrivateKey::from_openssh(&text)
            .map(|key| key.public_key().clone())
            .ok();
        let public = public.or_else(|| PublicKey::from_openssh(text.trim()).ok());
        let is_on_token = public
            .as_ref()
            .is_some_and(|key| key.algorithm().as_str().starts_with("sk-"));
        let (public, private) = match keys::decode_secret_key(&text, None) {
            _ if is_on_token => (public, Private::Elsewhere),
            Ok(key) => (
                Some(key.public_key().clone()),
                Private::Usable(Arc::new(key)),
            ),
            Err(error)
                if matches!(error, keys::Error::KeyIsEncrypted) || text.contains("ENCRYPTED") =>
            {
                let public = public.or_else(|| keys::load_public_key(beside(path, ".pub")).ok());
                (public, Private::Encrypted(text))
            }
            Err(_) if public.is_some() => (public, Private::Elsewhere),
            Err(_) => return Err(io::Error::other(UNKNOWN_FORMAT)),
        };
        Ok(Self {
            path: path.into(),
            public,
            private: Mutex::new(private),
            was_asked_for: false.into(),
        })
    }

    /// The key, if it needs no passphrase or has been given one.
    pub fn usable(&self) -> Option<Arc<PrivateKey>> {
        match &*lock(&self.private) {
            Private::Usable(key) => Some(key.clone()),
            _ => None,
        }
    }

    /// Other hosts wait here while the user types, and then share the outcome.
    pub fn unlock(
        &self,
        given: Option<&Secret>,
        prompter: Option<&dyn Prompter>,
    ) -> Result<Arc<PrivateKey>, &'static str> {
        let mut private = lock(&self.private);
        let text = match &*private {
            Private::Usable(key) => return Ok(key.clone()),
            Private::Elsewhere => {
                return Err(
                    "its private half is not in the agent; a hardware key needs `transport: openssh`",
                );
            }
            Private::Encrypted(text) => text,
        };
        let prompter = prompter.filter(|_| !self.was_asked_for.load(Ordering::Relaxed));
        let prompt = format!("Passphrase for {}: ", self.path.display());
        let typed = std::iter::from_fn(|| {
            self.was_asked_for.store(true, Ordering::Relaxed);
            prompter?
                .secret(&prompt)
                .filter(|answer| !answer.is_empty())
        });
        let mut passphrases = given
            .map(|it| it.reveal().to_owned())
            .into_iter()
            .chain(typed.take(PASSPHRASE_TRIES));
        let key = passphrases.find_map(|passphrase| match pem::decrypt(text, &passphrase) {
            Some(plain) => keys::decode_secret_key(&plain, None).ok(),
            None => keys::decode_secret_key(text, Some(&passphrase)).ok(),
        });
        let key = Arc::new(
            key.ok_or("it is encrypted, and its passphrase (`priv_passwd`) is missing or wrong")?,
        );
        *private = Private::Usable(key.clone());
        Ok(key)
    }
}

type Read = Result<Arc<KeyFile>, Arc<io::Error>>;

#[derive(Default)]
pub struct KeyFiles(Mutex<HashMap<PathBuf, Read>>);

impl KeyFiles {
    pub fn get(&self, path: &Path) -> Read {
        let mut files = lock(&self.0);
        files
            .entry(path.into())
            .or_insert_with(|| KeyFile::read(path).map(Arc::new).map_err(Arc::new))
            .clone()
    }

    /// The public half of the key at `path`, as authorized_keys has it. Makes a missing key.
    pub fn public_line(&self, path: &Path) -> Result<String, Diagnostic> {
        let failed = |cause: String| Diagnostic::cannot("deploy the key", path.display(), cause);
        let mut files = lock(&self.0);
        if !path.exists() {
            make_folder_for(path)?;
            generate(path, &random_bytes()?).map_err(|error| failed(error.to_string()))?;
            files.remove(path);
        }
        drop(files);
        let file = self.get(path).map_err(|error| failed(error.to_string()))?;
        let public = file
            .public
            .as_ref()
            .ok_or_else(|| failed("it has no .pub file beside it".into()))?;
        Ok(format!(
            "{} {}",
            public.algorithm(),
            public.public_key_base64()
        ))
    }
}

fn generate(path: &Path, seed: &[u8; 32]) -> io::Result<()> {
    let key = PrivateKey::from(Ed25519Keypair::from_seed(seed));

    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?;
    file.write_all(
        key.to_openssh(LineEnding::LF)
            .map_err(io::Error::other)?
            .as_bytes(),
    )?;
    fs::write(
        beside(path, ".pub"),
        key.public_key().to_openssh().map_err(io::Error::other)? + "\n",
    )
}

/// The file whose name is that of `path` with `ending` added.
pub fn beside(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}
