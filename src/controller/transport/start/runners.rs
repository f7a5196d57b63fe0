//! The runners that can be uploaded: those built in, and those in the user's folder.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use sha2::{Digest, Sha256};

use crate::diagnostic::Diagnostic;
use crate::memo::lock;
use crate::protocol::Edition;
use crate::runner::startup::{FILE_PREFIX, file_name};
use crate::transport::Error;

struct Embedded {
    sha256: &'static str,
    size: usize,
    gzip: &'static [u8],
    delta: &'static [u8],
}

/// For each processor, its editions in the order of [`Edition::ALL`].
const EMBEDDED: &[(&str, [Embedded; 3])] = include!(concat!(env!("OUT_DIR"), "/runners.rs"));

/// A runner in the form that it was found in. The other form is made when a host first needs it.
pub struct Runner {
    /// Its file name on a host.
    pub name: String,
    pub size: usize,
    /// The next smaller edition, and the delta from which that makes this one.
    pub grows_from: Option<(Arc<Self>, &'static [u8])>,
    gzip: OnceLock<Cow<'static, [u8]>>,
    plain: OnceLock<Vec<u8>>,
}

impl Runner {
    pub fn gzip(&self) -> &[u8] {
        self.gzip
            .get_or_init(|| drain(GzEncoder::new(self.plain(), Compression::default())).into())
    }

    pub fn plain(&self) -> &[u8] {
        self.plain
            .get_or_init(|| drain(GzDecoder::new(self.gzip())))
    }

    fn read(path: &Path) -> io::Result<Self> {
        let program = fs::read(path)?;
        Ok(Self {
            name: file_name(&hex::encode(Sha256::digest(&program))),
            size: program.len(),
            grows_from: None,
            gzip: OnceLock::new(),
            plain: program.into(),
        })
    }
}

/// Both readers work in memory on our own data, and the host checks the size of what it gets.
fn drain(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = reader.read_to_end(&mut bytes);
    bytes
}

pub struct Runners {
    folder: PathBuf,
    by_processor: Mutex<HashMap<String, Editions>>,
}

/// In the order of [`Edition::ALL`]. A runner from the user's folder stands for all three.
type Editions = [Arc<Runner>; 3];

impl Runners {
    pub fn new(folder: PathBuf) -> Self {
        let embedded = EMBEDDED.iter().map(|(processor, editions)| {
            let mut smaller = None;
            let editions = editions.each_ref().map(|embedded| {
                let runner = Runner {
                    name: file_name(embedded.sha256),
                    size: embedded.size,
                    grows_from: smaller.take().map(|base| (base, embedded.delta)),
                    gzip: Cow::from(embedded.gzip).into(),
                    plain: OnceLock::new(),
                };
                smaller.insert(Arc::new(runner)).clone()
            });
            (processor.to_string(), editions)
        });
        Self {
            folder,
            by_processor: Mutex::new(embedded.collect()),
        }
    }

    /// `NAME:SIZE` of each runner known so far that a host may start without asking, larger ones first.
    pub fn listing(&self, least: Edition) -> String {
        let known = lock(&self.by_processor);
        let enough = (known.values()).flat_map(|editions| editions[least as usize..].iter().rev());
        let mut entries = Vec::from_iter(enough.map(|it| format!("{}:{}", it.name, it.size)));
        entries.dedup();
        entries.join(" ")
    }

    /// `platform` is what the host's `uname -sm` printed.
    pub fn for_platform(&self, platform: &str, edition: Edition) -> Result<Arc<Runner>, Error> {
        let missing = |remedy| Error::NoRunner {
            platform: platform.escape_debug().take(80).collect(),
            remedy,
        };
        let Some((processor, rust_target)) = platform.strip_prefix("Linux ").and_then(processor)
        else {
            return Err(missing(
                "the runner needs Linux; `salina -r` runs commands on any host".into(),
            ));
        };
        let mut known = lock(&self.by_processor);
        if let Some(editions) = known.get(processor) {
            return Ok(editions[edition as usize].clone());
        }
        let path = self.folder.join(format!("{FILE_PREFIX}{processor}"));
        match Runner::read(&path).map(Arc::new) {
            Ok(runner) => {
                known.insert(processor.into(), Edition::ALL.map(|_| runner.clone()));
                Ok(runner)
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(missing(format!(
                "run `rustup target add {rust_target}` and build salina again with that target in \
                 SALINA_RUNNER_TARGETS, or put a runner of this version at {}",
                path.display()
            ))),
            Err(error) => Err(Diagnostic::cannot("read", path.display(), error).into()),
        }
    }
}

/// Rust's name for a processor that the kernel calls `machine`, and the target to build for it.
fn processor(machine: &str) -> Option<(&str, String)> {
    let (processor, abi) = match machine {
        "arm64" => ("aarch64", ""),
        "armv7l" | "armv8l" => ("armv7", "eabihf"),
        "armv6l" => ("arm", "eabihf"),
        "i386" | "i486" | "i586" => ("i586", ""),
        "ppc64le" => ("powerpc64le", ""),
        "riscv64" => ("riscv64gc", ""),
        // The host chose this name, and it becomes part of a path.
        other if other.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => (other, ""),
        _ => return None,
    };
    Some((processor, format!("{processor}-unknown-linux-musl{abi}")))
}
