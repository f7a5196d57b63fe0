//! `archive.extracted`.

mod job;

use super::Format;
use super::options::Options;
use super::record::Record;
use crate::modules::file::arguments::Download;
use crate::modules::file::{Access, effects};
use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::files::{self, Algorithm, FilePath};
use crate::system::source::Location;
use crate::system::{Act, Observe, Result};
use crate::value::Value;
use crate::{arguments, map, refuse, state};
use job::Job;

pub const STATES: &[State] =
    &[state!("archive.extracted", extracted: Extracted, validate = Extracted::validate)];

arguments! {
    /// Unpacks a tar or zip archive into a directory, if any of its members is missing there.
    ///
    /// ```yaml
    /// /opt/tool:
    ///   archive.extracted:
    ///     - source: https://example.com/tool-1.2.tar.gz
    ///     - source_hash: https://example.com/SHA256SUMS
    ///     - options: --strip-components=1
    ///     - enforce_toplevel: False
    /// ```
    struct Extracted {
        /// The directory.
        name: FilePath,
        /// The archive, given as for `file.managed`.
        source: Value as SourceUrl,
        download: Download as Included,
        /// Unpacks again when the archive at that source has changed.
        source_hash_update: bool = false,
        /// Does not look for the members once this archive has been unpacked.
        skip_files_list_verify: bool = false,
        /// The same as `skip_verify`, and downloads the archive on every run.
        use_etag: bool = false,
        /// Whether to check the web server's certificate.
        verify_ssl: bool = true,
        /// `tar` or `zip`, where the source's name does not tell.
        archive_format: Option<Format>,
        /// A zip archive's password.
        password: Option<String>,
        /// Options for `tar` or `unzip`. Beyond the usual few, they take the host's program.
        options: String = "",
        /// Keeps a zip archive's times, as `unzip` does. Any `options` do so too.
        use_cmd_unzip: bool = false,
        /// Removes whatever has a member's name and is of another type.
        force: bool = false,
        /// Unpacks on every run.
        overwrite: bool = false,
        /// Before unpacking, removes the archive's top-level files and directories.
        clean: bool = false,
        /// Before unpacking, removes the whole directory.
        clean_parent: bool = false,
        /// The owner of all that is unpacked.
        user: Option<Value>,
        /// Its group.
        group: Option<Value>,
        /// The one path in the directory at and below which they hold.
        enforce_ownership_on: Option<FilePath>,
        /// Does nothing if this path exists.
        if_missing: Option<FilePath>,
        /// The most names to report; `True` is 100.
        trim_output: Option<Value>,
        /// Whether a zip archive's modes are kept.
        extract_perms: bool = true,
        /// Refuses an archive that is not all in one top-level directory.
        enforce_toplevel: bool = true,
    }
    ignores ["keep_source", "keep", "list_options", "saltenv"]
    lacks ["excludes"]
}

