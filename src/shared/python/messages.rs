//! The worker's messages as plain values, which is all that its Python has to know of the wire.

use crate::declare::{Call, FromValue};
use crate::map;
use crate::protocol::python::{Ask, Caller, Kind, Store, Task, Work};
use crate::protocol::{CallError, Raised, Returned};
use crate::value::{Map, Value, yaml};

/// What every state takes. The function of a Python state gets only those that it names.
const GENERAL: &str = "check_cmd cmd_opts_exclude creates failhard fire_event fun listen listen_in names no_log \
    onchanges onchanges_any onchanges_in onfail onfail_all onfail_any onfail_in onfail_stop onlyif order parallel \
    prereq prereq_in reload_grains reload_modules reload_pillar require require_any require_in retry runas \
    runas_password saltenv state trust_template umask unless use use_in watch watch_any watch_in";

/// What the worker says.
pub enum Said {
    Ended(Result<Returned, CallError>),
    Ask(Ask),
    OwnState(OwnState),
    LoadYaml(String),
    DumpYaml(Value, yaml::Style),
    Log(u8, String),
    /// The task may take only this many seconds more.
    Limit(f64),
}

/// A plug-in's call of one of salina's states.
pub struct OwnState {
    pub function: String,
    pub call: Call,
    pub reacts: bool,
    pub is_preview: bool,
}

pub fn task(task: &Task, opts: &Map, environment: Map) -> Value {
    let shown = &task.file;
    let general = Value::from_iter(GENERAL.split_whitespace());
    let with_call = |mut arguments: Map, call: Call| {
        arguments.extend(map! {"positional" => call.positional, "named" => call.named});
        arguments
    };
    let (operation, arguments) = match task.work.clone() {
        Work::Offered {
            kind,
            module,
            names,
        } => (
            "functions.offered",
            map! {"kind" => kind.folder(), "module" => module, "names" => names},
        ),
        Work::Call {
            kind,
            name,
            call,
            caller,
        } => {
            let caller = match caller {
                Caller::Plain => "plain",
                Caller::Job => "job",
                Caller::OlderModuleRun => "older module.run",
                Caller::Template => "template",
                Caller::Source => "source",
            };
            let arguments = map! {"kind" => kind.folder(), "name" => name, "caller" => caller};
            ("functions.call", with_call(arguments, call))
        }
        Work::Attribute { of, name } => ("functions.attribute", map! {"of" => of, "name" => name}),
        Work::CallObject { of, call } => {
            ("functions.call_object", with_call(map! {"of" => of}, call))
        }
        Work::Grains => ("functions.grains", Map::new()),
        Work::Docs { path } => ("functions.docs", map! {"path" => path}),
        Work::Tops { name } => ("functions.tops", map! {"name" => name}),
        Work::State { low, reacts, umask } => (
            "states.run",
            map! {"low" => low, "general" => general, "reacts" => reacts, "umask" => umask},
        ),
        Work::CheckState { low } => ("states.check", map! {"low" => low, "general" => general}),
        Work::Template {
            language,
            text,
            variables,
        } => (
            "rendering.template",
            map! {"language" => language, "text" => text, "shown" => shown, "variables" => variables},
        ),
        Work::Render {
            renderer,
            options,
            given,
            is_text,
            variables,
        } => (
            "rendering.step",
            map! {
                "renderer" => renderer, "options" => options, "given" => given,
                "is_text" => is_text, "shown" => shown, "variables" => variables,
            },
        ),
    };
    let is_for_template = matches!(
        task.work,
        Work::Attribute { .. }
            | Work::CallObject { .. }
            | Work::Call {
                caller: Caller::Template,
                ..
            }
    );
    let context = map! {
        "epoch" => task.epoch.map(i128::from), "opts" => opts.clone(),
        "environment" => environment, "is_for_template" => is_for_template,
    };
    Value::List(vec![
        "task".into(),
        operation.into(),
        arguments.into(),
        context.into(),
    ])
}

