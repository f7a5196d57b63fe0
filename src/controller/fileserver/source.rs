//! One file of a tree.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::config::{self, text};
use crate::diagnostic::Diagnostic;
use crate::protocol::Blob;
use crate::system::files::Algorithm;
use crate::system::source;
use crate::value::text::{UTF_8, marked_as};

/// Read and hashed at most once, however many hosts need it.
#[derive(Debug)]
pub struct SourceFile {
    /// Below the root, as in a `salt://` URL.
    pub path: String,
    /// For errors: `states/x/y.sls`.
    pub shown: String,
    /// Its place on disk, or the fault of a back end that cannot be read and may hold it.
    location: Result<PathBuf, Diagnostic>,
    /// The text, and whether a UTF-8 byte order mark came before it.
    text: OnceLock<Result<(Arc<str>, bool), Diagnostic>>,
    is_verbatim: OnceLock<bool>,
    blob: OnceLock<Result<Blob, Arc<io::Error>>>,
}

impl SourceFile {
    pub(super) fn new(
        path: &str,
        shown: String,
        location: Result<PathBuf, Diagnostic>,
    ) -> Arc<Self> {
        Arc::new(Self {
            path: path.into(),
            shown,
            location,
            text: OnceLock::new(),
            is_verbatim: OnceLock::new(),
            blob: OnceLock::new(),
        })
    }

    /// A file outside any tree, such as the roster.
    pub fn local(path: &Path) -> Arc<Self> {
        Self::new(
            &path.to_string_lossy(),
            config::shown(path),
            Ok(path.into()),
        )
    }

    /// Where it is on the controller's disk.
    pub fn location(&self) -> Result<&Path, Diagnostic> {
        self.location.as_deref().map_err(Clone::clone)
    }

    pub fn text(&self) -> Result<Arc<str>, Diagnostic> {
        self.decoded().clone().map(|(text, _)| text)
    }

    /// Whether [`Self::text`] dropped a UTF-8 byte order mark, which a managed file has to keep.
    pub fn has_utf8_mark(&self) -> bool {
        matches!(self.decoded(), Ok((_, true)))
    }

    fn decoded(&self) -> &Result<(Arc<str>, bool), Diagnostic> {
        self.text.get_or_init(|| {
            let bytes = text::read_bytes(self.location()?, &self.shown)?;
            let text = text::decode(&bytes, &self.shown)?;
            Ok((text.into(), marked_as(&bytes) == Some(UTF_8)))
        })
    }

    /// Whether it is no template, whatever a state says. One that cannot be read may be one.
    pub fn is_verbatim(&self) -> bool {
        let read = || {
            let (mut file, mut bytes) = (self.open()?, Vec::new());
            // The start of a large binary tells enough.
            (&mut file).take(1 << 20).read_to_end(&mut bytes)?;
            if !bytes.contains(&0) {
                file.read_to_end(&mut bytes)?;
            }
            io::Result::Ok(source::is_verbatim(&bytes))
        };
        *self.is_verbatim.get_or_init(|| read().unwrap_or(false))
    }

    pub fn open(&self) -> io::Result<File> {
        File::open(self.location().map_err(io::Error::other)?)
    }

    pub fn blob(&self) -> io::Result<Blob> {
        let blob = self.blob.get_or_init(|| self.hash().map_err(Arc::new));
        blob.clone()
            .map_err(|error| io::Error::new(error.kind(), error))
    }

    fn hash(&self) -> io::Result<Blob> {
        let mut file = self.open()?;
        let mode = file.metadata()?.permissions().mode() & 0o7777;
        let digits = Algorithm::Sha256.of(&file)?.digits;
        let sha256 = hex::FromHex::from_hex(digits).map_err(io::Error::other)?;
        let size = file.stream_position()?;
        Ok(Blob { sha256, size, mode })
    }
}
