//! PostgreSQL, through `psql`.

pub mod functions;
mod password;
pub mod role;
mod server;
pub mod states;

use crate::system::{Observe, Result};
use crate::value::Map;

pub use server::{Server, identifier, is_true, literal};

pub fn database(machine: &Observe, server: &Server, name: &str) -> Result<Option<Map>> {
    let select = "SELECT pg_get_userbyid(datdba) AS owner, spcname AS tablespace, datcollate, datctype, \
                  pg_encoding_to_char(encoding) AS encoding \
                  FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace";
    server.find(machine, select, "datname", name)
}
