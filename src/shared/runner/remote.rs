//! The controller, as one state or call reaches it over the link.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use serde_bytes::ByteBuf;
use sha2::{Digest, Sha256};

use super::peer::{Peer, converse, new_request_id};
use crate::declare::Call;
use crate::protocol::python::{Ask, Grant};
use crate::protocol::{
    Answer, Attachment, Attachments, Blob, Blobs, Bundle, Conducted, FromRunner, Outcome, Pushed,
    Request, ToRunner, TreeEntry,
};
use crate::refuse;
use crate::system::controller::{Controller, ForPython, Prepared};
use crate::system::{Act, Error, IoContext, Result};
use crate::value::{Map, Value};

/// The most content that is fetched ahead and held in memory.
const BATCH_BYTES: u64 = 8 << 20;
const PUSHED_BYTES: u64 = 256 << 10;
/// How many pieces may be on their way, which bounds the memory of both sides.
const PUSHED_AHEAD: usize = 16;
const BETWEEN_QUESTIONS: Duration = Duration::from_millis(2);

pub struct Remote {
    peer: Arc<dyn Peer>,
    machine: Weak<Act>,
    attachments: Attachments,
    bundle: Option<Arc<Bundle>>,
    /// The state's `name`, which selects its accumulators.
    name: String,
    /// The state's arguments with their slots filled, if it has any.
    pub slotted: RefCell<Option<Map>>,
    pub found_no_link: Cell<bool>,
    /// So that a state's preview and its action see one rendering.
    rendered: RefCell<HashMap<String, Blob>>,
    received: RefCell<Blobs>,
    batch: RefCell<Blobs>,
    expected: RefCell<VecDeque<Blob>>,
}

impl Remote {
    pub fn for_call(peer: &Arc<dyn Peer>, machine: &Rc<Act>, attachments: Attachments) -> Self {
        Self::for_state(peer, machine, attachments, None, "")
    }

    pub fn for_state(
        peer: &Arc<dyn Peer>,
        machine: &Rc<Act>,
        attachments: Attachments,
        bundle: Option<Arc<Bundle>>,
        name: &str,
    ) -> Self {
        Self {
            peer: peer.clone(),
            machine: Rc::downgrade(machine),
            attachments,
            bundle,
            name: name.into(),
            slotted: RefCell::default(),
            found_no_link: Cell::default(),
            rendered: RefCell::default(),
            received: RefCell::default(),
            batch: RefCell::default(),
            expected: RefCell::default(),
        }
    }

    pub fn late_arguments(&self) -> Result<Map> {
        let request = Request::Arguments {
            arguments: self.slotted.borrow().clone(),
            accumulator: self.accumulator(),
        };
        match self.ask(request)? {
            Answer::Value(Value::Map(arguments)) => Ok(arguments),
            _ => Err(out_of_turn()),
        }
    }

    fn accumulator(&self) -> Option<Value> {
        let machine = self.machine.upgrade()?;
        machine.accumulators.borrow().get(&self.name).cloned()
    }

    /// Gives the ID that its answers carry.
    fn send(&self, request: Request) -> Result<u32> {
        let (id, scope) = (new_request_id(), self.attachments.scope);
        if !self.peer.send(&FromRunner::Request { id, scope, request }) {
            refuse!("the request to the controller is too large");
        }
        Ok(id)
    }

    fn next_answer(&self, asked: u32) -> Result<Answer> {
        loop {
            match (self.peer.receive(), self.machine.upgrade()) {
                (Some(ToRunner::Answer { id, answer }), _) if id == asked => return Ok(answer?),
                (Some(question), Some(machine)) => super::answer(&self.peer, &machine, question),
                _ => {
                    self.found_no_link.set(true);
                    return Err(Error::Unlinked);
                }
            }
        }
    }

    fn ask(&self, request: Request) -> Result<Answer> {
        converse(|| self.next_answer(self.send(request)?))
    }

    fn ask_for_blob(&self, request: Request) -> Result<Blob> {
        let Answer::Content(blob, bytes) = self.ask(request)? else {
            return Err(out_of_turn());
        };
        let mut received = self.received.borrow_mut();
        received.extend(bytes.map(|bytes| (blob.sha256, bytes)));
        Ok(blob)
    }

