//! How states and functions declare their arguments. One declaration gives the struct, its parser,
//! its documentation and what each argument means.

mod from_value;
mod macros;
mod meaning;
mod operand;

use serde::{Deserialize, Serialize};

use crate::value::suggest::did_you_mean;
use crate::value::{Map, Value};

pub use from_value::{Extra, FromValue, Pairs, Rest};
pub use macros::{argument_name, join, total};
pub use meaning::Meaning;
pub use operand::{FromOperand, Operand};

/// Lets a default be written as it reads best in the reference: `"root"` for a `String`.
pub trait DefaultFor<T> {
    fn build(self) -> T;
}

impl<T> DefaultFor<T> for T {
    fn build(self) -> T {
        self
    }
}

impl DefaultFor<String> for &str {
    fn build(self) -> String {
        self.into()
    }
}

impl DefaultFor<Option<String>> for &str {
    fn build(self) -> Option<String> {
        Some(self.into())
    }
}

impl DefaultFor<Value> for &str {
    fn build(self) -> Value {
        self.into()
    }
}

/// The arguments of one call, as the caller wrote them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub positional: Vec<Value>,
    pub named: Map,
}

impl Call {
    pub fn positional<T: Into<Value>>(values: impl IntoIterator<Item = T>) -> Self {
        Self {
            positional: values.into_iter().map(Into::into).collect(),
            named: Map::new(),
        }
    }

    pub fn named(named: Map) -> Self {
        Self {
            positional: Vec::new(),
            named,
        }
    }
}

/// The arguments that one state or function takes. [`arguments!`] writes it, and it holds no value
/// of any call.
#[derive(Debug)]
pub struct Signature {
    pub doc: &'static str,
    pub parameters: &'static [Parameter],
    pub ignores: &'static [&'static str],
    pub lacks: &'static [&'static str],
}

#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub doc: &'static str,
    /// The default as written in the declaration, or empty.
    pub default: &'static str,
    pub role: Role,
    pub meaning: Meaning,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Must be given, unless the declaration has a default.
    Required,
    Optional,
    /// Python's `*args`.
    Rest,
    /// Python's `**kwargs`.
    Extra,
}

impl Parameter {
    pub const BLANK: Self = Self {
        name: "",
        aliases: &[],
        doc: "",
        default: "",
        role: Role::Optional,
        meaning: Meaning::Plain,
    };

