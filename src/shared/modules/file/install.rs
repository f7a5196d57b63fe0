//! Giving one file its content, owner and mode: the heart of `managed`, `recurse` and `serialize`.

use std::fs::{self, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use super::check::Check;
use super::{Access, effects, flags};
use crate::modules::Plan;
use crate::protocol::{Effect, Outcome};
use crate::system::files::{self, Algorithm, Attributes, Checksum, FilePath, Mode, is_binary};
use crate::system::source::{Content, Source};
use crate::system::{Act, IoContext, Observe, Result, diff};
use crate::value::Map;
use crate::{map, refuse};

pub const HIDDEN_DIFF: &str = "<show_changes=False>";

/// Whether previews hold the content of each new file, as those of a saved plan do.
pub static SHOWS_NEW_FILES: AtomicBool = AtomicBool::new(false);

/// Larger files are replaced without being read into memory for a diff.
const LARGEST_DIFFED: u64 = 4 << 20;

/// Salt's temporary files have this mode, so it reports any other as a change to a new file.
const PRIVATE: u32 = 0o600;

#[derive(Default)]
pub struct Installation {
    pub name: FilePath,
    /// `None` leaves an existing file's content alone, and makes a new one empty.
    pub content: Option<Content>,
    /// Where the content comes from, unless it stands in the state.
    pub source: Option<Source>,
    pub checksum: Option<Checksum>,
    pub access: Access,
    pub attrs: Option<String>,
    pub makedirs: bool,
    pub dir_mode: Option<Mode>,
    pub replaces_links: bool,
    pub hides_changes: bool,
    pub new_file_diff: bool,
    /// Salt's `backup`, of which `minion` and `both` keep a copy.
    pub backup: Option<String>,
    pub check: Check,
    /// Whether this is one file of a tree.
    pub is_one_of_many: bool,
}

impl Installation {
    pub fn plan(mut self, machine: &Observe) -> Result<Plan> {
        let name = self.name.clone();
        name.require_absolute()?;
        self.check.validate()?;
        if name.is_dir() {
            refuse!("Specified target {name} is a directory");
        }
        let path = match self.replaces_links {
            true => name.require_reachable().map(|()| name.0.clone())?,
            false => files::follow(&name)?,
        };
        let Ok(found) = fs::symlink_metadata(&path) else {
            return self.plan_creation(machine, path);
        };

        let mut changes = Map::new();
        let diff = self.diff(machine, &path, &found)?;
        changes.extend(diff.map(|diff| ("diff", diff)));
        changes.extend(self.access.drift(&found));
        if let Some(wanted) = self.attrs.as_ref().filter(|_| !found.is_symlink()) {
            changes.extend(flags::drift(machine, &path, wanted)?.map(|_| ("attrs", wanted)));
        }
        let (preview, comment) = self.comments(&changes, &found);
        if changes.is_empty() {
            return Ok(Plan::unchanged_with_preview(comment, preview));
        }
        let writes = changes.contains_key("diff");
        if writes {
            self.check_backup()?;
        }
        let checks = self.check.effect().filter(|_| writes);
        let effect = match writes {
            true => self.effect(machine, &path)?,
            false => effects::owning(&path, &self.access),
        };
        let preview = Outcome::pending(preview).with_changes(changes.clone());
        Ok(Plan::change(preview, move |machine| {
            let has_flags = self.attrs.is_some() && !found.is_symlink();
            let mut change = || match writes {
                true => self.write(machine, &path),
                false => self.access.attributes()?.apply(machine, &path),
            };
            match has_flags {
                true => flags::unlocked(machine, &path, change)?,
                false => change()?,
            }
            self.conclude(machine, &path, comment, changes)
        })
        .touching([effect].into_iter().chain(checks)))
    }

    /// What a preview and a real run say about a file that exists.
    fn comments(&self, changes: &Map, found: &Metadata) -> (String, String) {
        let name = &self.name;
        let preview = match (&self.content, changes.get("mode")) {
            (Some(_), _) if changes.is_empty() => {
                format!("The file {name} is in the correct state")
            }
            (Some(_), _) => self.pending_comment(),
            (None, Some(mode)) => format!(
                "File {name} will be updated with permissions {mode} from its current state of {}",
                Mode::of(found)
            ),
            (None, None) => format!("File {name} not updated"),
        };
        let real = match (&self.content, changes.is_empty()) {
            (Some(_), true) => format!("File {name} is in the correct state"),
            (Some(_), false) => format!("File {name} updated"),
            (None, true) => format!("File {name} exists with proper permissions. No changes made."),
            (None, false) => String::new(),
        };
        (preview, real)
    }

    fn pending_comment(&self) -> String {
        format!(
            "The file {} is set to be changed\nNote: No changes made, actual changes may\n\
             be different due to other states.",
            self.name
        )
    }

    fn plan_creation(mut self, machine: &Observe, path: PathBuf) -> Result<Plan> {
        let name = self.name.clone();
        let diff = match &mut self.content {
            Some(_) if self.new_file_diff && self.hides_changes => Some(HIDDEN_DIFF.into()),
            Some(content) if self.new_file_diff => Some(describe(machine, None, content)?),
            _ => None,
        };
        let mut foreseen = match &diff {
            Some(diff) => map! {"diff" => diff},
            None => map! {"newfile" => &name},
        };
        if let Some(content) = &mut self.content
            && diff.is_none()
            && !self.hides_changes
            && SHOWS_NEW_FILES.load(Ordering::Relaxed)
        {
            foreseen.insert("diff", describe(machine, None, content)?);
        }
        let (comment, mut changes) = match self.content {
            Some(_) => (
                format!("File {name} updated"),
                map! {"diff" => diff.as_deref().unwrap_or("New file")},
            ),
            None => (
                "Empty file".into(),
                map! {"new" => format!("file {name} created")},
            ),
        };
        let preview = Outcome::pending(self.pending_comment()).with_changes(foreseen);
        let (effect, checks) = (self.effect(machine, &path)?, self.check.effect());
        Ok(Plan::change(preview, move |machine| {
            self.write(machine, &path)?;
            if self.source.is_some() {
                self.access.mode = Some(Mode::of(&fs::metadata(&path).doing("read", &path)?));
            }
            changes.extend(self.access.drift_from_new(&path, PRIVATE));
            machine.label_new((!self.is_one_of_many).then_some(&path))?;
            self.conclude(machine, &path, comment, changes)
        })
        .touching([effect].into_iter().chain(checks)))
    }

    /// That of writing the content.
    fn effect(&mut self, machine: &Observe, path: &Path) -> Result<Effect> {
        let content = self.content.as_mut();
        let checksum = content.map(|content| content.checksum(machine, Algorithm::Sha256, path));
        let digits = checksum.transpose()?.map(|checksum| checksum.digits);
        let after = (digits, self.access.fingerprint(), &self.attrs);
        Ok(effects::replacing(path, &after))
    }

    /// How the content differs from the file's, if it does.
    fn diff(&mut self, machine: &Observe, path: &Path, found: &Metadata) -> Result<Option<String>> {
        let Some(content) = &mut self.content else {
            return Ok(None);
        };
        Ok(if found.is_symlink() {
            Some("Replace symbolic link with regular file".into())
        } else if !found.is_file() {
            refuse!("{} is not a regular file", path.display())
        } else if content.is_in(machine, path)? {
            None
        } else if self.hides_changes {
            Some(HIDDEN_DIFF.into())
        } else {
            Some(describe(machine, Some(path), content)?)
        })
    }

    fn write(&mut self, machine: &Act, path: &Path) -> Result<()> {
        let attributes = self.access.attributes()?;
        let folder = files::folder_of(path);
        if !folder.is_dir() && !self.makedirs {
            refuse!("Parent directory not present");
        }
        let mut content = self.content.take().unwrap_or(Content::Memory(Vec::new()));
        if let (Some(source), Some(checksum)) = (&self.source, &self.checksum) {
            source.verify(machine, &mut content, checksum)?;
        }
        if let Some(source) = &self.source {
            source.check_signature(machine, &mut content)?;
        }
        if !self.check.check_cmd.is_empty() {
            content = Content::File(content.into_file(machine, path)?);
            self.check.run(machine, &content, attributes)?;
        }

        machine.make_folders(folder, self.access.for_folders(self.dir_mode).attributes()?)?;
        let mut staged = machine.stage(path, attributes)?;
        content.copy_to(machine, &mut staged)?;
        if !path.exists() && self.is_one_of_many {
            return staged.commit_unsynced();
        }
        if path.is_file() && self.keeps_backups() {
            back_up(machine, path)?;
        }
        staged.commit()
    }

    fn keeps_backups(&self) -> bool {
        matches!(self.backup.as_deref(), Some("minion" | "both"))
    }

    fn check_backup(&self) -> Result<()> {
        match self.backup.as_deref() {
            Some(backup) if !self.keeps_backups() && !matches!(backup, "" | "False" | "None") => {
                refuse!(
                    "`backup: {backup}` would keep no copy of {}. Write `backup: minion` for one, \
                     or leave `backup` out",
                    self.name
                )
            }
            _ => Ok(()),
        }
    }

    fn conclude(
        &self,
        machine: &Act,
        path: &Path,
        comment: String,
        mut changes: Map,
    ) -> Result<Outcome> {
        if let Some(wanted) = self.attrs.as_ref().filter(|_| !path.is_symlink()) {
            match flags::set(machine, path, wanted) {
                Ok(Some(old)) => changes.insert("attrs", map! {"old" => old, "new" => wanted}),
                Ok(None) => None,
                Err(error) => {
                    changes.remove("attrs");
                    return Ok(Outcome::failed(error.to_string()).with_changes(changes));
                }
            };
        }
        Ok(Outcome::succeeded(comment).with_changes(changes))
    }
}

/// Salt's `diff`. Content that has to travel for it is kept, so that it travels once.
fn describe(machine: &Observe, old: Option<&Path>, content: &mut Content) -> Result<String> {
    let mut before = Vec::new();
    if let Some(path) = old {
        let file = files::open(path)?;
        let read = file.take(LARGEST_DIFFED + 1).read_to_end(&mut before);
        read.doing("read", path)?;
    }
    if content.size()?.max(before.len() as u64) > LARGEST_DIFFED {
        return Ok(match is_binary(&before) {
            true => "Replace binary file".into(),
            false => "Replace file, which is too large for a diff".into(),
        });
    }
    let after = content.bytes(machine)?;
    let description = match (is_binary(&before), is_binary(&after)) {
        (true, true) => "Replace binary file".into(),
        (true, false) => "Replace binary file with text file".into(),
        (false, true) => "Replace text file with binary file".into(),
        (false, false) => diff::unified(&files::text_of(&before), &files::text_of(&after)),
    };
    *content = Content::Memory(after);
    Ok(description)
}

fn back_up(machine: &Act, path: &Path) -> Result<()> {
    let below_root = path.strip_prefix("/").unwrap_or(path);
    let mut copy = files::kept_folder("file_backup").join(below_root);
    let stamp = crate::system::clock::now().strftime("_%a_%b_%d_%H:%M:%S_%6f_%Y");
    copy.as_mut_os_string().push(stamp.to_string());
    machine.make_folders(files::folder_of(&copy), Attributes::PRIVATE_FOLDER)?;
    machine.back_up(path, &copy)
}
