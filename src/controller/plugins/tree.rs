//! Finding the tree's plug-ins: in `_modules` and its kin, and in the folders that settings name.

use std::io::Read;
use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;

use super::{Index, PlugIn, Reach, TreeFile, View};
use crate::config::{Config, below_root_dir};
use crate::diagnostic::Diagnostic;
use crate::fileserver::{ANY_ENVIRONMENT, FileServer, Root, SourceFile};
use crate::protocol::TreeKind;
use crate::protocol::python::Kind;

/// The package below which the worker imports them.
const PACKAGE: &str = "salina_tree";

pub fn index(config: &Config, states: &FileServer, view: &View, kind: Kind, reach: Reach) -> Index {
    let named = config
        .file_roots
        .keys()
        .filter(|name| *name != ANY_ENVIRONMENT);
    let usual = IndexSet::<String>::from_iter(
        [view.environment.clone(), "base".into()]
            .into_iter()
            .chain(named.cloned()),
    );
    let environments = match reach {
        Reach::Usual => Vec::from_iter(usual),
        Reach::Other => Vec::from_iter(
            states
                .environments()
                .into_iter()
                .filter(|name| !usual.contains(name)),
        ),
    };
    let mut index = Index::default();
    for environment in environments {
        let added = add_folder(
            &mut index,
            kind,
            states,
            &environment,
            &format!("_{}", kind.folder()),
        );
        index.fault = index.fault.or(added.err());
    }
    if view.is_for_controller && reach == Reach::Usual {
        let added = named_folders(config, kind)
            .and_then(|folders| add_folder(&mut index, kind, &folders, "base", ""));
        index.fault = index.fault.or(added.err());
    }
    index
}

/// `extension_modules` and `module_dirs` have a folder for each kind. The other settings are for one.
fn named_folders(config: &Config, kind: Kind) -> Result<FileServer, Diagnostic> {
    let own_setting = match kind {
        Kind::Modules => "module",
        Kind::Renderers => "render",
        Kind::Runners => "runner",
        Kind::Returners => "returner",
        Kind::Tops => "top",
        other => other.folder(),
    };
    let root_dir: String = config.setting("root_dir")?;
    let folders = |setting: &str| {
        let place = |path: String| {
            Some(below_root_dir(&root_dir, &path))
                .filter(|it| it.exists())
                .unwrap_or_else(|| config.resolve(&path))
        };
        config
            .setting::<Vec<String>>(setting)
            .map(|paths| paths.into_iter().map(place))
    };
    let shared = folders("module_dirs")?.chain(folders("extension_modules")?);
    let shared = shared
        .flat_map(|folder| ["", "_"].map(|start| folder.join(format!("{start}{}", kind.folder()))));
    let all = folders(&format!("{own_setting}_dirs"))?.chain(shared);
    FileServer::over(
        config,
        all.map(|folder| ("base".into(), Root::local(folder, true)))
            .collect(),
    )
}

/// Of two files with one path, the first counts.
fn add_folder(
    index: &mut Index,
    kind: Kind,
    files: &FileServer,
    environment: &str,
    folder: &str,
) -> Result<(), Diagnostic> {
    files.check(environment)?;
    for entry in files.tree(environment, folder).into_iter().flatten() {
        let (whole, path) = (
            format!("{folder}/{}", entry.path),
            format!("{}/{}", kind.folder(), entry.path),
        );
        if entry.kind == TreeKind::Unreadable {
            return Err(Diagnostic::cannot(
                "list",
                format!("salt://{whole}"),
                "it may hold plug-ins",
            ));
        }
        let is_new = entry.kind == TreeKind::File
            && path.ends_with(".py")
            && !index.files.contains_key(&path);
        if let Some(file) = is_new
            .then(|| files.find(environment, whole.trim_start_matches('/')))
            .flatten()
        {
            add_file(index, path, file)?;
        }
    }
    Ok(())
}

fn add_file(index: &mut Index, path: String, file: Arc<SourceFile>) -> Result<(), Diagnostic> {
    let mut bytes = Vec::new();
    let read = file
        .open()
        .and_then(|mut opened| opened.read_to_end(&mut bytes));
    read.map_err(|error| Diagnostic::cannot("read", &file.shown, error))?;
    let stem = path
        .strip_suffix("/__init__.py")
        .or(path.strip_suffix(".py"))
        .unwrap_or_default();
    let name = stem.split_once('/').map(|(_, name)| name);
    if name.is_some_and(|name| !name.starts_with('_') && !name.contains(['/', '.'])) {
        index.add(PlugIn {
            dotted: format!("{PACKAGE}.{}", stem.replace('/', ".")),
            shown: file.shown.clone(),
            path: Some(path.clone()),
            // Only for the scan. Python reads the bytes, by their own `coding` line.
            text: String::from_utf8_lossy(&bytes).into(),
            functions: OnceLock::new(),
        });
    }
    index.files.insert(path, TreeFile { file, bytes });
    Ok(())
}
