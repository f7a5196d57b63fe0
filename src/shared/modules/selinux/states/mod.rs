//! The `selinux` states.

mod fcontext;
mod labels;
mod port;
mod switches;

use crate::modules::{Plan, State};
use crate::protocol::{Effect, Fingerprint, Outcome, Resource};
use crate::system::process::which;
use crate::system::undo::Reversal;
use crate::system::{Act, Result};
use crate::{refuse, state};

pub const STATES: &[State] = &[
    state!("selinux.mode", switches::mode: switches::SetMode),
    state!("selinux.boolean", switches::boolean: switches::SetBoolean),
    state!("selinux.fcontext_policy_present", fcontext::present: fcontext::Present),
    state!("selinux.fcontext_policy_absent", fcontext::absent: fcontext::Absent),
    state!("selinux.fcontext_policy_applied", labels::applied: labels::Applied),
    state!("selinux.port_policy_present", port::present: port::Present),
    state!("selinux.port_policy_absent", port::absent: port::Absent),
];

/// For something that an earlier state may yet provide.
fn waiting(why: String) -> Plan {
    let preview = Outcome::pending(format!("It would be set, if this is mended first: {why}"));
    Plan::waiting_for(preview, why)
}

fn waiting_for_program(program: &str) -> Option<Plan> {
    which(program)
        .is_none()
        .then(|| waiting(format!("{program} is not installed")))
}

/// For a state that is to remove a rule, and finds only one that came with the policy. That is also
/// what is left once a local rule has stopped hiding it.
fn policys_own(name: &str, is_unwanted: bool) -> Result<Plan> {
    if is_unwanted {
        refuse!("the rule for {name} is part of the policy, and only a local rule can be removed");
    }
    Ok(Plan::unchanged(format!(
        "There is no local rule for {name}, and the policy's own stays"
    )))
}

/// One command that changes one thing, and the command that takes it back.
struct Change {
    what: String,
    command: Vec<String>,
    reversal: Vec<String>,
}

impl Change {
    fn effect(&self) -> Effect {
        let (before, after) = (
            Fingerprint::of(&self.reversal),
            Fingerprint::of(&self.command),
        );
        Effect::new(Resource::Selinux(self.what.clone()), before, after)
    }

    fn make(&self, machine: &Act) -> Result<()> {
        if let [program, arguments @ ..] = &self.command[..] {
            machine.command(program).args(arguments).run(machine)?;
        }
        machine.changed();
        // Noted only now, since the reversal of a change that failed would fail too.
        let (words, input) = (self.reversal.clone(), Vec::new());
        let what = format!("the SELinux {}", self.what);
        machine
            .keep_for_undo(|undo| undo.remember_reversal(&what, vec![Reversal { words, input }]));
        Ok(())
    }
}
