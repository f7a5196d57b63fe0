//! The `options` of `archive.extracted`. The usual ones need no program on the host.

use std::os::fd::AsRawFd;
use std::path::Path;

use super::{Archive, Format};
use crate::refuse;
use crate::system::files::Place;
use crate::system::process::which;
use crate::system::{Act, Result};

#[derive(Default)]
pub struct Options {
    pub strip: usize,
    pub drops_owners: bool,
    /// The options that only the host's `tar` or `unzip` can act on.
    foreign: Vec<String>,
}

impl Options {
    pub fn parse(text: &str, format: Format) -> Result<Self> {
        let Some(words) = shlex::split(text) else {
            refuse!("`options` has an unclosed quote");
        };
        let mut options = Self::default();
        let mut words = words.into_iter().enumerate();
        while let Some((position, word)) = words.next() {
            let (name, value) = word.split_once('=').unwrap_or((&word, ""));
            // Only the first word may be a group of letters with no dash.
            let letters = word.strip_prefix('-').or((position == 0).then_some(&word));
            let has_only =
                |known: &str| letters.is_some_and(|l| l.chars().all(|c| known.contains(c)));
            match (format, name) {
                (Format::Zip, _) if has_only("oq") => {}
                (Format::Tar, _) if has_only("xvfzjJap") => {}
                (Format::Tar, "--gzip" | "--bzip2" | "--xz" | "--zstd" | "--verbose") => {}
                (Format::Tar, "--no-same-owner") => options.drops_owners = true,
                (Format::Tar, "--strip" | "--strip-components") => {
                    let count = match value {
                        "" => words.next().unwrap_or_default().1.parse(),
                        value => value.parse(),
                    };
                    let Ok(count) = count else {
                        refuse!("{name} takes a number");
                    };
                    options.strip = count;
                }
                (Format::Tar, _) if position == 0 && !word.starts_with('-') => {
                    options
                        .foreign
                        .push(format!("-{}", word.replace(['x', 'f'], "")));
                }
                _ => options.foreign.push(word),
            }
        }
        Ok(options)
    }

    pub fn need_a_program(&self) -> bool {
        !self.foreign.is_empty()
    }

    /// The host's program for an archive, if it can be used.
    pub fn program(&self, archive: &Archive) -> Result<&'static str> {
        let program = match archive.format {
            Format::Tar => "tar",
            Format::Zip => "unzip",
        };
        if which(program).is_none() {
            let options = self.foreign.join(" ");
            refuse!("`options: {options}` takes {program}, which is not installed");
        }
        if archive.password.is_some() {
            refuse!("`options` cannot go with `password`, which unzip would show to every user");
        }
        Ok(program)
    }

    /// Has that program unpack an archive whose members have been found harmless.
    pub fn run_program(&self, machine: &Act, archive: &Archive, folder: &Path) -> Result<()> {
        let program = self.program(archive)?;
        // A download has no name but this one.
        let (process, descriptor) = (std::process::id(), archive.file.as_raw_fd());
        let path = format!("/proc/{process}/fd/{descriptor}");
        machine.keep_for_undo(|undo| undo.remember_all(folder));
        let folder = Place::find(folder)?.pin(machine)?;
        let command = machine.command(program).cwd(Some(&folder.path));
        let command = match archive.format {
            Format::Tar => command
                .args(["-xf", &path])
                .args((self.strip > 0).then(|| format!("--strip-components={}", self.strip)))
                .args(self.drops_owners.then_some("--no-same-owner"))
                .args(&self.foreign),
            Format::Zip => command.arg("-oq").args(&self.foreign).arg(path),
        };
        command.run(machine).map(drop)
    }
}
