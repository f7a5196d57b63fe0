//! Between a template's objects and a worker's. Tuples, sets and all that is no data travel as
//! marks: mappings whose one key is binary.

use std::rc::Rc;

use super::Found;
use crate::declare::Call;
use crate::map;
use crate::protocol::python::{Caller, Work};
use crate::render::error::{Result, fail};
use crate::render::object::{Args, Dict, Native, Object, Shape};
use crate::render::{Session, limits};
use crate::value::{Map, Value};

const TUPLE: &[u8] = b"\0tuple";
const SET: &[u8] = b"\0set";
const OBJECT: &[u8] = b"\0object";

/// The worker that holds an object.
#[derive(Clone)]
struct Home {
    session: Session,
    file: Rc<str>,
    is_on_host: bool,
}

/// An object that stays in a worker, such as an instance of a plug-in's own class.
pub struct Foreign {
    home: Home,
    mark: Value,
    /// Its `str()`.
    pub text: String,
    is_callable: bool,
}

impl Session {
    pub(in crate::controller::render) fn invoke_plug_in(
        &self,
        found: &Found,
        name: &str,
        args: Args,
    ) -> Result<Object> {
        let home = Home {
            session: self.clone(),
            file: found.plug_in.shown.as_str().into(),
            is_on_host: found.is_on_host,
        };
        let answer = self.call_plug_in(found, name, marked_call(&args)?, Caller::Template)?;
        home.take_answer(&answer.value, &args)
    }
}

impl Home {
    fn run(&self, work: Work) -> Result<Value> {
        Ok(self
            .session
            .run_python(work, &self.file, self.is_on_host.then(Map::new))?
            .value)
    }

    /// A function that changes a list or a mapping in place changes the template's.
    fn take_answer(&self, answer: &Value, args: &Args) -> Result<Object> {
        let Some([value, Value::Map(changed)]) = answer.as_list() else {
            fail!("{} gave no answer", self.file);
        };
        let positional = (0_usize..).map(Value::from).zip(&args.positional);
        for (key, argument) in positional.chain(
            args.named
                .iter()
                .map(|(name, value)| (Value::from(&**name), value)),
        ) {
            let Some(new) = changed.get(&key).map(|new| self.object(new)).transpose()? else {
                continue;
            };
            if let Some(dict) = argument.as_dict() {
                dict.clear()?;
                dict.update(&new)?;
            } else if let Some(list) = argument.as_list() {
                let members = new.members()?;
                list.edit(|items| std::mem::replace(items, members))?;
            }
        }
        self.object(value)
    }

    fn object(&self, value: &Value) -> Result<Object> {
        let members = |value: &Value| {
            value
                .as_items()
                .iter()
                .map(|item| self.object(item))
                .collect::<Result<Vec<_>>>()
        };
        let map = match value {
            Value::List(_) => return Ok(Shape::List.of(members(value)?)),
            Value::Map(map) => map,
            scalar => return Ok(scalar.into()),
        };
        match map.first() {
            Some((Value::Bytes(mark), items)) if mark == TUPLE => {
                return Ok(Shape::Tuple.of(members(items)?));
            }
            Some((Value::Bytes(mark), items)) if mark == SET => {
                return Object::set(members(items)?);
            }
            Some((Value::Bytes(mark), Value::List(parts)))
                if mark == OBJECT && parts.len() == 3 =>
            {
                let (text, is_callable) = (parts[1].to_string(), parts[2].is_truthy());
                return Ok(Object::native(Foreign {
                    home: self.clone(),
                    mark: value.clone(),
                    text,
                    is_callable,
                }));
            }
            _ => {}
        }
        let dict = Dict::new(map.is_ordered());
        for (key, value) in map {
            dict.insert(self.object(key)?, self.object(value)?)?;
        }
        Ok(dict.into())
    }
}

fn marked_call(args: &Args) -> Result<Call> {
    let named = args
        .named
        .iter()
        .map(|(name, value)| Ok((&**name, marked(value)?)));
    Ok(Call {
        positional: args.positional.iter().map(marked).collect::<Result<_>>()?,
        named: named.collect::<Result<_>>()?,
    })
}

fn marked(object: &Object) -> Result<Value> {
    let _level = limits::descend()?;
    let members = || {
        object
            .members()?
            .iter()
            .map(marked)
            .collect::<Result<Value>>()
    };
    let mark = |mark: &[u8]| Ok(map! {Value::Bytes(mark.into()) => members()?}.into());
    match object {
        Object::Set(_) => mark(SET),
        Object::Sequence(items) if items.shape.is_tuple() => mark(TUPLE),
        Object::Sequence(_) => members(),
        Object::Dict(dict) => {
            let entries = dict
                .entries()?
                .into_iter()
                .map(|(key, value)| Ok((marked(&key)?, marked(&value)?)));
            let mut map = entries.collect::<Result<Map>>()?;
            map.set_ordered(dict.ordered);
            Ok(map.into())
        }
        other => other
            .downcast::<Foreign>()
            .map_or_else(|| other.to_value(), |foreign| Ok(foreign.mark.clone())),
    }
}

impl Native for Foreign {
    fn kind(&self) -> &'static str {
        "a plug-in's object"
    }

    fn attribute(self: Rc<Self>, name: &str) -> Result<Option<Object>> {
        // These lead from any object to all of Python.
        if name.starts_with("__") {
            return Ok(None);
        }
        let found = self.home.run(Work::Attribute {
            of: self.mark.clone(),
            name: name.into(),
        })?;
        found
            .as_items()
            .first()
            .map(|value| self.home.object(value))
            .transpose()
    }

    fn is_callable(&self) -> bool {
        self.is_callable
    }

    fn call(self: Rc<Self>, args: Args) -> Result<Object> {
        let answer = self.home.run(Work::CallObject {
            of: self.mark.clone(),
            call: marked_call(&args)?,
        })?;
        self.home.take_answer(&answer, &args)
    }

    fn text(&self) -> Result<String> {
        Ok(self.text.clone())
    }
}
