//! Salt's source as a worker gets it: in batches, each a module with those that it is likely to import.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use sha2::{Digest, Sha256};

use super::salt::{Salt, children};
use crate::map;
use crate::value::{Map, Value};

/// What Salt's modules count on, and what runs without compiled code. No other library leaves the
/// controller.
pub const LIBRARIES: &str = "certifi charset_normalizer distro idna jinja2 jmespath looseversion markupsafe msgpack \
    packaging requests tornado typing_extensions urllib3 yaml";

/// How much source comes along unasked.
const BATCH_BYTES: usize = 500 << 10;

/// The files that a module reads from beside itself.
const DATA: [(&str, &str); 2] = [
    ("salt/version.py", "_version.txt"),
    ("salt/utils/templates.py", "templates"),
];

impl Salt {
    /// The worker keeps the source in a folder named by the hash.
    pub fn describe(&self) -> Value {
        let extensions = self
            .packages
            .iter()
            .filter_map(|(name, _)| name.split('.').next());
        let hash = self.hash.get_or_init(|| self.hash_all());
        map! {"hash" => hash, "extensions" => Value::from_iter(extensions)}.into()
    }

    /// Of Salt's content, since people patch it in place, and of the versions of the libraries.
    fn hash_all(&self) -> String {
        let mut hash = Sha256::new();
        for (name, _) in self.search_path.iter().flat_map(|folder| children(folder)) {
            let lower = name.to_lowercase();
            if LIBRARIES
                .split_whitespace()
                .any(|library| lower.contains(library))
            {
                hash.update(name);
            }
        }
        for (path, file) in self
            .packages
            .iter()
            .flat_map(|(name, folder)| files_below(&name.replace('.', "/"), folder))
        {
            hash.update(path);
            hash.update(fs::read(file).unwrap_or_default());
        }
        hex::encode(&hash.finalize()[..12])
    }

    /// Compressed files by path. Empty for a module that does not exist, or that is no part of Salt.
    pub fn batch(&self, module: &str, held: &[String]) -> io::Result<Map> {
        let mut files = Vec::new();
        if module
            .split('.')
            .all(|part| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_'))
        {
            files = match module.strip_prefix("salt.") {
                Some(_) => self.with_imports(module, held)?,
                None => self.whole_package(module)?,
            };
        }
        let held = HashSet::<&String>::from_iter(held);
        let compress = |(path, bytes): (String, Vec<u8>)| {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(&bytes)?;
            Ok((path, Value::Bytes(encoder.finish()?)))
        };
        files
            .into_iter()
            .filter(|(path, _)| !held.contains(path))
            .map(compress)
            .collect()
    }

    fn whole_package(&self, module: &str) -> io::Result<Vec<(String, Vec<u8>)>> {
        let is_within =
            |package: &str| module == package || module.starts_with(&format!("{package}."));
        let mut found = Vec::new();
        if module == "saltext"
            && self
                .packages
                .iter()
                .any(|(name, _)| name.starts_with("saltext."))
        {
            return Ok(vec![("saltext/__init__.py".into(), Vec::new())]);
        } else if let Some((name, folder)) = self
            .packages
            .iter()
            .find(|(name, _)| name != "salt" && is_within(name))
        {
            found = files_below(&name.replace('.', "/"), folder);
        } else if LIBRARIES
            .split_whitespace()
            .any(|library| library == module)
        {
            let names = [module.to_owned(), format!("{module}.py")];
            let mut places = self
                .search_path
                .iter()
                .flat_map(|folder| names.iter().map(move |name| (name, folder.join(name))));
            found.extend(
                places
                    .find(|(_, place)| place.exists())
                    .into_iter()
                    .flat_map(|(name, place)| files_below(name, &place)),
            );
        }
        found
            .into_iter()
            .map(|(path, file)| Ok((path, fs::read(file)?)))
            .collect()
    }

    fn with_imports(&self, module: &str, held: &[String]) -> io::Result<Vec<(String, Vec<u8>)>> {
        let Some((_, salt)) = self.packages.last() else {
            return Ok(Vec::new());
        };
        let place = |path: &str| salt.join(path.trim_start_matches("salt/"));
        let path_of = |module: &str| {
            let stem = module.replace('.', "/");
            [format!("{stem}/__init__.py"), format!("{stem}.py")]
                .into_iter()
                .find(|path| place(path).is_file())
        };
        let mut waiting = VecDeque::from_iter(path_of(module));
        let mut seen = HashSet::<String>::from_iter(held.iter().chain(&waiting).cloned());
        let (mut files, mut size) = (Vec::new(), 0);
        while let Some(path) = waiting.pop_front() {
            let bytes = fs::read(place(&path))?;
            if !files.is_empty() && size + bytes.len() > BATCH_BYTES {
                continue;
            }
            size += bytes.len();
            let imports = imports_in(str::from_utf8(&bytes).unwrap_or_default());
            let imports = imports
                .filter(|name| !crate::python::stands_in_for(name))
                .filter_map(path_of);
            waiting.extend(imports.filter(|path| seen.insert(path.clone())));
            for (_, data) in DATA.iter().filter(|(reader, _)| *reader == path) {
                for (path, file) in files_below(&format!("salt/{data}"), &salt.join(data)) {
                    files.push((path, fs::read(file)?));
                }
            }
            files.push((path, bytes));
        }
        Ok(files)
    }
}

/// The modules of Salt that this source imports, each after the packages that hold it.
fn imports_in(source: &str) -> impl Iterator<Item = &str> {
    let statements = source
        .lines()
        .filter_map(|line| line.strip_prefix("import ").or(line.strip_prefix("from ")));
    let names = statements
        .filter_map(|rest| rest.split(' ').next())
        .filter(|name| name.starts_with("salt."));
    names.flat_map(|name| {
        name.match_indices('.')
            .skip(1)
            .map(|(at, _)| &name[..at])
            .chain([name])
    })
}

/// With their paths, which start with `name`. Compiled code would not run on another machine.
fn files_below(name: &str, place: &Path) -> Vec<(String, PathBuf)> {
    if place.is_file() {
        return Vec::from_iter((!name.ends_with(".so")).then(|| (name.into(), place.into())));
    }
    let wanted =
        children(place).filter(|(child, _)| !matches!(&**child, "__pycache__" | "test" | "tests"));
    wanted
        .flat_map(|(child, path)| files_below(&format!("{name}/{child}"), &path))
        .collect()
}
