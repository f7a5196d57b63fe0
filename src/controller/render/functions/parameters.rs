//! Declares a data function's parameters. Unlike `arguments!`, it passes objects without copying.

use crate::declare::{ArgumentError, Role, Signature};
use crate::render::error::Result;
use crate::render::object::{Arg, Args, Dict, Object, Shape};

/// Each field becomes an [`Arg`]. It is required unless it has a default or another [`Role`].
macro_rules! parameters {
    (
        $(#[doc = $doc:literal])*
        $visibility:vis struct $name:ident {$(
            $(#[doc = $field_doc:literal])*
            $field:ident $(: $role:ident)? $(= $default:literal)?
        ),* $(,)?}
        $(ignores [$($ignored:literal),*])?
        $(lacks [$($lacked:literal),*])?
    ) => {
        $(#[doc = $doc])*
        $visibility struct $name {$(
            $(#[doc = $field_doc])*
            $field: $crate::render::object::Arg,
        )*}

        impl $name {
            $visibility const SIGNATURE: &$crate::declare::Signature = &$crate::declare::Signature {
                doc: $crate::documentation!($($doc)*),
                parameters: &[$($crate::declare::Parameter {
                    field: stringify!($field),
                    aliases: &[],
                    doc: $crate::documentation!($($field_doc)*),
                    default: concat!($(stringify!($default))?),
                    role: [$($crate::declare::Role::$role,)? $crate::declare::Role::Required][0],
                    meaning: $crate::declare::Meaning::Plain,
                }),*],
                ignores: &[$($($ignored),*)?],
                lacks: &[$($($lacked),*)?],
            };

            $visibility fn bind(args: $crate::render::object::Args) -> $crate::render::error::Result<Self> {
                let defaults = [$(None$(.or(Some($default.into())))?),*];
                let [$($field),*] = $crate::render::functions::parameters::bind(Self::SIGNATURE, args, defaults)?;
                Ok(Self { $($field),* })
            }
        }
    };
}
pub(super) use parameters;

pub fn bind<const N: usize>(
    signature: &Signature,
    mut args: Args,
    defaults: [Option<Object>; N],
) -> Result<[Arg; N]> {
    for name in signature.ignores {
        args.remove(name);
    }
    for name in signature.lacks {
        if args.take_named(name).flag()? {
            return Err(ArgumentError::Unsupported(name.to_string()).into());
        }
    }
    let given = args.positional.len();
    let mut bound = defaults.map(|default| Arg::new("", default));
    for (arg, parameter) in bound.iter_mut().zip(signature.parameters) {
        let value = match parameter.role {
            Role::Rest => Some(Shape::List.of(args.positional.drain(..))),
            Role::Extra => Some(Dict::of(args.named.drain(..))?.into()),
            Role::Required | Role::Optional => args.take(parameter.name()).value,
        };
        *arg = Arg::new(parameter.name(), value.or(arg.value.take()));
        if parameter.role == Role::Required {
            arg.required()?;
        }
    }
    let names: Vec<_> = signature
        .parameters
        .iter()
        .map(|parameter| parameter.name())
        .collect();
    args.finish(&names, given)?;
    Ok(bound)
}
