//! The master file, and the files that it includes.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;

use super::{Revision, acl, ownership, places, revision, text};
use crate::diagnostic::Diagnostic;
use crate::system::passwd::expand_home;
use crate::value::{Map, Value, merge, yaml};

/// The file and line where each setting was last written.
#[derive(Clone, Default)]
pub struct Origins(HashMap<String, (String, Option<usize>)>);

impl Origins {
    pub fn extend(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    pub fn file_of(&self, name: &str) -> &str {
        self.0.get(name).map_or("the master file", |(file, _)| file)
    }

    pub fn complaint(&self, name: &str, cause: impl std::fmt::Display) -> Diagnostic {
        match self.0.get(name) {
            Some((file, line)) => {
                Diagnostic::new(format!("cannot use `{name}` in {file}"), cause).at_line(*line)
            }
            None => Diagnostic::new(format!("cannot use the setting `{name}`"), cause),
        }
    }
}

/// The settings that the user wrote; none if the master file is not there. `is_unasked` says that
/// it was found in the working folder, and then it and `master.d` must belong to the user.
pub fn load(
    path: &Path,
    is_unasked: bool,
    revision: Option<&Revision>,
) -> Result<(Map, Origins), Diagnostic> {
    if is_unasked {
        let folder = path.with_file_name("master.d");
        let parts = places::expand_glob(&folder.join("*.conf"));
        for file in [path.into(), folder].iter().chain(&parts) {
            ownership::check(file, "-c .")?;
        }
    }
    let reader = Reader {
        revision,
        ..Reader::default()
    };
    load_with(reader, path)
}

/// The same without the files that are closed to this user, as those with passwords are.
pub fn load_readable(path: &Path) -> Result<(Map, Origins), Diagnostic> {
    let reader = Reader {
        skips_closed: true,
        ..Reader::default()
    };
    load_with(reader, path)
}

fn load_with(mut reader: Reader, path: &Path) -> Result<(Map, Origins), Diagnostic> {
    let mut settings = match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Map::new(),
        _ => reader.read(path)?,
    };
    let folder = Value::from("master.d/*.conf");
    let default_include = settings.get("default_include").unwrap_or(&folder).clone();
    let include = settings.get("include").cloned().unwrap_or_default();
    reader.including.extend(path.canonicalize());
    settings.extend(reader.read_all(&default_include, path, false)?);
    settings.extend(reader.read_all(&include, path, true)?);
    Ok((settings, reader.origins))
}

#[derive(Default)]
struct Reader<'a> {
    revision: Option<&'a Revision>,
    origins: Origins,
    skips_closed: bool,
    /// The chain of files that led here, so that a cycle ends.
    including: Vec<PathBuf>,
}

impl Reader<'_> {
    fn skips(&self, path: &Path) -> bool {
        let is_closed = |error: std::io::Error| error.kind() == ErrorKind::PermissionDenied;
        let skips = self.skips_closed && std::fs::File::open(path).is_err_and(is_closed);
        if skips {
            let (path, setting) = (path.display(), acl::SETTING);
            log::warn!("{path} cannot be read, so a `{setting}` there limits nothing");
        }
        skips
    }

    fn read(&mut self, path: &Path) -> Result<Map, Diagnostic> {
        if self.skips(path) {
            return Ok(Map::new());
        }
        let shown = places::shown(path);
        let headline = format!("cannot read {shown}");
        // The line is not quoted, since master files hold passwords.
        let document = yaml::load_document(&text::read(path, &shown)?).map_err(|error| {
            Diagnostic::new(&headline, error.without_values()).at_line(error.line)
        })?;
        let misshapen = |kind| format!("it must hold `name: value` lines, not {kind}");
        let settings = document.value.into_mapping();
        let mut settings = settings.map_err(|kind| Diagnostic::new(headline, misshapen(kind)))?;
        let me = geteuid();
        if !me.is_root()
            && path
                .metadata()
                .is_ok_and(|found| found.uid() == me.as_raw())
        {
            for name in [acl::SETTING, "sudo_acl"] {
                if settings.remove(name).is_some_and(|value| value.is_truthy()) {
                    log::warn!("`{name}` in {shown} is ignored, since you own that file");
                }
            }
        }
        for name in settings.keys().map(Value::to_string) {
            let line = document.key_lines.get(&name).copied();
            self.origins.0.insert(name, (shown.clone(), line));
        }
        Ok(settings)
    }

    /// Included files merge with each other, lists too, and then replace their includer's settings.
    fn read_all(
        &mut self,
        patterns: &Value,
        from: &Path,
        is_named: bool,
    ) -> Result<Map, Diagnostic> {
        let mut merged = Map::new();
        for pattern in patterns.as_items() {
            let Some(pattern) = pattern.as_str() else {
                let cause = format!("it must name files, and has {}", pattern.kind());
                return Err(self.origins.complaint("include", cause));
            };
            let full = from.with_file_name("").join(expand_home(pattern));
            let full = revision::place(self.revision, full);
            // Going on without them could run the states on another pillar.
            let folder = full.with_file_name("");
            if let Err(error) = std::fs::read_dir(&folder)
                && error.kind() == ErrorKind::PermissionDenied
                && !full.exists()
            {
                if self.skips(&folder) {
                    continue;
                }
                return Err(Diagnostic::cannot("list", places::shown(&folder), error));
            }
            let paths = places::expand_glob(&full);
            if is_named && paths.is_empty() {
                if !places::starts_in_a_folder(&full) {
                    let cause = format!("there is no {}", places::shown(&full));
                    return Err(self.origins.complaint("include", cause));
                }
                let from = places::shown(from);
                log::warn!("{from} includes `{pattern}`, which matches no file");
            }
            for path in paths.iter().filter(|path| !path.is_dir()) {
                let identity = path.canonicalize().unwrap_or_else(|_| path.clone());
                if self.including.contains(&identity) {
                    continue;
                }
                let mut settings = self.read(path)?;
                let include = settings.get("include").cloned().unwrap_or_default();
                self.including.push(identity);
                settings.extend(self.read_all(&include, path, is_named)?);
                self.including.pop();
                merge::update(&mut merged, settings, true);
            }
        }
        Ok(merged)
    }
}