    pub fn name(&self) -> &'static str {
        self.name
    }

    fn answers_to(&self, name: &str) -> bool {
        !matches!(self.role, Role::Rest | Role::Extra)
            && (self.name() == name || self.aliases.contains(&name))
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ArgumentError {
    #[error("the argument `{0}` is missing")]
    Missing(&'static str),
    #[error("`{name}` {problem}")]
    Invalid { name: &'static str, problem: String },
    #[error("there is no argument `{name}`{}", .hint.as_ref().map_or(String::new(), |hint| format!(" ({hint})")))]
    Unknown { name: String, hint: Option<String> },
    #[error("salina does not support the argument `{0}`")]
    Unsupported(String),
    #[error("the argument `{0}` is given twice")]
    Repeated(&'static str),
    #[error("{given} arguments are given by position, and at most {allowed} fit")]
    TooMany { given: usize, allowed: usize },
}

impl Signature {
    pub const EMPTY: &Self = &Self {
        doc: "",
        parameters: &[],
        ignores: &[],
        lacks: &[],
    };

    /// Of the argument with this name or alias.
    pub fn meaning_of(&self, name: &str) -> Meaning {
        let position = self.position(name);
        position.map_or(Meaning::Plain, |at| self.parameters[at].meaning)
    }

    pub fn with_meaning(
        &self,
        meaning: Meaning,
    ) -> impl Iterator<Item = &'static Parameter> + use<> {
        self.parameters.iter().filter(move |p| p.meaning == meaning)
    }

    /// What `arguments` hold for the first parameter with this meaning, null included.
    pub fn given<'a>(&self, meaning: Meaning, arguments: &'a Map) -> Option<&'a Value> {
        arguments.get(self.with_meaning(meaning).next()?.name())
    }

    /// The arguments that settings stand in for, each with its setting. A login file needs none.
    pub fn settings_for(&self, arguments: &Map) -> Vec<(&'static str, &'static str)> {
        let is_login_file = |p: &&Parameter| matches!(p.meaning, Meaning::LoginFile(_));
        let mut login_files = self.parameters.iter().filter(is_login_file);
        if login_files.any(|p| arguments.is_set(p.name())) {
            return Vec::new();
        }
        let is_left_out = |(name, _): &(&str, _)| arguments.get(*name).is_none_or(Value::is_null);
        let with_setting = |p: &Parameter| match p.meaning {
            Meaning::Setting(setting) | Meaning::LoginFile(setting) => Some((p.name(), setting)),
            _ => None,
        };
        let settings = self.parameters.iter().filter_map(with_setting);
        settings.filter(is_left_out).collect()
    }

    /// Whether a parameter has this name.
    pub fn declares(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    /// Whether a call may pass this name.
    pub fn accepts(&self, name: &str) -> bool {
        self.declares(name)
            || self.ignores.contains(&name)
            || self.lacks.contains(&name)
            || self.with_role(Role::Extra).is_some()
    }

    pub fn suggest(&self, name: &str) -> Option<String> {
        did_you_mean(name, self.parameters.iter().map(Parameter::name))
    }

    /// Makes a call out of named arguments alone: a list under the name of `*args` goes by
    /// position, and each name that the function lacks is dropped and reported.
    pub fn fit(&self, mut call: Call, mut dropped: impl FnMut(&str)) -> Call {
        if let Some(rest) = self.with_role(Role::Rest)
            && let Some(values) = call.named.remove(self.parameters[rest].name())
        {
            let before = self.parameters[..rest].iter();
            let before = before.map(|p| call.named.remove(p.name()).unwrap_or_default());
            call.positional = before.chain(values.as_items().to_vec()).collect();
        }
        call.named.retain(|name, _| {
            let name = name.to_string();
            self.accepts(&name) || {
                dropped(&name);
                false
            }
        });
        call
    }

    /// Whether the arguments are the right ones in name and number.
    pub fn check(&'static self, call: Call) -> Result<(), ArgumentError> {
        let values = self.bind::<Value>(call)?.values;
        let is_missing = |(parameter, value): &(&Parameter, Option<Value>)| {
            value.is_none() && parameter.role == Role::Required && parameter.default.is_empty()
        };
        let missing = self.parameters.iter().zip(values).find(is_missing);
        missing.map_or(Ok(()), |(parameter, _)| {
            Err(ArgumentError::Missing(parameter.name()))
        })
    }

    /// All of a call's arguments by name, as far as they have one.
    pub fn name_all(&self, call: &Call) -> Map {
        let plain = self.parameters.iter().take_while(|p| p.role != Role::Rest);
        let mut named = call.named.clone();
        named.extend(plain.map(Parameter::name).zip(&call.positional));
        named
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.parameters.iter().position(|p| p.answers_to(name))
    }

    fn with_role(&self, role: Role) -> Option<usize> {
        self.parameters.iter().position(|p| p.role == role)
    }

    fn bind<V: Operand>(&'static self, call: V::Call) -> Result<Slots<V>, V::Error> {
        let (positional, named) = V::split(call);
        let mut values = Vec::from_iter(self.parameters.iter().map(|_| None));
        let plain = |p: &&Parameter| !matches!(p.role, Role::Rest | Role::Extra);
        let allowed = self.parameters.iter().take_while(plain).count();
        let given = positional.len();
        let mut positional = positional.into_iter();
        for (slot, value) in values[..allowed].iter_mut().zip(&mut positional) {
            *slot = Some(value);
        }
        match self.with_role(Role::Rest) {
            Some(rest) => values[rest] = Some(positional.collect()),
            None if given > allowed => return Err(ArgumentError::TooMany { given, allowed }.into()),
            None => {}
        }

        let mut extra = Vec::new();
        for (key, value) in named {
            let name = key.name();
            if let Some(index) = self.position(&name) {
                let parameter = &self.parameters[index];
                if index < given.min(allowed) {
                    return Err(ArgumentError::Repeated(parameter.name()).into());
                }
                // Where both spellings are given, the main one wins.
                if values[index].is_none() || (parameter.name() == name && !value.is_null()) {
                    values[index] = Some(value);
                }
            } else if self.lacks.contains(&name.as_str()) {
                // Formulas pass whole sets of options, most of them unset.
                if value.is_set()? {
                    return Err(ArgumentError::Unsupported(name).into());
                }
            } else if !self.accepts(&name) {
                let hint = self.suggest(&name);
                return Err(ArgumentError::Unknown { name, hint }.into());
            } else if !self.ignores.contains(&name.as_str()) {
                extra.push((key, value));
            }
        }
        if let Some(index) = self.with_role(Role::Extra) {
            values[index] = Some(V::mapping(extra)?);
        }
        Ok(Slots {
            parameters: self.parameters,
            values,
            next: 0,
            fault: None,
        })
    }
}

/// The value for each parameter, taken in order by the code that [`arguments!`] writes.
pub struct Slots<V: Operand> {
    parameters: &'static [Parameter],
    values: Vec<Option<V>>,
    next: usize,
    /// The first. It waits here, since an early return for each field would have to drop all the
    /// fields before it, and that code would be a large part of the runner.
    fault: Option<V::Error>,
}

impl<V: Operand> Slots<V> {
    /// Nothing if the argument is left out or faulty.
    #[inline(never)]
    pub fn optional<T: FromOperand<V>>(&mut self) -> Option<T> {
        let (name, given) = (
            self.parameters[self.next].name(),
            self.values[self.next].take(),
        );
        self.next += 1;
        T::read(name, given.filter(|_| self.fault.is_none())?).unwrap_or_else(|fault| {
            self.fault = Some(fault);
            None
        })
    }

    #[inline(never)]
    pub fn required<T: FromOperand<V>>(&mut self) -> Option<T> {
        let name = self.parameters[self.next].name();
        let taken = self.optional().or_else(T::left_out);
        if taken.is_none() && self.fault.is_none() {
            self.fault = Some(ArgumentError::Missing(name).into());
        }
        taken
    }
}

/// A struct declared with [`arguments!`].
pub trait Arguments<V: Operand = Value>: Sized {
    const SIGNATURE: &'static Signature;

    /// Nothing where a fault has left a required field empty.
    fn from_slots(slots: &mut Slots<V>) -> Option<Self>;

    fn parse(call: V::Call) -> Result<Self, V::Error> {
        let mut slots = Self::SIGNATURE.bind::<V>(call)?;
        let parsed = Self::from_slots(&mut slots).filter(|_| slots.fault.is_none());
        parsed.ok_or_else(|| slots.fault.unwrap_or(ArgumentError::Missing("").into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{arguments, map};

    arguments! {
        /// Greets.
        #[derive(Debug, PartialEq)]
        struct Greet {
            /// Whom.
            name: String,
            /// How.
            loud | "shout": bool = true,
            /// How often.
            times: u32 = 1,
            /// In what words.
            r#type: String = "plain",
            /// Who else.
            others: Vec<String>,
        }
        ignores ["use_vt"]
        lacks ["win_owner"]
    }

    fn error(named: Map) -> String {
        Greet::parse(Call::named(named)).unwrap_err().to_string()
    }

    #[test]
    fn binds_by_position_name_and_alias() {
        let mut call = Call::positional([7]);
        call.named = map! {"shout" => (), "times" => (), "others" => "b", "use_vt" => true};
        let expected = Greet {
            name: "7".into(),
            loud: false,
            times: 1,
            r#type: "plain".into(),
            others: vec!["b".into()],
        };
        assert_eq!(Greet::parse(call), Ok(expected));
    }

    arguments! {
        /// Greets by letter.
        #[derive(Debug, PartialEq)]
        struct Letter {
            /// Its text.
            source: String as SourceUrl,
            greeting: Greet as Included,
            /// Whether it is signed.
            signed: bool = false,
        }
        ignores ["stamp"]
    }

    #[test]
    fn an_included_struct_takes_its_arguments_at_its_place() {
        let mut call = Call::positional(["salt://a", "b"]);
        call.named = map! {"times" => 3, "signed" => true, "use_vt" => true, "stamp" => 1};
        let letter = Letter::parse(call).unwrap();
        let Greet { name, times, .. } = &letter.greeting;
        assert_eq!(
            (&*letter.source, &**name, *times, letter.signed),
            ("salt://a", "b", 3, true)
        );
        assert_eq!(Letter::SIGNATURE.lacks, ["win_owner"]);
        assert_eq!(Letter::SIGNATURE.meaning_of("source"), Meaning::SourceUrl);
        assert_eq!(Letter::SIGNATURE.meaning_of("shout"), Meaning::Plain);
    }

    #[test]
    fn names_what_is_wrong() {
        assert_eq!(error(Map::new()), "the argument `name` is missing");
        assert_eq!(
            error(map! {"name" => "a", "tmies" => 2}),
            "there is no argument `tmies` (did you mean `times`?)"
        );
        assert_eq!(
            error(map! {"name" => "a", "win_owner" => "x"}),
            "salina does not support the argument `win_owner`"
        );
        assert_eq!(
            error(map! {"name" => vec!["a"]}),
            "`name` must be text, not a list"
        );
    }
}
