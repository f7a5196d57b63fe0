//! Flags, the Saltfile, commands and exit codes.

mod connection;
mod keys;
mod run;
