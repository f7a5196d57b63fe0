//! The machine that this code runs on: packages, services, accounts, files, processes, grains.

pub mod accounts;
pub mod clock;
pub mod controller;
pub mod diff;
mod error;
pub mod files;
pub mod grains;
pub mod handover;
pub mod heap;
pub mod http;
pub mod lines;
mod machine;
pub mod network;
pub mod packages;
pub mod passwd;
pub mod prefixes;
pub mod process;
pub mod services;
pub mod source;
pub mod text;
pub mod undo;

pub use error::{Error, IoContext, Result};
pub use machine::{Act, Echo, Observe};
