//! The `saltutil` states.

use crate::declare::Extra;
use crate::modules::{Plan, Reaction, State, Traits};
use crate::system::{Observe, Result};
use crate::{arguments, state};

const TRAITS: Traits = Traits {
    reaction: Reaction::Nothing,
    ..Traits::USUAL
};

pub const STATES: &[State] = &TRAITS.of([
    state!("saltutil.sync_all", sync: Sync),
    state!("saltutil.sync_grains", sync: Sync),
    state!("saltutil.sync_modules", sync: Sync),
    state!("saltutil.sync_pillar", sync: Sync),
    state!("saltutil.sync_renderers", sync: Sync),
    state!("saltutil.sync_returners", sync: Sync),
    state!("saltutil.sync_states", sync: Sync),
    state!("saltutil.sync_utils", sync: Sync),
]);

arguments! {
    /// Does nothing: each run takes its plug-ins from the tree as it is then.
    ///
    /// ```yaml
    /// fresh-plug-ins: saltutil.sync_all
    /// ```
    struct Sync {
        /// Ignored.
        _arguments: Extra,
    }
}

fn sync(_: &Observe, _: Sync) -> Result<Plan> {
    Ok(Plan::unchanged("No updates to sync"))
}
