//! The `cp` functions.

use std::path::PathBuf;

use super::push;
use crate::declare::Extra;
use crate::modules::Function;
use crate::system::files::{self, Attributes};
use crate::system::source::{self, Source};
use crate::system::{Act, Result};
use crate::value::{Map, Value};
use crate::{arguments, function, refuse};

pub const FUNCTIONS: &[Function] = &[
    function!("cp.get_file", get_file: GetFile),
    function!("cp.get_url", get_file: GetFile),
    function!("cp.get_template", get_template: GetTemplate),
    function!("cp.push", push::push: push::Push),
    function!("cp.push_dir", push::push_dir: push::PushDir),
];

arguments! {
    /// Copies a file to the host, and returns where it went.
    ///
    /// ```sh
    /// salina '*' cp.get_file salt://motd/banner.txt /etc/motd
    /// ```
    struct GetFile {
        /// A `salt://` URL or a web address.
        path: String as SourceUrl,
        /// The file or folder to write to. With `None`, the content is returned instead.
        dest: Value,
        /// The environment to read from.
        _saltenv: Option<String>,
        /// Creates missing folders.
        makedirs: bool = false,
        /// The hash that the content must have.
        source_hash: Option<String> as FileUrl,
    }
    ignores ["gzip"]
    lacks ["template"]
}

/// Salt caches a file that has no `dest`, and salina keeps no such cache on a host.
fn given(dest: Value) -> Result<Option<PathBuf>> {
    match dest {
        Value::Null => Ok(None),
        Value::Str(path) if !path.is_empty() => Ok(Some(path.into())),
        _ => refuse!("`dest` must be a path, or `None` to return the content"),
    }
}

fn get_file(machine: &Act, get: GetFile) -> Result<Value> {
    let Some(mut destination) = given(get.dest)? else {
        let content = source::fetch(machine, &get.path, get.source_hash.as_deref())?;
        return Ok(Value::text_or_bytes(content));
    };
    let source = Source::new(&get.path).with_hash(get.source_hash.as_deref());
    let content = source.open_verified(machine)?;
    if destination.is_dir() || destination.to_string_lossy().ends_with('/') {
        destination.push(source.file_name());
    }
    if let Some(folder) = destination.parent().filter(|_| get.makedirs) {
        machine.make_folders(folder, Attributes::default())?;
    }
    let real = files::follow(&destination)?;
    let is_new = !real.exists();
    let mut staged = machine.stage(&real, Attributes::default())?;
    content.copy_to(machine, &mut staged)?;
    staged.commit()?;
    machine.label_new(is_new.then_some(real))?;
    Ok(destination.as_path().into())
}

arguments! {
    /// Renders a template from the file server into a file on the host, and returns where it went.
    ///
    /// ```sh
    /// salina '*' cp.get_template salt://motd/banner.jinja /etc/motd site=west
    /// ```
    struct GetTemplate {
        /// A `salt://` URL.
        path: String as SourceUrl,
        /// The file or folder to write to.
        dest: PathBuf,
        /// The template language.
        _template: String as Language = "jinja",
        /// The environment to read from.
        _saltenv: Option<String>,
        /// Creates missing folders.
        makedirs: bool = false,
        /// Variables for the template, which override the others.
        _context: Map as Context,
        /// Variables that `context` overrides.
        _defaults: Map as Defaults,
        /// Variables for the template.
        _variables: Extra as Context,
    }
}

fn get_template(machine: &Act, get: GetTemplate) -> Result<Value> {
    let rendered = GetFile {
        path: get.path,
        dest: get.dest.as_path().into(),
        _saltenv: None,
        makedirs: get.makedirs,
        source_hash: None,
    };
    get_file(machine, rendered)
}
