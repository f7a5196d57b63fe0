//! States that touch nothing, for anchors, notices, checks and trying out requisites.

pub mod functions;
pub mod states;
