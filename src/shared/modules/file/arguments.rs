//! Arguments that several states have in common.

use std::path::Path;

use super::check::Check;
use super::install::Installation;
use crate::system::files::{Encoding, Unencodable};
use crate::system::source::{Signatures, Source, Via};
use crate::system::{Observe, Result};
use crate::value::Value;
use crate::{arguments, refuse};

arguments! {
    /// What a template sees besides the grains and the pillar.
    pub struct Variables {
        /// Variables for the template.
        _context: Option<Value> as Context,
        /// Variables that `context` may override.
        _defaults: Option<Value> as Defaults,
    }
}

arguments! {
    /// How a source is fetched and verified.
    pub struct Download {
        /// The checksum of a web source, or the URL or path of a list of checksums.
        pub source_hash: Option<String> as FileUrl,
        /// The name to look for in that list.
        source_hash_name: Option<String>,
        /// Takes a web source without a checksum.
        pub skip_verify: bool = false,
        /// `controller` downloads a web source there, for a host with no route out.
        fetch_via: Option<Via>,
        signatures: Signatures as Included,
    }
}

impl Download {
    pub fn validate(&self, has_source: bool) -> Result<()> {
        if self.signatures.are_wanted() && !has_source {
            refuse!("there is no `source` whose signature could be checked");
        }
        self.signatures.validate()
    }

    /// A source with no URL yet.
    pub fn settings(&self, destination: &Path, verify_ssl: bool) -> Source {
        let hash = self.source_hash.as_deref().filter(|_| !self.skip_verify);
        Source {
            hash_name: self.source_hash_name.clone(),
            destination: destination.into(),
            skip_ssl_check: !verify_ssl,
            via: self.fetch_via.unwrap_or_default(),
            signatures: self.signatures.clone(),
            ..Source::default().with_hash(hash)
        }
    }
}

arguments! {
    /// Text for an edit that comes from files.
    pub struct Pieces {
        /// A file that holds the text, or as `sources` a list of them.
        pub source | "sources": Vec<String> as SourceUrls,
        /// Its checksum, or as `source_hashes` a list of them.
        source_hash | "source_hashes": Vec<String> as FileUrl,
        /// How the sources are rendered.
        template: Option<String> as Language = "jinja",
        _variables: Variables as Included,
    }
    ignores ["saltenv"]
}

impl Pieces {
    /// The text of each source, rendered unless `template` is empty.
    pub fn read(&self, machine: &Observe, destination: &Path) -> Result<Vec<String>> {
        let text = |(index, url): (usize, &String)| {
            let hash = self.source_hash.get(index).map(String::as_str);
            let mut source = Source::new(url).with_hash(hash);
            source.destination = destination.into();
            let is_rendered_already = url.starts_with("salt://");
            let mut content = match is_rendered_already {
                true => source.open(machine)?,
                false => source.open_verified(machine)?,
            };
            if !matches!(self.template.as_deref(), None | Some("" | "False")) {
                content = source.render(machine, content)?;
            }
            content.text(machine)
        };
        self.source.iter().enumerate().map(text).collect()
    }
}

arguments! {
    /// How a whole file is written.
    pub struct Writing {
        /// Whether a missing file is created.
        pub create: bool = true,
        /// Creates missing directories above the file.
        makedirs: bool = false,
        /// The encoding to write the contents in.
        pub encoding: Option<Encoding>,
        /// `strict`, `ignore` or `replace`, for characters that the encoding lacks.
        encoding_errors: Option<Unencodable>,
        /// `minion` keeps a dated copy of the old file on the host.
        backup: Option<String>,
        /// Whether the result shows the diff.
        pub show_changes | "show_diff": bool = true,
        check: Check as Included,
    }
}

impl Writing {
    pub fn encode(&self, text: &str) -> Result<Vec<u8>> {
        let unencodable = self.encoding_errors.unwrap_or_default();
        self.encoding.unwrap_or_default().encode(text, unencodable)
    }

    pub fn installation(&self) -> Installation {
        Installation {
            makedirs: self.makedirs,
            hides_changes: !self.show_changes,
            backup: self.backup.clone(),
            check: self.check.clone(),
            ..Installation::default()
        }
    }
}
