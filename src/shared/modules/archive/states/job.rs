//! Deciding whether an archive has to be unpacked, and unpacking it.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::Extracted;
use crate::modules::Plan;
use crate::modules::archive::options::Options;
use crate::modules::archive::record::Record;
use crate::modules::archive::{self, Archive, Format, Kind, Member, Unpacking, space};
use crate::modules::file::{Access, effects};
use crate::protocol::{Blob, Fingerprint, Outcome};
use crate::system::files::{self, Algorithm, Attributes, Checksum, Mounts};
use crate::system::source::{Content, Location, Source};
use crate::system::{Act, Observe, Result};
use crate::value::{Map, Value};
use crate::{map, refuse};

pub const PRESENT: &str = "All files in archive are already present";

pub struct Job {
    pub state: Extracted,
    pub source: Source,
    pub checksum: Option<Checksum>,
    pub format: Format,
    pub options: Options,
    pub access: Access,
}

/// Why the archive has to be unpacked.
pub struct Need {
    /// The end of the comment.
    pub reason: &'static str,
    /// What has a member's name and is of another type.
    misfits: Vec<PathBuf>,
}

impl Job {
    /// The destination as Salt shows it.
    pub fn folder(&self) -> String {
        format!("{}/", self.state.name.to_string().trim_end_matches('/'))
    }

    pub fn record_path(&self) -> PathBuf {
        let key = [&*self.folder(), &self.source.url, &self.state.options].join("\0");
        let hash = Blob::of(key.as_bytes(), 0).sha256;
        files::kept_folder("archives").join(hex::encode(hash))
    }

    fn path_of(&self, member: &Path) -> PathBuf {
        self.state.name.join(member).components().collect()
    }

    fn fetch(&self, machine: &Observe) -> Result<Content> {
        let state = &self.state;
        let is_trusted = self.checksum.is_some() || state.download.skip_verify || state.use_etag;
        if !is_trusted && self.source.location()? == Location::Web {
            return Err(self.source.unverifiable());
        }
        self.source.open(machine)
    }

    /// The failure for an archive with the wrong checksum. As in Salt, its changes show that
    /// checksum the first time that it is seen.
    fn rejection(&self, machine: &Act, content: &mut Content) -> Result<Option<Outcome>> {
        let Some(wanted) = &self.checksum else {
            return Ok(None);
        };
        let actual = content.checksum(machine, wanted.algorithm, &self.source.destination)?;
        if actual == *wanted {
            return Ok(None);
        }
        let mut failure = Outcome::failed(self.source.mismatch(wanted, &actual).to_string());
        let path = self.record_path().with_extension("rejected");
        let old = Record::load(&path).and_then(|mut record| record.checksums.pop());
        if old.as_ref() != Some(&actual.digits) {
            failure.changes = map! {"hash" => map! {"old" => old, "new" => &actual.digits}};
            let (checksums, members) = (vec![actual.digits], Vec::new());
            let warning = Record { checksums, members }.save(machine, &path);
            failure.warnings.extend(warning);
        }
        Ok(Some(failure))
    }

    /// The archive in content that has been verified, and its SHA-256.
    pub fn open(&self, machine: &Observe, mut content: Content) -> Result<(Archive, Checksum)> {
        let (state, near) = (&self.state, &self.source.destination);
        let sha256 = match self.checksum.clone() {
            Some(checksum) if checksum.algorithm == Algorithm::Sha256 => checksum,
            _ => content.checksum(machine, Algorithm::Sha256, near)?,
        };
        let archive = Archive {
            file: content.into_file(machine, near)?,
            format: self.format,
            password: state.password.clone(),
            strip: self.options.strip,
        };
        Ok((archive, sha256))
    }

