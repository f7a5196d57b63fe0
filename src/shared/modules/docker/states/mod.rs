//! The `docker_container`, `docker_image`, `docker_network` and `docker_volume` states.

mod image;
mod network;
mod replace;
mod run;
mod running;
mod stopped;
mod volume;

use super::settings::NOT_BLANK;
use crate::declare::FromValue;
use crate::modules::{Context, Reaction, State, Traits};
use crate::state;
use crate::system::{Error, Result};

const fn reacting(reaction: Reaction, mut state: State) -> State {
    state.traits = Traits {
        reaction,
        ..Traits::USUAL
    };
    state
}

pub const STATES: &[State] = &[
    reacting(
        Reaction::Restart,
        state!("docker_container.running", running::running: running::Running, on_watch = running::react, validate = running::Running::validate, not_blank = NOT_BLANK),
    ),
    reacting(
        Reaction::Call,
        state!("docker_container.run", run::run: run::Run, on_watch = run::run, validate = run::Run::validate, not_blank = NOT_BLANK),
    ),
    state!("docker_container.stopped", stopped::stopped: stopped::Stopped, on_watch = stopped::stopped),
    state!("docker_container.absent", stopped::absent: stopped::Absent),
    state!("docker_image.present", image::present: image::Present, on_watch = image::refresh, validate = image::Present::reference, not_blank = [("tag", "to mean `latest`")]),
    state!("docker_image.absent", image::absent: image::Absent),
    state!("docker_network.present", network::present: network::Present, validate = network::Present::fields),
    state!("docker_network.absent", network::absent: network::Absent),
    state!("docker_volume.present", volume::present: volume::Present),
    state!("docker_volume.absent", volume::absent: volume::Absent),
];

/// The members of the list that takes the place of `name`, or else that name.
fn targets<T: FromValue>(
    context: &Context,
    name: &str,
    key: &str,
    list: Option<Vec<T>>,
) -> Result<Vec<T>> {
    match list {
        Some(list) => Ok(list),
        None if context.lists_nothing(&[key]) => Ok(Vec::new()),
        None => match T::from_value(name.into()) {
            Ok(target) => Ok(vec![target]),
            Err(why) => Err(Error::Refused(format!("`name` {why}"))),
        },
    }
}

/// Says what it was that failed.
fn failed_to(action: String) -> impl FnOnce(Error) -> Error {
    move |error| Error::Refused(format!("Failed to {action}: {error}"))
}
