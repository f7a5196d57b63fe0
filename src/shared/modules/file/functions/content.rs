//! Reading, searching, checksumming and writing a file's content.

use std::io::{BufRead, BufReader, Write as _};
use std::os::unix::fs::FileExt;
use std::path::Path;

use nix::fcntl::OFlag;

use crate::declare::{Extra, Rest};
use crate::protocol::Returned;
use crate::system::files::{self, Algorithm, Checksum, FilePath};
use crate::system::process::Output;
use crate::system::{Act, IoContext, Observe, Result};
use crate::value::pattern::{Flags, Regex};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse};

arguments! {
    /// Returns what a file holds.
    ///
    /// ```jinja
    /// {% set token = salt['file.read']('/etc/app/token') | trim %}
    /// ```
    pub struct Read {
        /// The file.
        path: FilePath,
        /// Returns bytes, and not text.
        binary: bool = false,
    }
}

pub fn read(_: &Observe, Read { path, binary }: Read) -> Result<Value> {
    let bytes = files::read(&path)?;
    match binary {
        true => Ok(Value::Bytes(bytes)),
        false => match String::from_utf8(bytes) {
            Ok(text) => Ok(text.into()),
            Err(_) => refuse!("{path} is not UTF-8 text; read it with binary=True"),
        },
    }
}

arguments! {
    /// Returns a file's checksum.
    ///
    /// ```sh
    /// salina '*' file.get_hash /usr/local/bin/tool sha256
    /// ```
    pub struct GetHash {
        /// The file.
        path: FilePath,
        /// `md5`, `sha1`, `sha224`, `sha256` (the default), `sha384` or `sha512`.
        form: Option<Algorithm>,
    }
    ignores ["chunk_size"]
}

pub fn get_hash(_: &Observe, GetHash { path, form }: GetHash) -> Result<String> {
    Ok(form.unwrap_or(Algorithm::Sha256).of_file(&path)?.digits)
}

arguments! {
    /// Whether a file has a checksum.
    ///
    /// ```sh
    /// salina '*' file.check_hash /etc/motd md5=d41d8cd98f00b204e9800998ecf8427e
    /// ```
    pub struct CheckHash {
        /// The file.
        path: FilePath,
        /// The checksum, with or without its kind and `=` or `:` in front.
        file_hash: Option<String>,
        /// Where the command line has taken `md5=...` for a named argument.
        kwargs: Extra,
    }
}

pub fn check_hash(_: &Observe, wanted: CheckHash) -> Result<bool> {
    let named = wanted.kwargs.0.iter().next();
    let named = named.map(|(kind, digits)| format!("{kind}={digits}"));
    let text = wanted.file_hash.or(named).unwrap_or_default();
    match Checksum::parse(&text) {
        Some(checksum) => checksum.matches_file(&wanted.path),
        None if text.contains(['=', ':']) => Ok(false),
        None => refuse!("Hash {text} could not be matched to a supported hash type"),
    }
}

arguments! {
    /// Whether a file exists and holds some text.
    ///
    /// ```sh
    /// salina '*' file.contains /etc/fstab /srv
    /// ```
    pub struct Contains {
        /// The file.
        path: FilePath,
        /// The text, less any white space around it.
        text: String,
    }
}

pub fn contains(_: &Observe, Contains { path, text }: Contains) -> Result<bool> {
    let content = files::read_optional(path)?;
    Ok(content.is_some_and(|bytes| files::text_of(&bytes).contains(text.trim())))
}

arguments! {
    /// Whether a file exists and has a line that a regular expression finds.
    ///
    /// ```sh
    /// salina '*' file.contains_regex /etc/ssh/sshd_config '^Port \d+'
    /// ```
    pub struct ContainsRegex {
        /// The file.
        path: FilePath,
        /// The regular expression.
        regex: String,
        /// Characters to take off the start of each line first.
        lchar: String = "",
    }
}

pub fn contains_regex(_: &Observe, wanted: ContainsRegex) -> Result<bool> {
    let regex = Regex::new(&wanted.regex, Flags::default())?;
    Ok(wanted.path.is_file() && has_line(&wanted.path, &regex, &wanted.lchar)?)
}

