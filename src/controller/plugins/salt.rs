//! The Salt that is installed on the controller, with its extensions.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::{Index, PlugIn};
use crate::memo::Memo;
use crate::protocol::python::Kind;
use crate::system::{Observe, process};

/// These need a minion, its file client or its event bus. Salt's would fail, or do nothing and say
/// that it worked.
const FOR_MINIONS: &str = "beacon beacons cp event key mine minion publish ret salt salt_proxy saltcheck \
    saltmod saltutil schedule state sys sysmod";
/// How the names of modules for other systems begin.
const FOREIGN: [&str; 9] = [
    "aix",
    "freebsd",
    "mac_",
    "netbsd",
    "openbsd",
    "smartos",
    "solaris",
    "win_",
    "dummyproxy",
];

pub struct Salt {
    pub interpreter: PathBuf,
    /// Its `sys.path`.
    pub(super) search_path: Vec<PathBuf>,
    /// `salt` and each extension, by name for `import`.
    pub(super) packages: Vec<(String, PathBuf)>,
    indexes: Memo<Kind, Arc<Index>>,
    pub(super) hash: OnceLock<String>,
}

impl Salt {
    pub(super) fn find(named: Option<PathBuf>) -> Option<Self> {
        let scripts = || {
            ["salt-ssh", "salt-call"]
                .into_iter()
                .filter_map(process::which)
        };
        let mut interpreters = named.map_or_else(
            || scripts().flat_map(|it| interpreters_of(&it)).collect(),
            |named| vec![named],
        );
        interpreters.dedup();
        interpreters.into_iter().find_map(Self::of)
    }

    fn of(interpreter: PathBuf) -> Option<Self> {
        let machine = Observe::default();
        let command = machine
            .command(&interpreter)
            .args(["-c", "import sys; print('\\n'.join(sys.path))"]);
        let listed = command
            .keep_locale(true)
            .timeout(Some(Duration::from_secs(60)))
            .read()
            .ok()?;
        let search_path = Vec::from_iter(
            listed
                .lines()
                .map(PathBuf::from)
                .filter(|it| it.is_absolute()),
        );
        let salt = search_path
            .iter()
            .map(|it| it.join("salt"))
            .find(|it| it.join("states").is_dir())?;
        let mut packages =
            Vec::from_iter(search_path.iter().flat_map(|folder| extensions_in(folder)));
        packages.push(("salt".into(), salt));
        Some(Self {
            interpreter,
            search_path,
            packages,
            indexes: Memo::default(),
            hash: OnceLock::new(),
        })
    }

    pub fn is_for_minions(module: &str) -> bool {
        FOR_MINIONS.split(' ').any(|name| name == module)
    }

    pub(super) fn candidates(&self, kind: Kind, module: &str) -> Vec<Arc<PlugIn>> {
        let is_for_minions =
            matches!(kind, Kind::Modules | Kind::States) && Self::is_for_minions(module);
        if is_for_minions || matches!(kind, Kind::Grains | Kind::Runners | Kind::Wrapper) {
            return Vec::new();
        }
        self.indexes
            .get(kind, || Arc::new(self.index(kind)))
            .candidates(module)
            .to_vec()
    }

    fn index(&self, kind: Kind) -> Index {
        let mut index = Index::default();
        for (package, folder) in &self.packages {
            for (name, path) in children(&folder.join(kind.folder())) {
                let stem = name.trim_end_matches(".py");
                let is_wanted =
                    !stem.starts_with('_') && !FOREIGN.iter().any(|start| stem.starts_with(start));
                let file = if path.is_dir() {
                    path.join("__init__.py")
                } else {
                    path
                };
                if is_wanted
                    && file.extension().is_some_and(|it| it == "py")
                    && let Ok(text) = fs::read_to_string(file)
                {
                    let dotted = format!("{package}.{}.{stem}", kind.folder());
                    let shown = dotted.replace('.', "/") + ".py";
                    index.add(PlugIn {
                        dotted,
                        shown,
                        path: None,
                        text: text.into(),
                        functions: OnceLock::new(),
                    });
                }
            }
        }
        index
    }
}

/// The one on a script's first line, or one beside a script that has none there, as in Salt's own packages.
fn interpreters_of(script: &Path) -> Vec<PathBuf> {
    let mut line = String::new();
    let _ = fs::File::open(script)
        .and_then(|file| BufReader::new(file.take(4096)).read_line(&mut line));
    let Some(command) = line.strip_prefix("#!") else {
        return Vec::new();
    };
    let is_python = |word: &&str| {
        word.rsplit('/')
            .next()
            .is_some_and(|name| name.starts_with("python"))
    };
    if let Some(named) = command.split_whitespace().find(is_python) {
        return vec![named.into()];
    }
    let real = fs::canonicalize(script).unwrap_or(script.into());
    vec![
        real.with_file_name("python3"),
        real.with_file_name("bin").join("python3"),
    ]
}

/// `saltext.*`, and the packages that register with Salt's loader under another name.
fn extensions_in(folder: &Path) -> Vec<(String, PathBuf)> {
    let mut names = Vec::from_iter(
        children(&folder.join("saltext")).map(|(name, _)| format!("saltext.{name}")),
    );
    for (_, info) in children(folder).filter(|(name, _)| name.ends_with("-info")) {
        let text = fs::read_to_string(info.join("entry_points.txt")).unwrap_or_default();
        let section = text
            .lines()
            .skip_while(|line| *line != "[salt.loader]")
            .skip(1);
        let targets = section
            .take_while(|line| !line.starts_with('['))
            .filter_map(|line| line.split_once('='));
        names
            .extend(targets.filter_map(|(_, target)| {
                Some(target.trim().split(['.', ':']).next()?.to_owned())
            }));
    }
    names.retain(|name| name != "saltext" && name != "salt" && !name.contains("__"));
    names.dedup();
    let packages = names
        .into_iter()
        .map(|name| (name.clone(), folder.join(name.replace('.', "/"))));
    packages.filter(|(_, path)| path.is_dir()).collect()
}

/// Sorted by name.
pub(super) fn children(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut named = Vec::from_iter(
        entries.filter_map(|it| Some((it.file_name().into_string().ok()?, it.path()))),
    );
    named.sort();
    named.into_iter()
}
