//! `file.recurse`.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::directory::{self, Directory};
use super::symlink::{Symlink, symlink};
use crate::modules::file::access::{Access, FileMode};
use crate::modules::file::arguments::Variables;
use crate::modules::file::clean::{self, ManagedTrees, Patterns, is_excluded, matches_any};
use crate::modules::file::effects;
use crate::modules::file::install::Installation;
use crate::modules::{Context, Plan};
use crate::protocol::{Blob, Effect, Outcome, TreeEntry, TreeKind, Verdict};
use crate::system::files::{self, FilePath, Mode};
use crate::system::source::{Content, Source, member_url};
use crate::system::text::Limit;
use crate::system::{Act, Error, Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, refuse};

arguments! {
    /// Copies a folder of the file server, with all that is in it.
    ///
    /// ```yaml
    /// /srv/www:
    ///   file.recurse:
    ///     - source: salt://site
    ///     - file_mode: '0644'
    ///     - clean: True
    /// ```
    pub struct Recurse {
        /// The directory.
        name: FilePath,
        /// A `salt://` folder, or a list of which the first that exists is taken.
        source: Vec<String> as FolderUrl,
        /// Takes all the folders of that list. Where two have a file, the earlier one wins.
        merge: bool = false,
        /// Removes what the source lacks, bar what the states that this one requires manage.
        clean: bool = false,
        /// The owner's name or ID.
        user | "owner": Option<Value>,
        /// The group's name or ID.
        group: Option<Value>,
        /// The mode of directories.
        dir_mode: Option<Mode>,
        /// The mode of files, or `keep` for those of the source.
        file_mode: Option<FileMode>,
        /// The mode of directories that are made for a symlink alone.
        sym_mode: Option<Mode>,
        /// An error, since it could mean either of the modes above.
        mode: Option<Value>,
        /// `jinja` renders every file.
        _template: Option<String> as Language,
        _variables: Variables as Included,
        /// Whether the content of existing files is replaced.
        replace: bool = true,
        /// Creates the source's empty folders too.
        include_empty: bool = false,
        /// `minion` keeps a dated copy of each replaced file on the host.
        backup: Option<String>,
        /// Globs, or regular expressions after `E@`, for the files to copy.
        include_pat: Patterns = None,
        /// The same for the files to leave out, which `clean` spares too, a folder with its contents.
        exclude_pat: Patterns = None,
        /// How many levels of folders to go down. `clean` spares what lies deeper.
        maxdepth: Limit<usize> = None,
        /// Copies symlinks as links, and not what they point to.
        keep_symlinks: bool = false,
        /// Lets such a link replace what is in its way.
        force_symlinks: bool = false,
        /// Whether to write through symlinks on the host.
        follow_symlinks: bool = true,
        /// Whether the result shows diffs.
        show_changes | "show_diff": bool = true,
    }
    ignores [
        "keep_source", "makedirs", "saltenv", "env", "win_owner", "win_perms", "win_deny_perms",
        "win_inheritance",
    ]
}

/// What belongs at one path.
enum Item {
    Folder,
    Link(String),
    /// With its content, unless the host has that already.
    File(Option<Blob>, Option<Mode>),
    Unavailable(String),
}

struct Tree {
    state: Recurse,
    access: Access,
    /// Sorted, so that a folder comes before its contents.
    items: BTreeMap<PathBuf, Item>,
    /// What `clean` removes.
    strays: HashSet<PathBuf>,
}

pub fn validate(state: &Recurse) -> Result<()> {
    if state.mode.is_some() {
        refuse!("'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'.");
    }
    state.name.require_absolute()?;
    for source in &state.source {
        if !source.starts_with("salt://") {
            refuse!("Recurse failed: Invalid source '{source}' (must be a salt:// URI)");
        }
        if is_whole_tree(source) {
            refuse!(
                "Recurse failed: '{source}' names no folder, and would copy the whole file \
                     server. Is a variable empty? Keep what is to be copied in a folder"
            );
        }
    }
    Ok(())
}

