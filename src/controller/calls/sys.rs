//! What the catalogue says of itself.

use super::{Caller, Context, Function, signatures};
use crate::declare::{Parameter, Role, Signature};
use crate::protocol::CallError;
use crate::value::pattern::glob;
use crate::value::{Map, Value, json};
use crate::{arguments, map};

pub(super) fn functions() -> Vec<Function> {
    let argspec = Function::on_controller("sys.argspec", argspec);
    vec![Function {
        needs_pillar: false,
        ..argspec
    }]
}

arguments! {
    /// Returns, by function, the names of its arguments, the defaults of the last of them, and
    /// whether it takes any others. A default that is no plain value is `None`.
    ///
    /// ```sh
    /// salina web1 sys.argspec pillar.get
    /// ```
    struct Argspec {
        /// A function, a module such as `pkg`, or a glob.
        module: String = "*",
    }
}

fn argspec(_: &Context, asked: Argspec) -> Result<Map, CallError> {
    let mut all = signatures(Caller::Job);
    all.retain(|(name, _)| {
        glob(&asked.module, name) || name.split('.').next() == Some(&asked.module)
    });
    Ok(all
        .into_iter()
        .map(|(name, signature)| (name, describe(signature)))
        .collect())
}

fn describe(signature: &Signature) -> Map {
    let all = signature.parameters.iter();
    let takes = |role| {
        all.clone()
            .any(|parameter| parameter.role == role)
            .then_some(true)
    };
    let plain = all
        .clone()
        .filter(|it| !matches!(it.role, Role::Rest | Role::Extra));
    let optional = plain
        .clone()
        .skip_while(|it| it.role == Role::Required && it.default.is_empty());
    let default = |parameter: &Parameter| json::load(parameter.default).unwrap_or_default();
    let unless_empty = |list: Value| Some(list).filter(Value::is_truthy);
    map! {
        "args" => unless_empty(plain.map(Parameter::name).collect()),
        "defaults" => unless_empty(optional.map(default).collect()),
        "varargs" => takes(Role::Rest),
        "kwargs" => takes(Role::Extra),
    }
}