fn extracted(machine: &Observe, state: Extracted) -> Result<Plan> {
    let name = &state.name;
    if name.exists() && !name.is_dir() {
        refuse!("{} exists and is not a directory", name.trimmed());
    }
    if (state.clean || state.clean_parent) && files::resolve(name).parent().is_none() {
        refuse!("Refusing to clean \"/\"");
    }
    if let Some(path) = state.if_missing.as_ref().filter(|path| path.exists()) {
        return Ok(Plan::unchanged(format!("Path {path} exists")));
    }
    files::follow(&state.name)?;
    let job = state.into_job(machine)?;
    let shown = job.source.shown();
    let record = Record::load(&job.record_path());

    // Which archive this is, as far as that can be told without fetching it.
    let location = job.source.location()?;
    let identity = match &location {
        Location::Web => job.checksum.clone(),
        Location::FileServer => match job.source.open(machine) {
            Ok(mut blob) => Some(blob.checksum(machine, Algorithm::Sha256, &job.state.name)?),
            Err(_) => None,
        },
        Location::Local(path) if path.is_file() => Some(Algorithm::Sha256.of_file(path)?),
        Location::Local(_) => refuse!("Source file '{shown}' does not exist"),
    };
    let is_current = record.as_ref().is_some_and(|record| match &identity {
        Some(checksum) => record.checksums.contains(&checksum.to_string()),
        None => location == Location::Web && job.state.download.skip_verify && !job.state.use_etag,
    });
    if is_current && job.state.skip_files_list_verify {
        return Ok(Plan::unchanged(format!(
            "Archive {shown} existing source sum is the same as the expected one and \
             skip_files_list_verify argument was set to True. Extraction is not needed"
        )));
    }

    let is_updated = record.is_some() && !is_current;
    let members = match record.filter(|_| is_current) {
        Some(record) => record.members,
        None if matches!(location, Location::Local(_)) => {
            let content = job.source.open_verified(machine)?;
            job.open(machine, content)?.0.list()?
        }
        None => {
            let comment = format!(
                "Archive {shown} would be cached (if necessary) and checked to discover if \
                 extraction is needed"
            );
            return job.plan(Outcome::pending(comment), None, identity);
        }
    };
    if let Some(need) = job.assess(&members, is_updated)? {
        let cleaning = job
            .state
            .clean
            .then_some(", after cleaning destination path(s)");
        let cleaning = cleaning.unwrap_or_default();
        let (folder, reason) = (job.folder(), need.reason);
        let comment = format!("Archive {shown} would be extracted to {folder}{cleaning}{reason}");
        return job.plan(Outcome::pending(comment), Some(&members), identity);
    }

    let misowned = job.misowned(&members)?;
    if !misowned.is_empty() {
        let outcome =
            Outcome::succeeded(job::PRESENT).with_changes(map! {"updated ownership" => true});
        let comment = ". Ownership would be updated on one or more files/directories.";
        let preview = Outcome::pending([job::PRESENT, comment].concat());
        let preview = preview.with_changes(outcome.changes.clone());
        let owned = misowned.iter().map(|at| effects::owning(at, &job.access));
        let effect = effects::within(&job.state.name, owned);
        let own = move |machine: &Act| job.own(machine, &misowned).map(|()| outcome);
        return Ok(Plan::change(preview, own).touching([effect]));
    }
    if is_current || !job.state.source_hash_update {
        return Ok(Plan::unchanged(job::PRESENT));
    }
    // The next archive has to be compared with this one.
    job.plan(Outcome::succeeded(job::PRESENT), Some(&members), identity)
}

impl Extracted {
    fn validate(&self) -> Result<()> {
        let name = &self.name;
        name.require_absolute()?;
        self.download.validate(true)?;
        if self.skip_files_list_verify && self.download.skip_verify {
            refuse!(
                "Only one of \"skip_files_list_verify\" and \"skip_verify\" can be set to True"
            );
        }
        if self.clean && self.clean_parent {
            refuse!("Only one of 'clean' and 'clean_parent' can be set to True");
        }
        if self.if_missing.iter().any(|path| !path.is_absolute()) {
            refuse!("Value for 'if_missing' is not an absolute path");
        }
        let is_outside =
            |path: &FilePath| !files::normalize(path).starts_with(files::normalize(name));
        if self.enforce_ownership_on.as_ref().is_some_and(is_outside) {
            refuse!("Value for 'enforce_ownership_on' must be within {name}");
        }
        Ok(())
    }

    fn into_job(self, machine: &Observe) -> Result<Job> {
        // No name to look for in a list of checksums, and the right file system.
        let destination = self.name.join(".salina");
        let settings = self.download.settings(&destination, self.verify_ssl);
        let source = settings.choose(machine, &self.source)?;
        let Some(format) = self.archive_format.or(Format::of_name(source.file_name())) else {
            refuse!(
                "Could not guess archive_format from the value of the 'source' argument. Please \
                 set this archive_format to one of the following: tar, zip"
            );
        };
        if self.password.is_some() && format != Format::Zip {
            refuse!("The 'password' argument is only supported for zip archives");
        }
        Ok(Job {
            checksum: source.checksum(machine)?,
            options: Options::parse(&self.options, format)?,
            access: Access::new(self.user.clone(), self.group.clone(), None),
            format,
            source,
            state: self,
        })
    }
}