pub fn recurse(context: &Context, mut state: Recurse) -> Result<Plan> {
    state.name = state.name.trimmed();
    let name = state.name.clone();
    if name.exists() && !name.is_dir() {
        refuse!("The path {name} exists and is not a directory");
    }
    files::follow(&name)?;
    if state.include_pat.get().is_some_and(Vec::is_empty) {
        state.include_pat = Limit::Blank;
    }
    let widening = "every file would be copied";
    state.include_pat.forbid_blank("include_pat", widening)?;
    let mut tree = Tree {
        access: Access::new(state.user.clone(), state.group.clone(), None),
        items: BTreeMap::new(),
        strays: HashSet::new(),
        state,
    };
    tree.gather(context)?;
    let managed: Vec<_> = tree.items.keys().cloned().collect();
    let strays = match tree.state.clean {
        true => tree.find_strays(context, &managed)?,
        false => Vec::new(),
    };
    tree.strays.extend(strays.iter().cloned());
    let trees = context.note::<ManagedTrees>();
    let mut trees = trees.0.borrow_mut();
    trees.entry(name.0.clone()).or_default().extend(managed);

    // A preview reads only what it shows a diff of.
    tree.expect(context, |path| tree.state.show_changes && path.is_file())?;
    let mut touched = Vec::<Effect>::new();
    let mut preview = tree.visit(context, |plan| {
        touched.extend_from_slice(plan.effects());
        Ok(plan.preview())
    })?;
    if !strays.is_empty() {
        let paths: Vec<_> = strays.iter().map(|path| path.to_string_lossy()).collect();
        preview.add(Path::new("removed"), Outcome::pending(paths.join("\n")));
    }
    if preview.sections.is_empty() && name.is_dir() {
        let comment = format!("The directory {name} is in the correct state");
        return Ok(Plan::unchanged(comment));
    }

    let preview = preview.conclude(Verdict::Pending, format!("{name} will be created"));
    let touched = [
        effects::within(&name, touched),
        effects::cleaning(&name, &strays),
    ];
    // Each file is planned again, so that only one file's content is held at a time.
    Ok(Plan::change(preview, move |machine| {
        let folders = tree.access.with_mode(tree.state.dir_mode);
        machine.make_folders(&name, folders.attributes()?)?;
        tree.expect(machine, |_| true)?;
        let new = Vec::from_iter(tree.items.keys().filter(|path| !path.exists()));
        let mut report = tree.visit(machine, |plan| plan.apply(machine))?;
        let new = Vec::from_iter(new.into_iter().filter(|path| path.is_file()));
        if let Err(error) = machine.label_new(&new) {
            for path in new {
                report.changes.remove(&*path.to_string_lossy());
            }
            report.add(&name, Outcome::failed(error.to_string()));
        }
        // Where a folder has just become a symlink, its old contents now name someone else's files.
        let is_still_there = |stray: &PathBuf| {
            let above = stray.ancestors().skip(1);
            let mut between = above.take_while(|above| *above != name.0);
            !between.any(Path::is_symlink)
        };
        let strays = Vec::from_iter(strays.into_iter().filter(is_still_there));
        let removed = clean::remove(machine, &strays)?;
        if !removed.is_empty() {
            report.changes.insert("removed", removed);
        }
        Ok(report.conclude(Verdict::Succeeded, format!("Recursively updated {name}")))
    })
    .touching(touched))
}

/// Whether a `salt://` URL names no folder, as when a variable in it is empty.
fn is_whole_tree(url: &str) -> bool {
    let url = url.trim_start_matches("salt://");
    let path = url.split('?').next().unwrap_or_default();
    let path = path.trim().trim_start_matches(['/', '|']);
    files::normalize(Path::new(path)).as_os_str().is_empty()
}

impl Tree {
    fn find_strays(&self, context: &Context, managed: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let (name, maxdepth) = (&self.state.name, &self.state.maxdepth);
        let (required, exclude) = (&(context.required_paths)(), &self.state.exclude_pat);
        let deepest = maxdepth.get().copied();
        let strays = clean::strays(context, required, name, managed, exclude, deepest)?;
        if strays.iter().any(|path| path.parent() != Some(name)) {
            maxdepth.forbid_blank("maxdepth", "`clean` would reach every level")?;
        }
        if !strays.is_empty() && self.items.values().all(|item| matches!(item, Item::Folder)) {
            refuse!(
                "Refusing to clean {name}: the source has no file to copy, so all would go. To \
                 empty a directory, use `file.directory` with `clean: True`"
            );
        }
        Ok(strays)
    }

    /// Takes away a file where a folder belongs, or the reverse.
    fn plan_removal(&self, path: &Path) -> Result<Plan> {
        let (state, shown) = (&self.state, path.display());
        let is_folder = path.is_dir() && !path.is_symlink();
        let mut below = files::walk(path, (!is_folder).then_some(0)).flatten();
        if is_excluded(&state.exclude_pat, &state.name, path, is_folder)?
            || below.any(|(below, _)| !self.strays.contains(&below))
        {
            refuse!("{shown} is in the way, and is or holds something that `clean` has to spare");
        }
        files::check_removal(path)?;
        let comment = match path.is_dir() {
            true => format!("Replacing directory {shown} with a file"),
            false => format!("Replacing {shown} with a directory"),
        };
        let (effect, path) = (effects::removing(path), path.to_owned());
        let remove = move |machine: &Act| machine.remove(&path).map(|_| Outcome::succeeded(""));
        Ok(Plan::change(Outcome::pending(comment), remove).touching([effect]))
    }

