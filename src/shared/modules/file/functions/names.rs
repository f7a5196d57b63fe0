//! Paths as text, by the rules of Python's `os.path`.

use crate::declare::{FromValue, Rest};
use crate::system::{Result, files};
use crate::{arguments, refuse};

arguments! {
    /// Returns what follows the last slash of a path.
    ///
    /// ```jinja
    /// {{ salt['file.basename']('/etc/nginx/nginx.conf') }}
    /// ```
    pub struct Basename {
        /// The path.
        path: String,
    }
}

pub fn basename(Basename { path }: Basename) -> Result<String> {
    Ok(path.rsplit('/').next().unwrap_or_default().into())
}

arguments! {
    /// Returns what comes before the last slash of a path.
    ///
    /// ```jinja
    /// {{ salt['file.dirname']('/etc/nginx/nginx.conf') }}
    /// ```
    pub struct Dirname {
        /// The path.
        path: String,
    }
}

pub fn dirname(Dirname { path }: Dirname) -> Result<String> {
    let head = path.trim_end_matches(|c| c != '/');
    Ok(match head.trim_end_matches('/') {
        "" => head.into(),
        trimmed => trimmed.into(),
    })
}

arguments! {
    /// Joins parts into a path. An absolute part starts it again.
    ///
    /// ```jinja
    /// {{ salt['file.join']('/etc', 'nginx', 'nginx.conf') }}
    /// ```
    pub struct Join {
        /// The parts.
        args: Rest,
    }
}

pub fn join(Join { args }: Join) -> Result<String> {
    match Vec::<std::path::PathBuf>::from_value(args.0.into()) {
        Ok(parts) if !parts.is_empty() => {
            let path: std::path::PathBuf = parts.iter().collect();
            Ok(path.to_string_lossy().into())
        }
        _ => refuse!("file.join takes one or more pieces of text"),
    }
}

arguments! {
    /// Returns a path without `.`, `..` and repeated slashes.
    ///
    /// ```jinja
    /// {{ salt['file.normpath']('/srv//app/../www/') }}
    /// ```
    pub struct Normpath {
        /// The path.
        path: String,
    }
}

pub fn normpath(Normpath { path }: Normpath) -> Result<String> {
    Ok(match files::normalize(path.as_ref()).to_string_lossy() {
        nothing if nothing.is_empty() => ".".into(),
        normal => normal.into(),
    })
}
