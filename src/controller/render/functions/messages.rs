//! `log.*`: messages from a template.

use log::Level;

use super::Sees::Grains;
use super::{DataFunction, data};
use crate::arguments;
use crate::render::Session;
use crate::render::error::Result;
use crate::render::object::Object;

pub fn functions() -> Vec<DataFunction> {
    let at = |level| move |session: &Session, given: Message| write(session, level, &given.message);
    vec![
        data("log.debug", Grains, at(Level::Debug)),
        data("log.info", Grains, at(Level::Info)),
        data("log.warning", Grains, at(Level::Warn)),
        data("log.error", Grains, at(Level::Error)),
        data("log.critical", Grains, at(Level::Error)),
        data("log.exception", Grains, at(Level::Error)),
    ]
}

arguments! {
    /// Writes a message to the controller's log, at the level that the function names.
    ///
    /// ```jinja
    /// {% do salt['log.warning']('no certificate for ' ~ site) %}
    /// ```
    struct Message for Object {
        /// What to write.
        message: Object,
    }
}

fn write(session: &Session, level: Level, message: &Object) -> Result<Object> {
    if log::log_enabled!(level) {
        session.log(level, message.text()?.to_string());
    }
    Ok(true.into())
}
