//! `log.*`: messages from a template.

use log::Level;

use super::Function;
use super::parameters::parameters;
use crate::render::Session;
use crate::render::error::Result;
use crate::render::object::{Args, Object};

macro_rules! level {
    ($name:literal, $level:ident) => {
        Function {
            name: $name,
            signature: Message::SIGNATURE,
            run: |session, args| write(session, Level::$level, args),
        }
    };
}

pub const FUNCTIONS: &[Function] = &[
    level!("log.debug", Debug),
    level!("log.info", Info),
    level!("log.warning", Warn),
    level!("log.error", Error),
    level!("log.critical", Error),
    level!("log.exception", Error),
];

parameters! {
    /// Writes a message to the controller's log, at the level that the function names.
    ///
    /// ```jinja
    /// {% do salt['log.warning']('no certificate for ' ~ site) %}
    /// ```
    struct Message {
        /// What to write.
        message,
    }
}

fn write(session: &Session, level: Level, args: Args) -> Result<Object> {
    let message = Message::bind(args)?.message;
    if log::log_enabled!(level) {
        session.log(level, message.required()?.text()?.to_string());
    }
    Ok(true.into())
}