    fn ask_to_render(&self, url: &str, template: Option<Vec<u8>>) -> Result<Blob> {
        if let Some(blob) = self.rendered.borrow().get(url) {
            return Ok(*blob);
        }
        let request = Request::Render {
            url: url.into(),
            template: template.map(ByteBuf::from),
            arguments: self.slotted.borrow().clone(),
            accumulator: self.accumulator(),
        };
        let blob = self.ask_for_blob(request)?;
        self.rendered.borrow_mut().insert(url.into(), blob);
        Ok(blob)
    }

    /// Takes all of one blob's chunks even if they cannot be written, to keep the link in step.
    fn receive_blob(&self, id: u32, blob: &Blob, into: &mut dyn Write) -> Result<()> {
        let mut hash = Sha256::new();
        let mut written = Ok(());
        let mut size = 0;
        while size < blob.size {
            let Answer::Chunk(chunk) = self.next_answer(id)? else {
                return Err(out_of_turn());
            };
            size += chunk.len() as u64;
            hash.update(&chunk);
            written = written.and_then(|()| into.write_all(&chunk));
        }
        if <[u8; 32]>::from(hash.finalize()) != blob.sha256 {
            refuse!("the source changed on the controller during the run");
        }
        written.map_err(unwritable)
    }

    /// Fetches `first` and the expected content after it, as far as a batch has room.
    fn fetch_batch(&self, first: &Blob) -> Result<()> {
        let mut wanted = vec![*first];
        let mut room = BATCH_BYTES - first.size;
        let mut expected = self.expected.take();
        if let Some(position) = expected.iter().position(|blob| blob == first) {
            expected.drain(..=position);
            while let Some(next) = expected.pop_front_if(|next| next.size <= room) {
                room -= next.size;
                wanted.extend(self.bundled(&next).is_none().then_some(next));
            }
        }
        self.expected.replace(expected);

        let id = self.send(Request::Content(wanted.clone()))?;
        let mut batch = Blobs::new();
        let mut outcome = Ok(());
        for blob in &wanted {
            let mut bytes = Vec::new();
            match self.receive_blob(id, blob, &mut bytes) {
                Ok(()) => drop(batch.insert(blob.sha256, bytes.into())),
                Err(error) if blob == first => outcome = Err(error),
                // It fails again, and is reported, when its own turn comes.
                Err(_) => {}
            }
        }
        self.batch.replace(batch);
        outcome
    }

    /// `unanswered` holds the IDs of the pieces that are on their way.
    fn send_pieces(
        &self,
        source: &Path,
        content: &mut dyn Read,
        name: &Path,
        unanswered: &mut VecDeque<u32>,
    ) -> Result<()> {
        let mut send = |piece| {
            if self.peer.must_stop() {
                refuse!("the push of {} was interrupted", source.display());
            }
            if unanswered.len() == PUSHED_AHEAD
                && let Some(oldest) = unanswered.pop_front()
            {
                self.next_answer(oldest)?;
            }
            unanswered.push_back(self.send(Request::Push(piece))?);
            Ok(())
        };
        send(Pushed::Start(name.as_os_str().as_bytes().to_vec().into()))?;
        let mut hash = Sha256::new();
        loop {
            let mut bytes = Vec::new();
            let count = content
                .take(PUSHED_BYTES)
                .read_to_end(&mut bytes)
                .doing("read", source)?;
            hash.update(&bytes);
            send(Pushed::Bytes(bytes.into()))?;
            // The first sight of the end counts, since a log may never stop growing.
            if (count as u64) < PUSHED_BYTES {
                return send(Pushed::End(hash.finalize().into()));
            }
        }
    }

    fn bundled(&self, blob: &Blob) -> Option<&ByteBuf> {
        self.bundle.as_ref()?.blobs.get(&blob.sha256)
    }

    fn copy_from_memory(&self, blob: &Blob, into: &mut dyn Write) -> Option<Result<()>> {
        let stores = [self.received.borrow(), self.batch.borrow()];
        let fetched = stores.iter().find_map(|store| store.get(&blob.sha256));
        let bytes = self.bundled(blob).or(fetched)?;
        Some(into.write_all(bytes).map_err(unwritable))
    }
}

fn out_of_turn() -> Error {
    Error::Refused("the controller answered out of turn".into())
}

fn unwritable(error: std::io::Error) -> Error {
    Error::Refused(format!("cannot write the content: {error}"))
}

impl Controller for Remote {
    fn file(&self, url: &str) -> Result<Option<Blob>> {
        match self.attachments.sources.get(&Attachments::key(url)) {
            Some(Attachment::File(blob)) => Ok(Some(*blob)),
            Some(Attachment::Late) => self.ask_to_render(url, None).map(Some),
            Some(Attachment::Broken(why)) => Err(Error::Refused(why.clone())),
            Some(Attachment::Folder(_)) | None => Ok(None),
        }
    }