    /// `is_updated` says that an earlier run saw another archive at this source.
    pub fn assess(&self, members: &[Member], is_updated: bool) -> Result<Option<Need>> {
        let state = &self.state;
        if members.is_empty() {
            refuse!("No files were extracted from {}", self.source.shown());
        }
        if state.enforce_toplevel {
            self.check_top_level(members)?;
        }
        let mut is_incomplete = false;
        let mut misfits = Vec::new();
        for member in members.iter().filter(|m| m.path() != Path::new(".")) {
            let path = self.path_of(member.path());
            match path.symlink_metadata() {
                Ok(found) if kind_of(&found) != member.kind => misfits.push(path),
                Ok(_) => {}
                Err(_) => is_incomplete = true,
            }
        }
        if !(misfits.is_empty() || state.force || state.clean || state.clean_parent) {
            let paths = misfits.iter().map(|path| format!("\n- {}", path.display()));
            refuse!(
                "The below paths exist, but are the incorrect type (file instead of directory, \
                 symlink instead of file, etc.). To proceed with extraction, set 'force' to True. \
                 Note that this will remove these paths before extracting.\n{}",
                paths.collect::<String>()
            );
        }
        let reason = if is_incomplete {
            ", due to absence of one or more files/dirs"
        } else if state.overwrite || !misfits.is_empty() {
            ""
        } else if is_updated && state.source_hash_update {
            ", due to source_hash update"
        } else {
            return Ok(None);
        };
        Ok(Some(Need { reason, misfits }))
    }

    fn check_top_level(&self, members: &[Member]) -> Result<()> {
        let is_top = |member: &&Member| member.path().iter().count() == 1;
        let has_loose_file = members.iter().filter(is_top).any(|m| m.kind == Kind::File);
        // Salt counts only those folders of a tar archive that are members themselves.
        let counted = members.iter().filter(|member| match is_top(member) {
            true => member.kind == Kind::Folder,
            false => self.format == Format::Zip,
        });
        let folders: BTreeSet<_> = counted.filter_map(|m| m.path().iter().next()).collect();
        if has_loose_file || folders.len() > 1 {
            let (kind, folder) = (format!("{:?}", self.format).to_lowercase(), self.folder());
            refuse!(
                "Archive does not have a single top-level directory. To allow this archive to be \
                 extracted, set 'enforce_toplevel' to False. To avoid a '{kind}-bomb' it may also \
                 be advisable to set a top-level directory by adding it to the 'name' value (for \
                 example, setting 'name' to {folder}some_dir instead of {folder})."
            );
        }
        Ok(())
    }

    /// The entries of the destination that come from the archive.
    fn tops(&self, members: &[Member]) -> BTreeSet<PathBuf> {
        let top = |member: &Member| {
            Some(self.path_of(member.path().iter().find(|p| *p != ".")?.as_ref()))
        };
        members.iter().filter_map(top).collect()
    }

