//! Execution functions that act on the machine that they run on.

use super::editions::rare;
use super::plug_in;
use crate::declare::{Call, Signature};
use crate::protocol::python::Caller;
use crate::protocol::{CallError, Returned};
use crate::system::{Act, Observe, Result};

/// In the core runner too. `environ` must stay out: a runner that is replaced would forget what it set.
pub const COMMON: &[&[Function]] = &[
    super::alternatives::functions::FUNCTIONS,
    super::cmd::functions::FUNCTIONS,
    super::cp::functions::FUNCTIONS,
    super::cron::functions::FUNCTIONS,
    super::disk::functions::FUNCTIONS,
    super::file::functions::FUNCTIONS,
    super::grains::functions::FUNCTIONS,
    super::group::functions::FUNCTIONS,
    super::host::functions::FUNCTIONS,
    super::kmod::functions::FUNCTIONS,
    super::locale::functions::FUNCTIONS,
    super::network::functions::FUNCTIONS,
    super::pkg::functions::FUNCTIONS,
    super::service::functions::FUNCTIONS,
    super::shadow::functions::FUNCTIONS,
    super::status::functions::FUNCTIONS,
    super::sysctl::functions::FUNCTIONS,
    super::system::functions::FUNCTIONS,
    super::test::functions::FUNCTIONS,
    super::timezone::functions::FUNCTIONS,
    super::user::functions::FUNCTIONS,
];

/// Only in the full runner. A new module belongs here unless most trees use it.
pub const RARE: &[&[Function]] = &[
    super::dns::functions::FUNCTIONS,
    super::environ::functions::FUNCTIONS,
    super::git::functions::FUNCTIONS,
    super::http::functions::FUNCTIONS,
    super::mount::functions::FUNCTIONS,
    super::mysql::functions::FUNCTIONS,
    super::pip::functions::FUNCTIONS,
    super::postgres::functions::FUNCTIONS,
    super::ps::functions::FUNCTIONS,
    super::selinux::functions::FUNCTIONS,
    super::ssh::functions::FUNCTIONS,
    super::x509::functions::FUNCTIONS,
];

/// What a function does to the machine that it runs on, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Impact {
    /// Its answer depends on its arguments alone, so the controller can give it.
    Pure,
    Reads,
    Changes,
    /// Later templates and calls may see other grains, too.
    ChangesGrains,
}

/// What a function asks for tells what it may do.
pub trait Access {
    const IMPACT: Impact;
}

impl Access for Observe {
    const IMPACT: Impact = Impact::Reads;
}

impl Access for Act {
    const IMPACT: Impact = Impact::Changes;
}

impl Impact {
    pub const fn of<M: Access, A, R>(_: fn(&M, A) -> R) -> Self {
        M::IMPACT
    }
}

/// One function that runs on a machine, as [`function!`] declares it.
#[derive(Clone, Copy)]
pub struct Function {
    /// Such as `file.read`.
    pub name: &'static str,
    pub signature: &'static Signature,
    pub impact: Impact,
    pub run: fn(&Act, Call) -> Result<Returned>,
}

/// A registry line: `function!("file.read", read: Read)`, where `read` is a
/// `fn(&Observe, Read) -> Result<impl Into<Returned>>`, or takes an `&Act` if it changes the
/// machine. With `pure` in front of the name, it is a `fn(Read) -> Result<..>` that never looks at
/// the machine. With `grains`, it changes the grains.
#[macro_export]
macro_rules! function {
    ($name:literal, $run:path: $arguments:ty) => {
        $crate::function!(@new $name, $arguments, Impact::of($run), $run)
    };
    (grains $name:literal, $run:path: $arguments:ty) => {
        $crate::function!(@new $name, $arguments, Impact::ChangesGrains, $run)
    };
    (pure $name:literal, $run:path: $arguments:ty) => {
        $crate::function!(@new $name, $arguments, Impact::Pure, |_, arguments| $run(arguments))
    };
    (@new $name:literal, $arguments:ty, $impact:expr, $run:expr) => {
        $crate::modules::Function {
            name: $name,
            signature: <$arguments as $crate::declare::Arguments>::SIGNATURE,
            impact: { use $crate::modules::functions::Impact; $impact },
            run: |machine, call| {
                let arguments = <$arguments as $crate::declare::Arguments>::parse(call)?;
                ($run)(machine, arguments).map(Into::into)
            },
        }
    };
}

pub fn changes_grains(name: &str) -> bool {
    find(name).is_some_and(|function| function.impact == Impact::ChangesGrains)
}

pub fn all() -> impl Iterator<Item = &'static Function> {
    COMMON.iter().chain(rare().functions).copied().flatten()
}

pub fn find(name: &str) -> Option<&'static Function> {
    all().find(|function| function.name == name)
}

fn is_on_controller(machine: &Observe, name: &str) -> bool {
    machine.controller().is_ok_and(|found| found.offers(name))
}

/// Whether the running state can call this function, here or on the controller.
pub fn is_available(machine: &Observe, name: &str) -> bool {
    find(name).is_some() || plug_in::offers(machine, name) || is_on_controller(machine, name)
}

pub fn call(machine: &Act, name: &str, mut call: Call) -> Result<Returned> {
    if plug_in::offers(machine, name) {
        return plug_in::call(machine, name, call, Caller::Plain);
    }
    if is_on_controller(machine, name) {
        return Ok(machine.controller()?.call(name, call)?.into());
    }
    let function = find(name).ok_or_else(|| CallError::Unknown(name.into()))?;
    if let Ok(controller) = machine.controller() {
        let given = function.signature.name_all(&call);
        for (name, setting) in function.signature.settings_for(&given) {
            let value = controller
                .setting(setting)
                .filter(|_| !given.contains_key(name));
            call.named.extend(value.map(|value| (name, value)));
        }
    }
    let returned = (function.run)(machine, call);
    machine.changed();
    returned
}