pub fn answer(answer: Result<Value, CallError>) -> Value {
    let (kind, value) = match answer {
        Ok(value) => ("answer", value),
        Err(CallError::NeedsHost(what)) => ("needs host", what.into()),
        Err(CallError::Unlinked(why)) => ("unlinked", why.into()),
        Err(CallError::Lacks(why)) => ("unfit", why.into()),
        Err(CallError::Argument(why)) => ("argument", why.into()),
        Err(other) => ("failed", other.to_string().into()),
    };
    Value::List(vec![kind.into(), value])
}

struct Words(std::vec::IntoIter<Value>);

impl Words {
    fn next<T: FromValue>(&mut self) -> Option<T> {
        T::from_value(self.0.next()?).ok()
    }

    fn call(&mut self) -> Option<Call> {
        let positional = self.0.next()?.as_list()?.to_vec();
        Some(Call {
            positional,
            named: self.next()?,
        })
    }

    fn store(&mut self) -> Option<Store> {
        Some(match &*self.next::<String>()? {
            "pillar" => Store::Pillar,
            _ => Store::Grains,
        })
    }
}

/// `file` stands in for the place of an exception that has none.
pub fn parse(message: Value, file: &str) -> Option<Said> {
    let Value::List(words) = message else {
        return None;
    };
    let words = &mut Words(words.into_iter());
    let failure = match &*words.next::<String>()? {
        "done" => {
            let (value, retcode) = (words.0.next()?, words.0.next()?.whole_number()?);
            let retcode = retcode.try_into().unwrap_or(1);
            return Some(Said::Ended(Ok(Returned { value, retcode })));
        }
        "ask" => return question(words),
        "log" => {
            let level = words
                .0
                .next()?
                .whole_number()?
                .try_into()
                .unwrap_or(u8::MAX);
            return Some(Said::Log(level, words.0.next()?.to_string()));
        }
        "limit" => return words.next().map(Said::Limit),
        "argument" => CallError::Argument(words.next()?),
        "needs host" => CallError::NeedsHost(words.next()?),
        "unlinked" => CallError::Unlinked(words.next()?),
        "raised" => CallError::Raised(Box::new(Raised {
            file: words.0.next()?.as_str().unwrap_or(file).into(),
            line: words
                .0
                .next()?
                .as_int()
                .and_then(|line| line.try_into().ok()),
            message: words.0.next()?.to_string(),
            is_discreet: words.next()?,
        })),
        _ => return None,
    };
    Some(Said::Ended(Err(failure)))
}

fn question(words: &mut Words) -> Option<Said> {
    Some(Said::Ask(match &*words.next::<String>()? {
        "setup" => Ask::Setup,
        "locate" => {
            let folder: String = words.next()?;
            let (kind, _) = Kind::ALL.into_iter().find(|(_, own)| *own == folder)?;
            Ask::Locate {
                kind,
                module: words.next()?,
            }
        }
        "tree file" => Ask::TreeFile(words.next()?),
        "installation" => Ask::Installation,
        "library" => Ask::Library {
            module: words.next()?,
            held: words.next()?,
        },
        "entries" => Ask::Entries {
            store: words.store()?,
            key: words.0.next(),
        },
        "store" => Ask::Store {
            store: words.store()?,
            key: words.0.next()?,
            value: words.0.next(),
        },
        "call" => Ask::Call {
            function: words.next()?,
            call: words.call()?,
        },
        "state" => {
            return Some(Said::OwnState(OwnState {
                function: words.next()?,
                call: words.call()?,
                reacts: words.next()?,
                is_preview: words.next()?,
            }));
        }
        "load yaml" => return words.next().map(Said::LoadYaml),
        "dump yaml" => return Some(Said::DumpYaml(words.0.next()?, style(&words.next()?))),
        _ => return None,
    }))
}

fn style(options: &Map) -> yaml::Style {
    let usual = yaml::Style::default();
    let flag = |name| {
        options
            .get(name)
            .filter(|it| !it.is_null())
            .map(Value::is_truthy)
    };
    let size = |name| options.get(name)?.as_int()?.try_into().ok();
    yaml::Style {
        flow: flag("default_flow_style"),
        allow_unicode: flag("allow_unicode").unwrap_or(usual.allow_unicode),
        indent: size("indent").unwrap_or(usual.indent),
        width: size("width").unwrap_or(usual.width),
        ..usual
    }
}
