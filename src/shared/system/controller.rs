//! What a state or function may ask of the controller.

use std::io::{Read, Write};
use std::path::Path;
use std::rc::Rc;

use super::Result;
use crate::declare::Call;
use crate::protocol::python::{Ask, Grant};
use crate::protocol::{Blob, Conducted, Outcome, TreeEntry};
use crate::value::{Map, Value};

/// The controller as the running state sees it. It answers only for what that state names.
pub trait Controller {
    /// The file at a `salt://` URL that stands in the state's arguments, or below a folder that
    /// does. It comes rendered if it is the source of a state that has a `template`.
    fn file(&self, url: &str) -> Result<Option<Blob>>;

    /// The environment of a URL that names none.
    fn environment(&self) -> &str;

    /// All that is below a `salt://` folder, sorted by path.
    fn tree(&self, url: &str) -> Result<Option<Vec<TreeEntry>>>;

    /// Renders a template whose source, `url`, is not on the controller.
    fn render(&self, url: &str, template: Vec<u8>) -> Result<Blob>;

    /// Has the controller fetch an `http://` or `https://` URL from the state's arguments.
    fn download(&self, url: &str, verify_ssl: bool) -> Result<Blob>;

    /// Streams content, and fails if it does not match its hash.
    fn read(&self, blob: &Blob, into: &mut dyn Write) -> Result<()>;

    /// Says which content will be read next, in order, so that it can travel in batches.
    fn expect(&self, blobs: &[Blob]);

    /// Streams the file `source` to `name` in this host's folder on the controller.
    fn push(&self, source: &Path, content: &mut dyn Read, name: &Path) -> Result<()>;

    /// Whether [`Controller::call`] takes this function.
    fn offers(&self, function: &str) -> bool;

    /// Calls a function that only the controller has, such as `pillar.get`.
    fn call(&self, function: &str, call: Call) -> Result<Value>;

    /// Has the controller run a step of an orchestration on other hosts.
    fn conduct(&self, step: Conducted) -> Result<Outcome>;

    /// A setting such as `hosts.file`, if it is set and one of the state's calls needs it.
    fn setting(&self, name: &str) -> Option<&Value>;

    /// `None` for a state that runs no Python.
    fn python(&self) -> Option<(&Grant, &dyn ForPython)> {
        None
    }

    fn bytes(&self, blob: &Blob) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read(blob, &mut bytes)?;
        Ok(bytes)
    }
}

/// The controller as a host's Python sees it.
pub trait ForPython {
    fn ask(&self, ask: Ask) -> Result<Value>;
    fn prepare(&self, function: &str, is_state: bool, call: Call) -> Result<Prepared>;
    fn log(&self, level: u8, text: String);
    /// Reads the grains again, and tells the controller.
    fn send_grains(&self);
    fn must_stop(&self) -> bool;
}

/// A plug-in's call of one of salina's functions or states, ready to be made.
pub struct Prepared {
    pub call: Call,
    /// Has the sources that the call names.
    pub controller: Rc<dyn Controller>,
    pub warnings: Vec<String>,
}

/// The text that `file.accumulated` has gathered: file name, then accumulator name, then a list.
pub type Accumulators = Map;