    fn environment(&self) -> &str {
        &self.attachments.environment
    }

    fn tree(&self, url: &str) -> Result<Option<Vec<TreeEntry>>> {
        match self.attachments.sources.get(&Attachments::key(url)) {
            Some(Attachment::Folder(entries)) => Ok(Some(entries.clone())),
            Some(Attachment::Broken(why)) => Err(Error::Refused(why.clone())),
            _ => Ok(None),
        }
    }

    fn render(&self, url: &str, template: Vec<u8>) -> Result<Blob> {
        self.ask_to_render(url, Some(template))
    }

    fn download(&self, url: &str, verify_ssl: bool) -> Result<Blob> {
        let url = url.into();
        self.ask_for_blob(Request::Download { url, verify_ssl })
    }

    fn read(&self, blob: &Blob, into: &mut dyn Write) -> Result<()> {
        if blob.size == 0 {
            return Ok(());
        }
        if let Some(copied) = self.copy_from_memory(blob, into) {
            return copied;
        }
        converse(|| {
            if blob.size > BATCH_BYTES {
                return self.receive_blob(self.send(Request::Content(vec![*blob]))?, blob, into);
            }
            self.fetch_batch(blob)?;
            let copied = self.copy_from_memory(blob, into);
            copied.unwrap_or_else(|| Err(out_of_turn()))
        })
    }

    fn expect(&self, blobs: &[Blob]) {
        self.expected.replace(blobs.iter().copied().collect());
    }

    /// Takes every answer even after an error, to keep the link in step.
    fn push(&self, source: &Path, content: &mut dyn Read, name: &Path) -> Result<()> {
        converse(|| {
            let mut unanswered = VecDeque::new();
            let mut outcome = self.send_pieces(source, content, name, &mut unanswered);
            for id in unanswered {
                outcome = outcome.and(self.next_answer(id).map(drop));
            }
            outcome
        })
    }

    fn offers(&self, function: &str) -> bool {
        let mut offered = self.attachments.functions.iter();
        offered.any(|name| name == function)
    }

    fn call(&self, function: &str, call: Call) -> Result<Value> {
        let function = function.into();
        match self.ask(Request::Call { function, call })? {
            Answer::Value(value) => Ok(value),
            _ => Err(out_of_turn()),
        }
    }

    /// It asks again and again, since parallel steps take turns on the link.
    fn conduct(&self, step: Conducted) -> Result<Outcome> {
        let (ticket, mut step) = (new_request_id(), Some(step));
        loop {
            match self.ask(Request::Step {
                ticket,
                step: step.take(),
            })? {
                Answer::Step(Some(outcome)) => return Ok(outcome),
                Answer::Step(None) => std::thread::sleep(BETWEEN_QUESTIONS),
                _ => return Err(out_of_turn()),
            }
        }
    }

    fn setting(&self, name: &str) -> Option<&Value> {
        self.attachments.settings.get(name)
    }

    fn python(&self) -> Option<(&Grant, &dyn ForPython)> {
        Some((self.attachments.python.as_ref()?, self))
    }
}

impl ForPython for Remote {
    fn ask(&self, ask: Ask) -> Result<Value> {
        match self.ask(Request::Python(ask))? {
            Answer::Value(value) => Ok(value),
            _ => Err(out_of_turn()),
        }
    }

    fn prepare(&self, function: &str, is_state: bool, call: Call) -> Result<Prepared> {
        let name = call.named.get_str("name").unwrap_or_default().to_owned();
        let answer = self.ask(Request::Prepare {
            function: function.into(),
            is_state,
            call,
        })?;
        let (
            Answer::Prepared {
                call,
                attachments,
                warnings,
            },
            Some(machine),
        ) = (answer, self.machine.upgrade())
        else {
            return Err(out_of_turn());
        };
        let controller = Rc::new(Self::for_state(
            &self.peer,
            &machine,
            attachments,
            None,
            &name,
        ));
        Ok(Prepared {
            call,
            controller,
            warnings,
        })
    }

    fn log(&self, level: u8, text: String) {
        self.peer.send(&FromRunner::Log(level, text));
    }

    fn send_grains(&self) {
        super::send_grains(&self.peer);
    }

    fn must_stop(&self) -> bool {
        self.peer.must_stop()
    }
}