    fn gather(&mut self, machine: &Observe) -> Result<()> {
        let mut found = false;
        for source in self.state.source.clone() {
            if found && !self.state.merge {
                break;
            }
            let Some(entries) = machine.controller()?.tree(&source)? else {
                continue;
            };
            found = true;
            let mut links = BTreeMap::new();
            for entry in entries {
                let path = self.state.name.join(files::path_of(&entry.path));
                // What a link leads to is listed below it, and is no part of a link that is kept.
                if path.ancestors().any(|above| links.contains_key(above)) {
                    continue;
                }
                if self.state.keep_symlinks && entry.link.is_some() {
                    let was_free = !self.items.contains_key(&path);
                    links.insert(path, was_free.then_some(entry.kind));
                }
                self.add(machine, &source, entry)?;
            }
            // One link may lead to another.
            while let Some((path, _)) = links
                .iter()
                .find(|(path, kind)| kind.is_some_and(|kind| self.is_misleading(path, kind)))
            {
                self.items.remove(path);
            }
        }
        if !found {
            refuse!("Recurse failed: none of the specified sources were found");
        }
        Ok(())
    }

    /// Whether the link at `path`, which leads to a `kind` in its source, would not do so here:
    /// an earlier source has the other kind at its target, or that is a folder which is not copied.
    fn is_misleading(&self, path: &Path, kind: TreeKind) -> bool {
        let Some(Item::Link(target)) = self.items.get(path) else {
            return false;
        };
        let target = files::normalize(&files::folder_of(path).join(files::path_of(target)));
        let is_link = |path| matches!(self.items.get(path), Some(Item::Link(_)));
        if !target.starts_with(&self.state.name.0) || target.ancestors().any(is_link) {
            return false;
        }
        let first = self.items.range(target.clone()..).next();
        match first.filter(|(first, _)| first.starts_with(&target)) {
            Some((first, Item::File(..))) if *first == target => kind == TreeKind::Folder,
            Some((first, Item::Unavailable(_))) if *first == target => false,
            Some(_) => kind == TreeKind::File,
            None => kind == TreeKind::Folder && !target.exists() && !path.is_symlink(),
        }
    }

    fn add(&mut self, machine: &Observe, source: &str, entry: TreeEntry) -> Result<()> {
        let state = &self.state;
        let path = state.name.join(files::path_of(&entry.path));
        let is_no_folder = |item: &Item| !matches!(item, Item::Folder);
        let mut above = path.ancestors().filter_map(|above| self.items.get(above));
        let depth = entry.path.matches('/').count();
        // An earlier source has this path, or has a folder here because it has something below.
        let next = self
            .items
            .range(path.clone()..)
            .next()
            .map(|(next, _)| next);
        let is_plain_folder =
            entry.kind == TreeKind::Folder && !(state.keep_symlinks && entry.link.is_some());
        if next.is_some_and(|next| *next == path || (next.starts_with(&path) && !is_plain_folder))
            || above.any(is_no_folder)
            || state.maxdepth.get().is_some_and(|deepest| depth > *deepest)
            || matches_any(&state.exclude_pat, &entry.path)?
            || !(state.include_pat.get().is_none() || matches_any(&state.include_pat, &entry.path)?)
        {
            return Ok(());
        }
        let item = match (entry.link, entry.kind) {
            (Some(target), _) if state.keep_symlinks => Item::Link(target),
            (_, TreeKind::Folder) if state.include_empty => Item::Folder,
            (_, TreeKind::Folder | TreeKind::Dangling) => return Ok(()),
            (_, TreeKind::Unreadable) => refuse!("the source has a folder that cannot be listed"),
            (_, TreeKind::File) => {
                let source = Source::new(&member_url(source, &entry.path));
                let item = self.file(machine, &source, &path);
                let item = item.or_else(|error| cause(error).map(Item::Unavailable))?;
                let folder = files::folder_of(&path).to_owned();
                self.items.entry(folder).or_insert(Item::Folder);
                item
            }
        };
        self.items.insert(path, item);
        Ok(())
    }

