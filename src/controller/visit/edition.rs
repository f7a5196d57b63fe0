//! Which edition of the runner a message needs.
//!
//! A runner cannot be replaced while it works. So whatever may lead to a call that is not known
//! ahead, such as a template that waits for its state, needs the full one.

use crate::calls::{Caller, Site, resolve};
use crate::compile::bundle::Supplies;
use crate::modules::editions::{of_function, of_state};
use crate::protocol::{Attachment, Attachments, BundledState, Edition, ToRunner};

/// The one to start with. Only the upload depends on this guess.
pub fn for_job(name: &str) -> Edition {
    match resolve(name, Caller::Job).map(|function| &function.site) {
        Ok(Site::Machine) => of_function(name),
        Ok(Site::States(_) | Site::Reboot | Site::Explain(..)) => Edition::Core,
        Ok(_) => Edition::Light,
        // A plug-in.
        Err(_) => Edition::Full,
    }
}

pub fn for_message(message: &ToRunner, supplies: &Supplies) -> Edition {
    match message {
        ToRunner::Heartbeat
        | ToRunner::Configure { .. }
        | ToRunner::Announce(_)
        | ToRunner::Stop
        | ToRunner::Close { .. } => Edition::Light,
        ToRunner::Call {
            function,
            attachments,
            ..
        } => of_function(function).max(for_attachments(attachments, supplies)),
        ToRunner::Python { .. } => Edition::Full,
        ToRunner::Apply(bundle, _) if bundle.python.is_some() => Edition::Full,
        ToRunner::Apply(bundle, _) => {
            let states = bundle.steps.iter().map(|step| &bundle.states[step.state()]);
            let needs = states.map(|state| for_state(state, supplies));
            needs.fold(Edition::Core, Edition::max)
        }
        _ => Edition::Core,
    }
}

fn for_state(state: &BundledState, supplies: &Supplies) -> Edition {
    if state.has_late_arguments || !state.slots.is_empty() {
        return Edition::Full;
    }
    of_state(&state.full_function()).max(for_attachments(&state.attachments, supplies))
}

fn for_attachments(attachments: &Attachments, supplies: &Supplies) -> Edition {
    let Some(scope) = supplies.scope(attachments.scope) else {
        return Edition::Full;
    };
    let is_late = |source| matches!(source, &Attachment::Late);
    let mut mentions = scope.mentions().into_iter();
    if attachments.python.is_some()
        || !attachments.functions.is_empty()
        || attachments.sources.values().any(is_late)
        || mentions.any(|(url, mention)| mention.is_template && !url.starts_with("salt://"))
    {
        return Edition::Full;
    }
    let calls = scope.calls.iter().map(|(name, _)| of_function(name));
    calls.fold(Edition::Light, Edition::max)
}
