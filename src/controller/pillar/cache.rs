//! `pillar_cache`: what each source gave a host, kept for a while in files private to the user.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::config::Config;
use crate::config::store::{age, make_private_folder, name_for};
use crate::diagnostic::Diagnostic;
use crate::system::files::Attributes;
use crate::system::{Error, IoContext, Result};
use crate::value::pattern::glob;
use crate::value::{Map, Value};

/// Named for the format of its files, so that a new format never reads an old one.
const FOLDER: &str = "pillar-v1";
/// In a host's folder, which is named by a hash, this file holds the ID.
const ID_FILE: &str = "id";

pub struct Cache {
    folder: PathBuf,
    time_to_live: Duration,
    /// Projects share the user's cache folder, and may well use the same IDs.
    settings: String,
}

impl Cache {
    /// Nothing unless the master file turns it on.
    pub fn new(config: &Config) -> Result<Option<Self>, Diagnostic> {
        if !config.setting::<bool>("pillar_cache")? {
            return Ok(None);
        }
        Ok(Some(Self {
            folder: config.cache_dir.join(FOLDER),
            time_to_live: config.setting("pillar_cache_ttl")?,
            settings: name_for(&Value::from(config.opts.clone()).to_string()),
        }))
    }

    fn path(&self, id: &str, source: &str) -> PathBuf {
        let name = name_for(&format!("{} {source}", self.settings));
        self.folder.join(name_for(id)).join(name)
    }

    /// Nothing if it is absent, too old or damaged.
    pub fn load(&self, id: &str, source: &str) -> Option<Map> {
        let path = self.path(id, source);
        if age(&path)? >= self.time_to_live {
            return None;
        }
        postcard::from_bytes(&fs::read(path).ok()?).ok()
    }

    pub fn store(&self, id: &str, source: &str, data: &Map) {
        if let Err(error) = write(&self.path(id, source), id, data) {
            log::warn!("the pillar is not cached: {error}");
        }
    }
}

fn write(path: &Path, id: &str, data: &Map) -> Result<()> {
    let private = || Attributes {
        mode: Some(0o600),
        ..Attributes::default()
    };
    let bytes = postcard::to_stdvec(data).map_err(|error| Error::Refused(error.to_string()))?;
    make_private_folder(&path.with_file_name(""))?;
    crate::system::Act::grant().write(path.with_file_name(ID_FILE), id.as_bytes(), private())?;
    crate::system::Act::grant().write(path, &bytes, private())
}

/// Forgets the pillar of one host.
pub fn clear(config: &Config, id: &str) -> Result<()> {
    let folder = config.cache_dir.join(FOLDER).join(name_for(id));
    match fs::remove_dir_all(&folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.doing("remove", folder),
    }
}

/// Forgets the pillar of each host whose ID matches a shell pattern.
pub fn clear_matching(config: &Config, pattern: &str) -> Result<()> {
    let folder = config.cache_dir.join(FOLDER);
    let hosts = match fs::read_dir(&folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        listed => listed.doing("list", &folder)?,
    };
    let ids = hosts
        .flatten()
        .filter_map(|host| fs::read_to_string(host.path().join(ID_FILE)).ok());
    ids.filter(|id| glob(pattern, id))
        .try_for_each(|id| clear(config, &id))
}
