//! Containers, images, networks and volumes, over Docker's API.

pub mod functions;
pub mod states;
