//! Picks the start-up text's messages out of whatever else a login prints.

use std::io;

use crate::transport::channel::{Deadline, Event, Output};
use crate::transport::pipe::Tail;

/// sudo's prompt, which alone of the messages ends without a newline.
const PASSWORD: &str = "password:";
/// No message is longer, so older bytes of an unfinished line are chatter.
const LONGEST_MESSAGE: usize = 8192;

pub enum Heard {
    /// What follows the marker on a line of ours.
    Message(String),
    Prompt,
    End,
}

#[derive(Default)]
pub struct Listener {
    /// The marker and a space.
    prefix: Vec<u8>,
    /// The unfinished lines of standard output and standard error.
    pub pending: [Vec<u8>; 2],
    /// Whether a line that stops at a colon is a prompt: doas and su cannot be given ours.
    pub expects_foreign_prompt: bool,
    pub chatter: Tail,
    pub exit: Option<i32>,
}

impl Listener {
    pub fn new(marker: &str) -> Self {
        Self {
            prefix: format!("{marker} ").into(),
            ..Self::default()
        }
    }

    pub fn next(&mut self, output: &mut Output, deadline: Deadline) -> io::Result<Heard> {
        loop {
            if let Some(heard) = self.scan(0).or_else(|| self.scan(1)) {
                return Ok(heard);
            }
            match output.next(Some(deadline))? {
                Some(Event::Stdout(bytes)) => self.pending[0].extend(bytes),
                Some(Event::Stderr(bytes)) => self.pending[1].extend(bytes),
                Some(Event::Exit(code)) => self.exit = Some(code),
                None => return Ok(Heard::End),
            }
        }
    }

    /// All that was not a message, to explain a failure.
    pub fn said(&mut self) -> String {
        for unfinished in std::mem::take(&mut self.pending) {
            self.chatter.push(&unfinished);
        }
        self.chatter.text()
    }

    fn scan(&mut self, stream: usize) -> Option<Heard> {
        let pending = &mut self.pending[stream];
        while let Some(end) = pending.iter().position(|byte| *byte == b'\n') {
            let line: Vec<u8> = pending.drain(..=end).collect();
            if let Some(message) = after(&line, &self.prefix) {
                let message = String::from_utf8_lossy(message);
                return Some(Heard::Message(message.trim().into()));
            }
            self.chatter.push(&line);
        }
        let is_prompt = match after(pending, &self.prefix) {
            Some(message) => message.starts_with(PASSWORD.as_bytes()),
            None if self.expects_foreign_prompt => {
                let text = String::from_utf8_lossy(pending);
                // "su:" and "doas:" begin an error that is still arriving.
                !matches!(text.trim(), "su:" | "doas:") && text.trim_end().ends_with([':', '：'])
            }
            None => false,
        };
        if is_prompt {
            pending.clear();
            return Some(Heard::Prompt);
        }
        let excess = pending.len().saturating_sub(LONGEST_MESSAGE);
        self.chatter.push(pending.drain(..excess).as_slice());
        None
    }
}

fn after<'a>(line: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    let start = memchr::memmem::find(line, prefix)?;
    line.get(start + prefix.len()..)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hear(listener: &mut Listener, bytes: &[u8]) -> Option<Heard> {
        listener.pending[0].extend(bytes);
        listener.scan(0)
    }

    #[test]
    fn a_message_is_found_after_chatter_and_across_reads() {
        let mut listener = Listener::new("f00d");
        assert!(hear(&mut listener, b"Welcome\nno newline f0").is_none());
        let heard = hear(&mut listener, b"0d ready\r\n\x01\n\x02");
        assert!(matches!(heard, Some(Heard::Message(text)) if text == "ready"));
        assert_eq!(listener.pending[0], b"\x01\n\x02");
    }

    #[test]
    fn only_our_own_prompt_is_a_prompt() {
        let mut listener = Listener::new("f00d");
        assert!(hear(&mut listener, b"[sudo] password for deploy: ").is_none());
        assert!(matches!(
            hear(&mut listener, b"f00d password:"),
            Some(Heard::Prompt)
        ));
    }
}
