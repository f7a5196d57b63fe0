//! What the catalogue says of itself.

use super::{Caller, Context, Function, signatures};
use crate::declare::{Parameter, Role, Signature};
use crate::protocol::CallError;
use crate::protocol::python::Kind;
use crate::value::pattern::glob;
use crate::value::{Map, Value, json};
use crate::{arguments, map};

pub(super) fn functions() -> Vec<Function> {
    let argspec = Function::on_controller("sys.argspec", argspec);
    let all = [argspec, Function::on_controller("sys.doc", doc)];
    all.map(|function| Function {
        needs_pillar: false,
        ..function
    })
    .into()
}

arguments! {
    /// Returns, by function, its description, or the docstring of a function in `_modules`.
    ///
    /// ```sh
    /// salina web1 sys.doc node.get
    /// ```
    struct Doc {
        /// A function, a module such as `pkg`, or a glob.
        name: String = "*",
    }
}

fn doc(context: &Context, asked: Doc) -> Result<Map, CallError> {
    let text = |signature: &Signature| {
        Vec::from_iter(
            signature
                .doc
                .lines()
                .map(|line| line.strip_prefix(' ').unwrap_or(line)),
        )
        .join("\n")
    };
    let mut found =
        Map::from_iter(matching(&asked.name).map(|(name, signature)| (name, text(signature))));
    found.extend(context.session.plug_in_docs(Kind::Modules, &asked.name)?);
    Ok(found)
}

fn matching(wanted: &str) -> impl Iterator<Item = (&'static str, &'static Signature)> {
    let all = signatures(Caller::Job).into_iter();
    all.filter(move |(name, _)| glob(wanted, name) || name.split('.').next() == Some(wanted))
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
    Ok(matching(&asked.module)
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
