//! `file.managed`.

use crate::modules::Plan;
use crate::modules::file::access::{Access, FileMode};
use crate::modules::file::arguments::{Download, Variables, Writing};
use crate::modules::file::install::Installation;
use crate::system::files::{FilePath, Mode, split_lines};
use crate::system::source::{Content, Location, Source};
use crate::system::{Error, Observe, Result};
use crate::value::Value;
use crate::{arguments, refuse};

arguments! {
    /// Gives a file its content, owner and mode. With no source and no contents, it only exists.
    ///
    /// ```yaml
    /// /etc/nginx/nginx.conf:
    ///   file.managed:
    ///     - source: salt://nginx/nginx.conf.j2
    ///     - template: jinja
    ///     - mode: '0644'
    ///     - check_cmd: nginx -t -c
    /// ```
    pub struct Managed {
        /// The file.
        name: FilePath,
        /// A `salt://`, `http://` or `https://` URL, a path on the host, or a list to choose from.
        source: Option<Value> as SourceUrl,
        download: Download as Included,
        /// The same as `skip_verify`, where there is no `source_hash`.
        use_etag: bool = false,
        /// Whether to check the web server's certificate.
        verify_ssl: bool = true,
        /// The text itself, or a list of lines.
        contents: Option<Value> as Content,
        /// The pillar key that holds the text, or a list of keys.
        _contents_pillar: Option<Value> as FromPillar,
        /// The grain that holds the text, or a list of grains.
        _contents_grains: Option<Value> as FromGrains,
        /// What separates the levels of such a key.
        _contents_delimiter: String as Delimiter = ":",
        /// Whether the contents end with a newline.
        contents_newline: bool = true,
        /// Whether the contents may be empty.
        allow_empty: bool = true,
        /// `jinja` renders the source or the contents.
        template: Option<String> as Language,
        _variables: Variables as Included,
        /// The owner's name or ID.
        user | "owner": Option<Value>,
        /// The group's name or ID.
        group: Option<Value>,
        /// The permission bits, or `keep` for those of the source.
        mode: Option<FileMode>,
        /// The flags that `lsattr` is to show, such as `i`.
        attrs: Option<String>,
        writing: Writing as Included,
        /// The mode of the directories that `makedirs` creates.
        dir_mode: Option<Mode>,
        /// Whether the content of an existing file is replaced.
        replace: bool = true,
        /// Whether to write through a symlink. Otherwise the file replaces the link.
        follow_symlinks: bool = true,
        /// Shows a diff for a new file too.
        new_file_diff: bool = false,
    }
    ignores [
        "keep_source", "saltenv", "env", "win_owner", "win_perms", "win_deny_perms",
        "win_inheritance", "win_perms_reset",
    ]
    lacks ["selinux", "ignore_ordering", "ignore_whitespace", "ignore_comment_characters"]
}

pub fn validate(state: &Managed) -> Result<()> {
    state.name.require_absolute()?;
    let source = state.source.as_ref().filter(|source| source.is_truthy());
    state.download.validate(source.is_some())?;
    let others = "'contents', 'contents_pillar', or 'contents_grains'";
    if state.contents.is_some() && source.is_some() {
        refuse!("'source' cannot be used in combination with {others}");
    }
    if state.contents.is_some() && state.mode == Some(FileMode::Keep) {
        refuse!("Mode preservation cannot be used in combination with {others}");
    }
    // A file that is only created needs no source once it is there.
    if let (Some(Value::Str(url)), true) = (source, state.replace && state.writing.create) {
        let source = Source::new(url).with_hash(state.download.source_hash.as_deref());
        if source.location()? == Location::Web && source.hash.is_none() && state.needs_hash() {
            return Err(unable(source.unverifiable()));
        }
    }
    Ok(())
}

