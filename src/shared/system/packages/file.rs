//! Package files that a state names in `sources`.

use std::fs::File;
use std::path::PathBuf;

use tempfile::TempDir;

use super::{PackageList, Packages, Request};
use crate::refuse;
use crate::system::source::Source;
use crate::system::{IoContext, Result, files};

#[derive(Clone, Debug)]
pub struct PackageSource {
    pub name: String,
    source: Source,
}

/// A private copy of a package file, which goes when this is dropped.
pub struct PackageFile {
    pub name: String,
    pub version: String,
    pub path: PathBuf,
    _folder: TempDir,
}

impl PackageSource {
    pub fn all(sources: &PackageList, verify_ssl: bool) -> Result<Vec<Self>> {
        let one = |(name, url): &(String, Option<String>)| {
            let Some(url) = url else {
                refuse!("`sources` must give a path or URL for {name}");
            };
            let mut source = Source::new(url);
            source.skip_ssl_check = !verify_ssl;
            let name = Request::new(name, None)?.name;
            Ok(Self { name, source })
        };
        sources.0.iter().map(one).collect()
    }

    pub fn fetch(&self, packages: &Packages) -> Result<PackageFile> {
        let folder = files::private_folder().doing("create", "a temporary folder")?;
        let path = folder.path().join("package");
        let path = path.with_extension(packages.provider.file_ending());
        let mut copy = File::create(&path).doing("create", &path)?;
        let content = self.source.open(packages.machine)?;
        content.copy_to(packages.machine, &mut copy)?;
        Ok(PackageFile {
            name: packages.listed_name(&self.name).into(),
            version: packages.provider.version_in(packages.shell(), &path)?,
            path,
            _folder: folder,
        })
    }
}
