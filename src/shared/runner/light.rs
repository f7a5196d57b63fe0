//! The main loop of the light runner, which names no state and so links none.

use std::process::ExitCode;
use std::sync::Arc;

use super::{Peer, configure, link_up, send_grains, send_returned, syslog};
use crate::modules::editions::LIGHT;
use crate::protocol::{CallError, Edition, ToRunner};
use crate::system::Act;

pub fn main(arguments: &[String]) -> ExitCode {
    link_up(arguments, Edition::Light, serve)
}

fn serve(peer: &Arc<dyn Peer>) {
    #[allow(clippy::disallowed_methods)]
    let machine = Act::grant();
    send_grains(peer);
    while let Some(message) = peer.receive() {
        match message {
            ToRunner::Configure { path, umask } => configure(&machine, path, umask),
            ToRunner::Announce(line) => syslog::write(&line),
            ToRunner::Call {
                function,
                call,
                is_streamed,
                ..
            } => {
                let work = || {
                    let found = LIGHT.iter().find(|known| known.name == function);
                    (found.ok_or(CallError::Unknown(function))?.run)(&machine, call)
                };
                let returned = machine.echoing(peer.echo(is_streamed), work);
                machine.changed();
                send_returned(peer, returned.map_err(CallError::from));
            }
            // `Close`. For anything else, the controller starts a larger runner first.
            _ => return,
        }
    }
}