pub fn managed(machine: &Observe, state: Managed) -> Result<Plan> {
    let name = &state.name;
    let source = state.source.as_ref().filter(|source| source.is_truthy());
    if !state.writing.create && !name.is_file() {
        return Ok(not_to_be_created(name));
    }

    let mut file = state.writing.installation();
    if state.replace || !name.exists() {
        if let Some(source) = source {
            state.fetch(machine, source, &mut file)?;
        } else if let Some(contents) = &state.contents {
            file.content = Some(Content::Memory(state.inline(contents)?));
        } else if !state.follow_symlinks && name.is_symlink() {
            // The file that takes the link's place starts with what readers found there.
            file.content = Some(Content::open(name).unwrap_or(Content::Memory(Vec::new())));
        }
    }
    let is_download = |source: &Source| source.location().is_ok_and(|at| at == Location::Web);
    let has_mode = !file.source.as_ref().is_some_and(is_download);
    let content = file.content.as_ref().filter(|_| has_mode);
    let source_mode = content.and_then(Content::mode);
    let mode = state.mode.and_then(|mode| mode.or_from_source(source_mode));
    let file = Installation {
        name: state.name,
        access: Access::new(state.user, state.group, mode),
        attrs: state.attrs,
        dir_mode: state.dir_mode,
        replaces_links: !state.follow_symlinks,
        new_file_diff: state.new_file_diff,
        ..file
    };
    file.plan(machine)
}

pub fn not_to_be_created(name: &FilePath) -> Plan {
    let comment = format!("File {name} is not present and is not set for creation");
    Plan::unchanged(comment)
}

impl Managed {
    fn needs_hash(&self) -> bool {
        !self.download.skip_verify && !self.use_etag
    }

    /// Finds the content, unless the file is known by its checksum to hold it already.
    fn fetch(&self, machine: &Observe, source: &Value, file: &mut Installation) -> Result<()> {
        let settings = self.download.settings(&self.name, self.verify_ssl);
        let mut source = settings.choose(machine, source).map_err(unable)?;
        let location = source.location()?;
        let is_template = self.template.as_ref().is_some_and(|name| !name.is_empty());
        let is_checked = location != Location::FileServer && !self.download.skip_verify;
        if is_checked || source.signatures.covers_list() {
            file.checksum = source.checksum(machine).map_err(unable)?;
        }
        if location == Location::Web {
            let is_replaced = !self.follow_symlinks && self.name.is_symlink();
            let is_in_place = self.name.is_file() && !is_template && !is_replaced;
            match &file.checksum {
                Some(sum) if is_in_place && sum.matches_file(&self.name)? => return Ok(()),
                None if self.needs_hash() => return Err(unable(source.unverifiable())),
                _ => {}
            }
        }

        let mut content = source.open(machine).map_err(unable)?;
        if is_template {
            if let Some(checksum) = file.checksum.take() {
                source.verify(machine, &mut content, &checksum)?;
            }
            source.check_signature(machine, &mut content)?;
            source.signatures = Default::default();
            content = source.render(machine, content)?;
        }
        file.content = Some(content);
        file.source = Some(source);
        Ok(())
    }

    fn inline(&self, contents: &Value) -> Result<Vec<u8>> {
        if !self.allow_empty && !contents.is_truthy() {
            refuse!(
                "'contents' value would result in empty contents. Set allow_empty to True to \
                 allow the managed file to be empty."
            );
        }
        let parts = match contents {
            Value::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => vec![text.to_owned()],
                Err(_) => return Ok(bytes.clone()),
            },
            contents => contents.as_items().iter().map(Value::to_string).collect(),
        };
        let lines = parts.iter().flat_map(|part| split_lines(part));
        let text: String = lines.flat_map(|line| [line, "\n"]).collect();
        self.writing.encode(match self.contents_newline {
            true => &text,
            false => text.trim_end_matches('\n'),
        })
    }
}

pub fn unable(error: Error) -> Error {
    match error {
        Error::Unlinked => error,
        cause => Error::Refused(format!("Unable to manage file: {cause}")),
    }
}
