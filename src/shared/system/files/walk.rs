//! Going through all that is below a folder.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::Place;
use crate::system::{Error, IoContext, Result};

/// What is below a folder, down to `depth` levels, with each folder before its contents.
/// No symlink below the top is followed, and whatever vanishes meanwhile is left out.
pub fn walk(top: &Path, depth: Option<usize>) -> Walk {
    let levels = depth.unwrap_or(usize::MAX);
    let mut walk = Walk::default();
    match (levels > 0).then(|| Place::find(top)) {
        Some(Ok(place)) => {
            let path = top.to_owned();
            walk.unopened = Some(Stop {
                place,
                path,
                levels,
            });
        }
        Some(Err(error)) => walk.failure = Some(error),
        None => {}
    }
    walk
}

#[derive(Default)]
pub struct Walk {
    /// The next comes last.
    ahead: Vec<Stop>,
    /// The folder that was given last, whose contents come next.
    unopened: Option<Stop>,
    failure: Option<Error>,
}

struct Stop {
    place: Place,
    /// Below the top as the caller spelt it.
    path: PathBuf,
    /// How many levels may follow below it.
    levels: usize,
}

impl Walk {
    /// Leaves out what is in the folder that was given last.
    pub fn skip_contents(&mut self) {
        self.unopened = None;
    }

    fn open(&mut self, folder: &Stop) -> Result<()> {
        let is_no_folder = |code| matches!(code, libc::ENOENT | libc::ENOTDIR | libc::ELOOP);
        let children = match folder.place.children() {
            Err(error) if error.raw_os_error().is_some_and(is_no_folder) => return Ok(()),
            children => children.doing("read", &folder.path)?,
        };
        let stop = |place: Place| Stop {
            path: folder.path.join(&place.name),
            levels: folder.levels - 1,
            place,
        };
        self.ahead.extend(children.into_iter().rev().map(stop));
        Ok(())
    }

    fn advance(&mut self) -> Result<Option<(PathBuf, Metadata)>> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        if let Some(folder) = self.unopened.take() {
            self.open(&folder)?;
        }
        while let Some(stop) = self.ahead.pop() {
            if let Some(found) = stop.place.metadata().doing("read", &stop.path)? {
                let path = stop.path.clone();
                self.unopened = (found.is_dir() && stop.levels > 0).then_some(stop);
                return Ok(Some((path, found)));
            }
        }
        Ok(None)
    }
}

impl Iterator for Walk {
    type Item = Result<(PathBuf, Metadata)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().transpose()
    }
}