    fn file(&self, machine: &Observe, source: &Source, path: &Path) -> Result<Item> {
        let state = &self.state;
        let mut content = source.open(machine)?;
        let of_source = |mode: FileMode| mode.or_from_source(content.mode());
        let mode = state.file_mode.and_then(of_source);
        let is_in_place = path.is_file() && (state.follow_symlinks || !path.is_symlink());
        let is_right = is_in_place && (!state.replace || content.is_in(machine, path)?);
        Ok(match content {
            Content::Served(blob) if !is_right => Item::File(Some(blob), mode),
            _ => Item::File(None, mode),
        })
    }

    /// Tells the controller which content is about to be read.
    fn expect(&self, machine: &Observe, is_read: impl Fn(&Path) -> bool) -> Result<()> {
        let blobs = self.items.iter().filter_map(|(path, item)| match item {
            Item::File(blob, _) => blob.filter(|_| is_read(path)),
            _ => None,
        });
        machine.controller()?.expect(&blobs.collect::<Vec<_>>());
        Ok(())
    }

    /// Plans each item and has `settle` preview or apply it. A failure stops no other item.
    fn visit(
        &self,
        machine: &Observe,
        mut settle: impl FnMut(Plan) -> Result<Outcome>,
    ) -> Result<Report> {
        let mut report = Report::default();
        for (path, item) in &self.items {
            let is_misfit = match item {
                Item::Folder => path.exists() && !path.is_dir(),
                Item::File(..) => path.is_dir() && self.state.replace,
                _ => false,
            };
            let mut outcome = Ok(Outcome::succeeded(""));
            if is_misfit && self.state.clean {
                outcome = self.plan_removal(path).and_then(&mut settle);
            }
            if matches!(&outcome, Ok(done) if done.verdict == Verdict::Succeeded) {
                outcome = self.plan(machine, path, item).and_then(&mut settle);
            }
            let outcome = outcome.or_else(|error| cause(error).map(Outcome::failed))?;
            report.add(path, outcome);
        }
        Ok(report)
    }

    fn plan(&self, machine: &Observe, path: &Path, item: &Item) -> Result<Plan> {
        let state = &self.state;
        let name = FilePath(path.into());
        match item {
            Item::Unavailable(cause) => refuse!("{cause}"),
            Item::Folder => {
                let folder = Directory {
                    name,
                    user: state.user.clone(),
                    group: state.group.clone(),
                    dir_mode: state.dir_mode,
                    makedirs: true,
                    allow_symlink: true,
                    ..Directory::default()
                };
                directory::plan(machine, folder, &[])
            }
            Item::Link(target) => {
                let link = Symlink {
                    name,
                    target: files::path_of(target),
                    user: state.user.clone(),
                    group: state.group.clone(),
                    mode: state.sym_mode,
                    makedirs: true,
                    force: state.force_symlinks,
                    ..Symlink::default()
                };
                symlink(machine, link)
            }
            Item::File(blob, mode) => {
                let file = Installation {
                    name,
                    content: blob.map(Content::Served),
                    source: Some(Source::default()),
                    access: self.access.with_mode(*mode),
                    replaces_links: !state.follow_symlinks,
                    hides_changes: !state.show_changes,
                    backup: state.backup.clone(),
                    is_one_of_many: true,
                    ..Installation::default()
                };
                file.plan(machine)
            }
        }
    }
}

/// One item's failure as text. A lost link ends the whole state.
fn cause(error: Error) -> Result<String> {
    match error {
        Error::Unlinked => Err(error),
        other => Ok(other.to_string()),
    }
}

/// The outcomes of all items as one.
#[derive(Default)]
struct Report {
    failure: Option<Verdict>,
    sections: Vec<String>,
    changes: Map,
}

impl Report {
    fn add(&mut self, path: &Path, outcome: Outcome) {
        self.failure = self
            .failure
            .or(outcome.is_failure().then_some(outcome.verdict));
        if outcome.verdict != Verdict::Succeeded {
            let section = format!("#### {} ####\n{}", path.display(), outcome.comment);
            self.sections.push(section);
        }
        if !outcome.changes.is_empty() {
            self.changes.insert(path, outcome.changes);
        }
    }

    fn conclude(self, verdict: Verdict, usual_comment: String) -> Outcome {
        let comment = match self.sections.is_empty() {
            true => usual_comment,
            false => self.sections.join("\n\n").trim().into(),
        };
        let verdict = self.failure.unwrap_or(verdict);
        Outcome::new(verdict, comment).with_changes(self.changes)
    }
}
