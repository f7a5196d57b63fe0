//! `state.request` and its kin: a state run that is previewed now and applied later.

use super::Function;
use super::states::{Choice, Goal, Names, Options, entry};
use crate::arguments;

pub(super) fn functions() -> Vec<Function> {
    vec![
        entry("state.request", Goal::Request, |given: Request| {
            Ok((Choice::Requested(Some(given.name)), given.options))
        }),
        entry("state.run_request", Goal::Apply, |given: RunRequest| {
            Ok((Choice::Requested(Some(given.name)), given.options))
        }),
        entry(
            "state.check_request",
            Goal::ShowRequests,
            |given: Requests| Ok((Choice::Requested(given.name), given.options)),
        ),
        entry(
            "state.clear_request",
            Goal::ClearRequests,
            |given: Requests| Ok((Choice::Requested(given.name), given.options)),
        ),
    ]
}

arguments! {
    /// Previews what `state.apply` would do, and keeps the call on the controller for
    /// `state.run_request`. It is kept for this host and this state tree.
    ///
    /// ```sh
    /// salina 'web*' state.request nginx
    /// ```
    struct Request {
        /// SLS names, with commas between them. With none, all that the top file gives the host.
        _mods: Names,
        options: Options as Included,
        /// The request's name. An earlier request of that name is replaced.
        name: String = "default",
    }
}

arguments! {
    /// Applies a request from the tree as it is now, and then forgets the request. Arguments beat
    /// the request's own. It fails on a host that has no such request.
    ///
    /// ```sh
    /// salina 'web*' state.run_request
    /// ```
    struct RunRequest {
        /// The request's name.
        name: String = "default",
        options: Options as Included,
    }
}

arguments! {
    /// `state.check_request` shows a host's requests with their previews, and `state.clear_request`
    /// forgets them.
    ///
    /// ```sh
    /// salina 'web*' state.check_request
    /// ```
    struct Requests {
        /// Only the request of this name.
        name: Option<String>,
        options: Options as Included,
    }
}
