//! Resolving a highstate of which some files did not render.

use super::extend::{apply_extensions, apply_inverse_requisites};
use super::highstate::Highstate;
use crate::value::Value;

impl Highstate {
    /// As [`Self::resolve`], as far as that goes. What a state names may be in a missing file, so
    /// it gives no fault.
    pub fn resolve_partly(mut self, exclusions: &[Value]) -> Self {
        self.exclusions.extend_from_slice(exclusions);
        apply_extensions(&mut self);
        if (self.declarations.iter()).all(|(id, declaration)| declaration.verify(id).is_empty()) {
            apply_inverse_requisites(&mut self);
        }
        let mut declarations = std::mem::take(&mut self.declarations);
        declarations.retain(|id, declaration| !self.excludes(Some(id), &declaration.origin));
        self.declarations = declarations;
        self
    }
}
