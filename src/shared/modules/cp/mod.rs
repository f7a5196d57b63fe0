//! Copying from the file server or the web to this machine, and from it to the controller.

pub mod functions;
mod push;
