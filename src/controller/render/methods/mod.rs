//! The methods of Python's built-in types.

mod collections;
mod encoding;
mod format;
mod numbers;
mod percent;
mod sets;
mod spec;
mod splitting;
mod text;

use super::error::Result;
use super::object::{Args, Object, Shape};

pub use percent::percent_format;
pub use sets::sift;
use spec::Spec;
pub use splitting::{is_space, lines};
pub use text::capitalize;

pub type Method = fn(&Object, Args) -> Result<Object>;
type Table = &'static [(&'static str, Method)];

fn tables(receiver: &Object) -> &'static [Table] {
    match receiver {
        Object::Str(_) => &[splitting::METHODS, text::METHODS, encoding::TEXT],
        Object::Bytes(_) => &[encoding::BYTES],
        Object::Dict(_) => &[collections::DICT],
        Object::Set(_) => &[sets::METHODS],
        Object::Sequence(list) if list.shape == Shape::List => {
            &[collections::LIST, collections::SEARCH]
        }
        Object::Sequence(items) if items.shape.is_indexed() => &[collections::SEARCH],
        Object::Int(_) => &[numbers::INT],
        Object::Float(_) => &[numbers::FLOAT],
        _ => &[],
    }
}

pub fn find(receiver: &Object, wanted: &str) -> Option<Method> {
    let mut methods = tables(receiver).iter().copied().flatten();
    methods
        .find(|(name, _)| *name == wanted)
        .map(|(_, method)| *method)
}

pub fn names(receiver: &Object) -> impl Iterator<Item = &'static str> + use<> {
    tables(receiver)
        .iter()
        .copied()
        .flatten()
        .map(|(name, _)| *name)
}

/// Calls a method of text, on whatever `value` prints as. Several filters are no more than that.
pub fn call_on_text(value: &Object, name: &str, args: Args) -> Result<Object> {
    let text = Object::from(value.text()?);
    text.item_or_undefined(&name.into())?.call(args)
}