/// Reads line by line, since the file may be a large log.
pub fn has_line(path: &Path, regex: &Regex, prefixes: &str) -> Result<bool> {
    let mut file = BufReader::new(files::open(path)?);
    let mut line = Vec::new();
    while file.read_until(b'\n', &mut line).doing("read", path)? > 0 {
        let text = files::text_of(&line);
        let text = text.trim_start_matches(|c| prefixes.contains(c));
        if regex.search(text)?.is_some() {
            return Ok(true);
        }
        line.clear();
    }
    Ok(false)
}

arguments! {
    /// Runs the host's `grep`, and returns its `pid`, `retcode`, `stdout` and `stderr`.
    ///
    /// ```sh
    /// salina '*' file.grep '/var/log/app/*.log' error -- -i
    /// ```
    pub struct Grep {
        /// The file, or a shell pattern for several.
        path: FilePath,
        /// What to look for.
        pattern: String,
        /// Options for `grep`, one to an argument.
        opts: Rest,
    }
}

pub fn grep(machine: &Observe, wanted: Grep) -> Result<Returned> {
    let mut paths = files::glob(&wanted.path);
    if paths.is_empty() {
        paths.push(wanted.path.0);
    }
    for path in &paths {
        files::follow(path)?;
    }
    let options = wanted.opts.0.iter().map(Value::to_string);
    let options = options.map(|option| option.trim().to_owned());
    let grep = machine.command("grep").args(options);
    let grep = grep.args(["-e", &wanted.pattern, "--"]).args(paths);
    let output = grep.output()?;
    Ok(Returned {
        retcode: output.code,
        value: report(&output).into(),
    })
}

/// How a program ended, as Salt reports it.
pub fn report(output: &Output) -> Map {
    map! {
        "pid" => output.pid,
        "retcode" => output.code,
        "stdout" => output.text(),
        "stderr" => output.error_text(),
    }
}

arguments! {
    /// Replaces a file's content with lines.
    ///
    /// ```sh
    /// salina '*' file.write /etc/motd 'first line' 'second line'
    /// ```
    pub struct Write {
        /// The file.
        path: FilePath,
        /// The lines.
        lines: Rest,
        /// The lines as a named argument, for those that hold a `=`.
        args: Vec<Value>,
    }
}

/// A file of the kernel cannot be renamed over, so that is written in place.
pub fn write(machine: &Act, Write { path, lines, args }: Write) -> Result<String> {
    let lines = [lines.0, args].concat();
    let (real, text) = (files::follow(&path)?, joined(&lines));
    let is_below = |top| real.starts_with(top);
    if ["/proc", "/sys", "/dev"].into_iter().any(is_below) {
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_TRUNC;
        let file = machine.entry(&real)?.open_to_write(flags);
        let written = file.and_then(|mut file| file.write_all(text.as_bytes()));
        written.doing("write", &path)?;
    } else {
        machine.write(real, text.as_bytes(), Default::default())?;
    }
    Ok(wrote(&lines, &path))
}

arguments! {
    /// Adds lines to the end of a file that exists.
    ///
    /// ```sh
    /// salina '*' file.append /etc/motd 'Back at noon.'
    /// ```
    pub struct Append {
        /// The file.
        path: FilePath,
        /// The lines.
        lines: Rest,
        /// The lines as a named argument, for those that hold a `=`.
        args: Vec<Value>,
    }
}

pub fn append(machine: &Act, Append { path, lines, args }: Append) -> Result<String> {
    let lines = [lines.0, args].concat();
    let appended = machine
        .find(&path)?
        .open_to_write(OFlag::O_RDWR | OFlag::O_APPEND)
        .and_then(|mut file| {
            let mut last = [b'\n'];
            file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
            let gap = if last == [b'\n'] { "" } else { "\n" };
            file.write_all([gap, &joined(&lines)].concat().as_bytes())
        });
    appended.doing("write", &path)?;
    Ok(wrote(&lines, &path))
}

fn joined(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn wrote(lines: &[Value], path: &FilePath) -> String {
    format!("Wrote {} lines to \"{path}\"", lines.len())
}
