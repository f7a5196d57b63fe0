//! Following a host's text through Python on the controller, where no step of it can be seen.

use std::cell::RefCell;

use indexmap::IndexSet;

use super::{HostText, Piece};
use crate::value::Value;

/// The host's text that one worker has been given.
#[derive(Default)]
pub struct Exposed(RefCell<IndexSet<Piece>>);

impl HostText {
    pub(in crate::controller::render) fn expose(&self, exposed: &Exposed, given: &Value) {
        given.each_text(&mut |text| {
            exposed
                .0
                .borrow_mut()
                .extend(self.pieces(text).into_iter().flatten())
        });
    }

    /// A text that Python made is the host's as far as it holds the host's. Where both could be a
    /// slot or a template, Python may have reworked the one into the other, so all of it counts.
    pub(in crate::controller::render) fn trace_exposed(&self, exposed: &Exposed, made: &Value) {
        let pieces = exposed.0.borrow();
        let signs_in = |text: &str| [text.to_lowercase().contains("slot"), text.contains('{')];
        made.each_text(&mut |text| {
            let signs = signs_in(text);
            let may_be_reworked = |piece: &&Piece| {
                let is_alike = signs.contains(&true)
                    && signs_in(&piece.text)
                        .into_iter()
                        .zip(signs)
                        .any(|(a, b)| a && b);
                !text.contains(&*piece.text) && (is_alike || piece.text.contains(text))
            };
            let whole = pieces
                .iter()
                .find(may_be_reworked)
                .and_then(|piece| Piece::of(text, &piece.origin));
            let held = pieces
                .iter()
                .filter(|piece| text.contains(&*piece.text))
                .cloned();
            let found = Vec::from_iter(whole.into_iter().chain(held));
            self.note_output(text, &found);
        });
    }
}
