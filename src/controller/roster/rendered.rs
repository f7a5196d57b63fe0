//! The rosters that are templates: `flat`, one file of entries, and `dir`, one file for each.

use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::entry::Entry;
use super::unreadable;
use crate::config::{Config, shown};
use crate::diagnostic::Diagnostic;
use crate::fileserver::{FileServer, SourceFile};
use crate::render::{Facts, Outside, Renderer, Session, Stage};
use crate::value::yaml::Document;
use crate::value::{Map, Value};

pub struct Reader(Session);

impl Reader {
    pub fn new(
        config: &Config,
        renderer: &Arc<Renderer>,
        outside: Rc<dyn Outside>,
    ) -> Result<Self, Diagnostic> {
        let files = Arc::new(FileServer::states(config)?);
        Ok(Self(Session::new(
            renderer.clone(),
            files,
            Stage::Roster,
            Facts::default(),
            outside,
        )))
    }

    fn render(&self, path: &Path) -> Result<Document, Diagnostic> {
        let rendered = self
            .0
            .render_sls(&SourceFile::local(path), "base", "", &Map::new());
        rendered.map_err(|fault| {
            // The error quotes a line of the roster, which may be the one with the password.
            let quotes_password = fault.to_string().contains("passw");
            if quotes_password {
                fault.redacted(
                    "the details are left out, since they would show a password",
                    "put the password in quotes",
                )
            } else {
                fault
            }
        })
    }

    pub fn flat(&self, path: &Path) -> Result<Vec<Entry>, Diagnostic> {
        let Document { value, key_lines } = self.render(path)?;
        let file = shown(path);
        let hosts = value.into_mapping().map_err(|kind| {
            let cause = format!("it must map each ID to a host or to its fields, and it is {kind}");
            Diagnostic::cannot("use the roster", &file, cause)
        })?;
        // An ID whose fields are all commented out is no target, as in Salt.
        let hosts = hosts.into_iter().filter(|(_, fields)| fields.is_truthy());
        let entry = |(id, fields): (Value, Value)| Entry {
            line: key_lines.get(&id.to_string()).copied(),
            ..Entry::new(id.to_string(), fields, file.clone())
        };
        Ok(hosts.map(entry).collect())
    }

    pub fn folder(&self, folder: &Path, config: &Config) -> Result<Vec<Entry>, Diagnostic> {
        let domain: Option<String> = config.setting("roster_domain")?;
        let listing =
            fs::read_dir(folder).and_then(|files| files.map(|file| Ok(file?.path())).collect());
        let mut paths: Vec<std::path::PathBuf> =
            listing.map_err(|error| unreadable(folder, error))?;
        paths.sort();

        let mut entries = Vec::new();
        for path in paths.iter().filter(|path| path.is_file()) {
            let id = path.file_name().unwrap_or_default().to_string_lossy();
            if id.starts_with('.') {
                continue;
            }
            let mut fields = match self.render(path)?.value {
                Value::Null => Map::new().into(),
                fields => fields,
            };
            if let (Value::Map(fields), Some(domain)) = (&mut fields, &domain) {
                fields
                    .entry("host")
                    .or_insert(format!("{id}.{domain}").into());
            }
            entries.push(Entry::new(id, fields, shown(path)));
        }
        Ok(entries)
    }
}