    pub fn misowned(&self, members: &[Member]) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        if self.access.user.is_none() && self.access.group.is_none() {
            return Ok(paths);
        }
        let mut check = |path: PathBuf, found: &Metadata| {
            paths.extend((!self.access.drift(found).is_empty()).then_some(path));
        };
        let tops = match &self.state.enforce_ownership_on {
            Some(path) => BTreeSet::from([path.trimmed().0]),
            None => self.tops(members),
        };
        for top in tops {
            let Ok(found) = top.symlink_metadata() else {
                continue;
            };
            for entry in files::walk(&top, found.is_symlink().then_some(0)) {
                let (path, found) = entry?;
                check(path, &found);
            }
            check(top, &found);
        }
        if !paths.is_empty() {
            let mounts = Mounts::below(&self.state.name)?;
            // A mount that the archive itself fills is meant.
            let own: BTreeSet<_> = members.iter().map(|m| self.path_of(m.path())).collect();
            let own: BTreeSet<_> = own.iter().flat_map(|path| path.ancestors()).collect();
            let hint = "Narrow `enforce_ownership_on`, or give it a state of its own";
            for path in paths.iter().filter(|path| !own.contains(path.as_path())) {
                mounts.keep_out(path, "change the owner of", hint)?;
            }
        }
        Ok(paths)
    }

    /// Plans to [`Self::run`]. Where the members are not known yet, any name may be among them.
    pub fn plan(
        self,
        preview: Outcome,
        members: Option<&[Member]>,
        identity: Option<Checksum>,
    ) -> Result<Plan> {
        let (state, name) = (&self.state, &self.state.name);
        let after = (
            identity.map(|sum| sum.to_string()),
            self.access.fingerprint(),
        );
        let paths = match members.filter(|_| !state.clean_parent) {
            Some(members) if state.clean => self.tops(members),
            Some(members) => {
                let replaced = |member: &&Member| member.kind != Kind::Folder;
                let paths = members.iter().filter(replaced);
                paths.map(|member| self.path_of(member.path())).collect()
            }
            None if state.clean || state.clean_parent => BTreeSet::from([files::follow(name)?]),
            None => BTreeSet::new(),
        };
        let replaced = paths.iter().map(|path| effects::replacing(path, &()));
        let mut effect = effects::within(name, replaced);
        effect.after = Fingerprint::of(&after);
        Ok(Plan::change(preview, move |machine| self.run(machine)).touching([effect]))
    }

    pub fn own(&self, machine: &Act, paths: &[PathBuf]) -> Result<()> {
        let attributes = self.access.attributes()?;
        paths
            .iter()
            .try_for_each(|path| attributes.apply(machine, path))
    }

    /// Fetches the archive and does whatever turns out to be needed.
    fn run(&self, machine: &Act) -> Result<Outcome> {
        self.access.attributes()?;
        let mut content = self.fetch(machine)?;
        if let Some(failure) = self.rejection(machine, &mut content)? {
            return Ok(failure);
        }
        self.source.check_signature(machine, &mut content)?;
        let (archive, sha256) = self.open(machine, content)?;
        let mut members = archive.list()?;
        let record = Record::load(&self.record_path());
        let is_updated = record.is_some_and(|old| !old.checksums.contains(&sha256.to_string()));

        let mut outcome = Outcome::succeeded(PRESENT);
        if let Some(need) = self.assess(&members, is_updated)? {
            if self.options.need_a_program() {
                self.options.program(&archive)?;
            } else {
                space::check(&self.state.name, &members, &self.doomed(&members, &need))?;
            }
            let before = self.state.name.metadata().ok().as_ref().map(Attributes::of);
            outcome.changes = self.clear(machine, &members, &need)?;
            let unpacked = self.unpack(machine, &archive, &members, &mut outcome.changes);
            let settled = self.settle_destination(machine, &members, before);
            if let Err(error) = unpacked.and(settled) {
                return Ok(Outcome::failed(error.to_string()).with_changes(outcome.changes));
            }
            let exists = |member: &Member| self.path_of(member.path()).symlink_metadata().is_ok();
            // What an option such as `--exclude` left out is not missing on the next run.
            if self.options.need_a_program() && members.iter().any(exists) {
                members.retain(exists);
            }
            let (shown, folder) = (self.source.shown(), self.folder());
            outcome.comment = format!("{shown} extracted to {folder}{}", need.reason);
            self.report(&members, &mut outcome);
        }
        let misowned = self.misowned(&members)?;
        if !misowned.is_empty() {
            self.own(machine, &misowned)?;
            outcome.changes.insert("updated ownership", true);
        }

        let checksums = self.checksum.iter().chain([&sha256]);
        let checksums = checksums.map(Checksum::to_string).collect();
        let warning = Record { checksums, members }.save(machine, &self.record_path());
        outcome.warnings.extend(warning);
        Ok(outcome)
    }

    /// A member `./` speaks only for a destination that the archive makes. One that was there,
    /// such as /usr/local/bin, keeps its owner and mode, whatever the host's `tar` has done.
    fn settle_destination(
        &self,
        machine: &Act,
        members: &[Member],
        before: Option<Attributes>,
    ) -> Result<()> {
        if members.iter().all(|member| member.path() != Path::new(".")) {
            return Ok(());
        }
        let attributes = before.map_or_else(|| self.access.attributes(), Ok)?;
        attributes.apply(machine, &files::follow(&self.state.name)?)
    }

    fn doomed(&self, members: &[Member], need: &Need) -> BTreeSet<PathBuf> {
        match self.state.clean {
            _ if self.state.clean_parent => BTreeSet::from([self.state.name.0.clone()]),
            true => self.tops(members),
            false => need.misfits.iter().cloned().collect(),
        }
    }

    /// Removes what `clean_parent`, `clean` or `force` asks to.
    fn clear(&self, machine: &Act, members: &[Member], need: &Need) -> Result<Map> {
        let mut changes = Map::new();
        if self.state.clean_parent {
            if machine.remove(&self.state.name)? {
                let folder = self.folder();
                let note = format!("Directory {folder} was removed prior to the extraction");
                changes.insert("removed", note);
            }
            return Ok(changes);
        }
        let doomed = self.doomed(members, need);
        // What lies behind a symlink that is about to go is no longer in the way.
        let stays = |member: &&Member| {
            let path = self.path_of(member.path());
            !path.ancestors().skip(1).any(|above| doomed.contains(above))
        };
        let staying: Vec<_> = members.iter().filter(stays).cloned().collect();
        archive::check_folders(&self.state.name, &staying)?;

        doomed
            .iter()
            .try_for_each(|path| files::check_removal(path))?;

        let mut removed = Vec::<Value>::new();
        for path in &doomed {
            removed.extend(machine.remove(path)?.then(|| path.as_path().into()));
        }
        changes.extend((!removed.is_empty()).then_some(("removed", removed)));
        Ok(changes)
    }

    fn unpack(
        &self,
        machine: &Act,
        archive: &Archive,
        members: &[Member],
        changes: &mut Map,
    ) -> Result<()> {
        let name = &self.state.name;
        let is_new = !name.is_dir();
        if is_new {
            let owner = Attributes {
                uid: self.access.attributes()?.uid,
                ..Attributes::default()
            };
            machine.make_folders(name, owner)?;
            changes.insert("directories_created", vec![self.folder()]);
        }
        if self.options.need_a_program() {
            archive::check_folders(name, members)?;
            return self.options.run_program(machine, archive, name);
        }
        let settings = Unpacking {
            keeps_owners: nix::unistd::geteuid().is_root() && !self.options.drops_owners,
            keeps_modes: self.state.extract_perms || self.format == Format::Tar,
            keeps_times: self.format == Format::Tar
                || self.state.use_cmd_unzip
                || !self.state.options.is_empty(),
            sets_destination: is_new,
        };
        archive.unpack(machine, name, settings)
    }

    fn report(&self, members: &[Member], outcome: &mut Outcome) {
        let limit = self.state.trim_output.clone().filter(Value::is_truthy);
        let limit = limit.map(|limit| limit.to_string().parse().unwrap_or(100));
        // Salt's names come from Python, which drops a folder's slash, unless there are options.
        let drops_slash = self.format == Format::Tar && self.state.options.is_empty();
        let names = members.iter().map(|member| match drops_slash {
            true => member.name.trim_end_matches('/'),
            false => &member.name,
        });
        let names: Value = names.take(limit.unwrap_or(usize::MAX)).collect();
        outcome.changes.insert("extracted_files", names);
        if let Some(limit) = limit {
            outcome.comment += &format!(". Output was trimmed to {limit} number of lines");
        }
    }
}

fn kind_of(found: &Metadata) -> Kind {
    match found.file_type() {
        kind if kind.is_dir() => Kind::Folder,
        kind if kind.is_symlink() => Kind::Symlink,
        _ => Kind::File,
    }
}
