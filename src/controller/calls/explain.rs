//! The functions that say where a pillar value or a state comes from.

use super::Function;

/// A call of one of them, parsed.
pub enum Question {}

pub(super) fn functions() -> Vec<Function> {
    Vec::new()
}
