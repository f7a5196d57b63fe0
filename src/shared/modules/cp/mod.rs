//! Copying from the file server or the web to this machine.

pub mod functions;
