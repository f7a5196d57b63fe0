//! Execution functions that act on the machine that they run on.

pub mod alternatives;
pub mod cmd;
pub mod cp;
pub mod cron;
pub mod disk;
pub mod dns;
pub mod environ;
pub mod file;
pub mod git;
pub mod grains;
pub mod group;
pub mod host;
pub mod http;
pub mod locale;
pub mod mount;
pub mod mysql;
pub mod network;
pub mod pip;
pub mod pkg;
pub mod postgres;
pub mod service;
pub mod shadow;
pub mod ssh;
pub mod status;
pub mod sysctl;
pub mod system;
pub mod test;
pub mod timezone;
pub mod user;

use crate::protocol::Returned;
use crate::system::{Machine, Result};
use crate::value::arguments::{Call, Signature};

const MODULES: &[&[Function]] = &[
    alternatives::FUNCTIONS,
    cmd::FUNCTIONS,
    cp::FUNCTIONS,
    cron::FUNCTIONS,
    disk::FUNCTIONS,
    dns::FUNCTIONS,
    environ::FUNCTIONS,
    file::FUNCTIONS,
    git::FUNCTIONS,
    grains::FUNCTIONS,
    group::FUNCTIONS,
    host::FUNCTIONS,
    http::FUNCTIONS,
    locale::FUNCTIONS,
    mount::FUNCTIONS,
    mysql::FUNCTIONS,
    network::FUNCTIONS,
    pip::FUNCTIONS,
    pkg::FUNCTIONS,
    postgres::FUNCTIONS,
    service::FUNCTIONS,
    shadow::FUNCTIONS,
    ssh::FUNCTIONS,
    status::FUNCTIONS,
    sysctl::FUNCTIONS,
    system::FUNCTIONS,
    test::FUNCTIONS,
    timezone::FUNCTIONS,
    user::FUNCTIONS,
];

pub struct Function {
    /// Such as `file.read`.
    pub name: &'static str,
    pub signature: &'static Signature,
    /// Whether its answer depends on its arguments alone, so that the controller can give it.
    pub is_pure: bool,
    pub run: fn(&Machine, Call) -> Result<Returned>,
}

/// A registry line: `function!("file.read", read: Read)`, where `read` is a
/// `fn(&Machine, Read) -> Result<impl Into<Returned>>`. With `pure` in front of the name, it is a
/// `fn(Read) -> Result<..>` that never looks at the machine.
#[macro_export]
macro_rules! function {
    ($name:literal, $run:path: $arguments:ty) => {
        $crate::function!(@new $name, $arguments, false, $run)
    };
    (pure $name:literal, $run:path: $arguments:ty) => {
        $crate::function!(@new $name, $arguments, true, |_, arguments| $run(arguments))
    };
    (@new $name:literal, $arguments:ty, $is_pure:literal, $run:expr) => {
        $crate::functions::Function {
            name: $name,
            signature: <$arguments as $crate::value::arguments::Arguments>::SIGNATURE,
            is_pure: $is_pure,
            run: |machine, call| {
                let arguments = <$arguments as $crate::value::arguments::Arguments>::parse(call)?;
                let run = $run;
                run(machine, arguments).map(Into::into)
            },
        }
    };
}

pub fn all() -> impl Iterator<Item = &'static Function> {
    MODULES.iter().copied().flatten()
}

pub fn find(name: &str) -> Option<&'static Function> {
    all().find(|function| function.name == name)
}

/// Whether the running state can call this function, here or on the controller.
pub fn is_available(machine: &Machine, name: &str) -> bool {
    find(name).is_some() || machine.controller().is_ok_and(|found| found.offers(name))
}

pub fn call(machine: &Machine, name: &str, call: Call) -> Result<Returned> {
    match find(name) {
        Some(function) => {
            let returned = (function.run)(machine, call);
            machine.changed();
            returned
        }
        None if is_available(machine, name) => Ok(machine.controller()?.call(name, call)?.into()),
        None => crate::refuse!("'{name}' is not available."),
    }
}
