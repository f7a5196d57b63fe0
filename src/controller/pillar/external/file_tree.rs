//! `file_tree`: folders as mappings and files as values, below `hosts/ID` and `nodegroups/NAME`.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Compilation, Layer, Source, failure};
use crate::arguments;
use crate::config;
use crate::diagnostic::Diagnostic;
use crate::fileserver::{SourceFile, folders_of, normalise};
use crate::matcher::{Kind, Matcher};
use crate::render::Session;
use crate::system::IoContext;
use crate::top::unjudged;
use crate::value::pattern::glob;
use crate::value::{Map, Value, merge};

arguments! {
    /// A folder of files for each host.
    pub struct FileTree {
        /// With a pillarenv, a relative one is looked for in each of its roots.
        root_dir: String,
        /// Whether a symlink to a folder is entered.
        follow_dir_links: bool = false,
        /// Has no effect.
        _debug: bool = false,
        /// True, or patterns for the files that keep their last newline.
        keep_newline: Value = Value::Bool(false),
        /// The renderers for a template with no `#!` line.
        render_default: Option<String>,
        /// Whether the files are rendered.
        template: bool = false,
    }
    lacks ["renderer_blacklist", "renderer_whitelist"]
}

impl Source for FileTree {
    fn read(&self, host: &Compilation) -> Result<Layer, Vec<Diagnostic>> {
        let mut facts = host.facts.clone();
        facts.opts.extend(
            self.render_default
                .iter()
                .map(|pipeline| ("renderer", pipeline)),
        );
        let session = host.session(&host.pillars.files, facts);
        let reader = Reader {
            options: self,
            host,
            session: &session,
        };
        let data = reader.all()?;
        let rendered = host.rendered(&session, data);
        let is_secret = rendered.is_secret && self.template;
        Ok(Layer {
            is_secret,
            ..rendered
        })
    }
}

struct Reader<'a> {
    options: &'a FileTree,
    host: &'a Compilation<'a>,
    session: &'a Session,
}

impl Reader<'_> {
    fn all(&self) -> Result<Map, Diagnostic> {
        let config = &self.host.pillars.config;
        let (roots, mut folders) = (self.roots()?, Vec::new());
        // A nodegroup with no folder gives nothing, so a fault in it does not matter here.
        let has_folder = |name: &String| {
            roots
                .iter()
                .any(|root| root.join("nodegroups").join(name).is_dir())
        };
        for name in config
            .nodegroups
            .keys()
            .map(Value::to_string)
            .filter(has_folder)
        {
            let group = Matcher::new(Kind::Nodegroup, &name, config);
            let group = group
                .map_err(|fault| config.complaint("nodegroups", format!("`{name}`: {fault}")))?;
            let unjudged = || unjudged(&format!("the nodegroup `{name}`"));
            if group.judge(self.session).ok_or_else(unjudged)? {
                folders.push(format!("nodegroups/{name}"));
            }
        }
        folders.push(format!("hosts/{}", self.host.facts.id));
        // An ID such as `../hosts/db1` must not reach another host's files.
        folders.retain(|folder| normalise(folder).as_ref() == Some(folder));

        let mut data = Map::new();
        for root in roots {
            for folder in folders
                .iter()
                .map(|below| root.join(below))
                .filter(|path| path.is_dir())
            {
                merge::update(&mut data, self.folder(&folder, Path::new(""))?, false);
            }
        }
        Ok(data)
    }

    fn roots(&self) -> Result<Vec<PathBuf>, Diagnostic> {
        let (config, root_dir) = (&self.host.pillars.config, &self.options.root_dir);
        let mut roots = match &self.host.environment.pillarenv {
            Some(name) if Path::new(root_dir).is_relative() => {
                folders_of(&config.pillar_roots, name)
                    .iter()
                    .map(|root| root.join(root_dir))
                    .collect()
            }
            _ => vec![config.resolve(root_dir)],
        };
        roots.retain(|root| root.is_dir());
        if roots.is_empty() {
            return Err(failure(
                "file_tree",
                format!("there is no folder {root_dir}"),
            ));
        }
        Ok(roots)
    }

    fn folder(&self, top: &Path, below: &Path) -> Result<Map, Diagnostic> {
        let folder = top.join(below);
        let entries = fs::read_dir(&folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let mut entries = entries
            .doing("list", &folder)
            .map_err(|error| failure("file_tree", error))?;
        entries.sort_by_key(fs::DirEntry::file_name);
        let mut data = Map::new();
        for entry in entries {
            let (path, below) = (entry.path(), below.join(entry.file_name()));
            let value = if path.is_file() {
                self.file(&path, &below)?
            } else if !path.is_dir() {
                let cause = format!("{} is neither a file nor a folder", config::shown(&path));
                return Err(failure("file_tree", cause));
            } else if path.is_symlink() && (!self.options.follow_dir_links || loops(&path, &folder))
            {
                Map::new().into()
            } else {
                self.folder(top, &below)?.into()
            };
            data.insert(entry.file_name().to_string_lossy().into_owned(), value);
        }
        Ok(data)
    }

    fn file(&self, path: &Path, below: &Path) -> Result<Value, Diagnostic> {
        let mut value = if self.options.template {
            let (file, saltenv) = (SourceFile::local(path), self.host.environment.name());
            let document = self.session.render_sls(&file, saltenv, "", &Map::new());
            document
                .map_err(|error| self.host.pillars.settings.guard(error))?
                .value
        } else {
            let bytes = fs::read(path).doing("read", path);
            Value::text_or_bytes(bytes.map_err(|error| failure("file_tree", error))?)
        };
        match &mut value {
            _ if self.keeps_newline(&below.to_string_lossy()) => {}
            Value::Str(text) if text.ends_with('\n') => text.truncate(text.len() - 1),
            Value::Bytes(bytes) if bytes.ends_with(b"\n") => bytes.truncate(bytes.len() - 1),
            _ => {}
        }
        Ok(value)
    }

    fn keeps_newline(&self, below: &str) -> bool {
        // Salt sees a file at the top as `./name`.
        let dotted = if below.contains('/') {
            below.into()
        } else {
            format!("./{below}")
        };
        let fits = |pattern: &Value| {
            [below, &dotted]
                .iter()
                .any(|path| glob(&pattern.to_string(), path))
        };
        match &self.options.keep_newline {
            Value::Bool(always) => *always,
            patterns => patterns.as_items().iter().any(fits),
        }
    }
}

/// Whether a symlink in `folder` leads back to a folder on the way there.
fn loops(link: &Path, folder: &Path) -> bool {
    let target = link.canonicalize().ok();
    folder
        .ancestors()
        .any(|above| above.canonicalize().ok() == target)
}
