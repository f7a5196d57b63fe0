//! Python on a host: which states need it, and what it may ask for.
//!
//! A bundle cannot list what Python will want, and the host is not trusted. So Python gets its own
//! host's pillar, and beyond that only what the tree names: in the state's arguments, in that
//! pillar, or in the text of a plug-in.

use std::sync::Arc;

use super::scope::{Late, Scope};
use super::{Supplies, inline, sort_arguments};
use crate::compile::lowstate::Chunk;
use crate::declare::{ArgumentError, Call, Meaning};
use crate::fileserver::{normalise, parse_url};
use crate::map;
use crate::modules::plug_in::states::FILE;
use crate::modules::{State, functions, states, vault};
use crate::plugins::PlugIn;
use crate::protocol::python::{Ask, Kind, Store};
use crate::protocol::{Answer, CallError, Language};
use crate::python::require_fit;
use crate::render::{Callee, Sees, Session, TRUST_TEMPLATE};
use crate::signing;
use crate::system::Error;
use crate::value::pattern::glob;
use crate::value::{Map, Value};

/// The master file's list of further `salt://` and `vault://` paths, as globs.
const MAY_READ: &str = "python_may_read";
const ORIGIN: &str = "the host's Python";

/// These tell a host nothing of the tree or of other hosts.
const HARMLESS_MODULES: [&str; 3] = ["config", "match", "saltutil"];
/// These tell only which files there are.
const LISTING: &str = "cp.envs cp.list_master cp.list_master_dirs cp.list_master_symlinks cp.list_states \
    slsutil.dir_exists slsutil.file_exists slsutil.findup slsutil.path_exists";

/// The plug-in that may have this chunk's function.
pub fn plug_in_for(session: &Session, chunk: &Chunk) -> Option<Arc<PlugIn>> {
    let name = format!("{}.{}", chunk.module, chunk.function);
    (session.plugins()).find(
        &session.view(false),
        Kind::States,
        &name,
        states::find(&name).is_some_and(|own| !is_left_to_salt(session, own, chunk)),
    )
}

fn is_left_to_salt(session: &Session, own: &State, chunk: &Chunk) -> bool {
    if !own.traits.yields_to_salt {
        return false;
    }
    // Salt's module cannot reach the controller's CA, and salina's has no other.
    if let Some(policy) = own.signature.with_meaning(Meaning::SigningPolicy).next() {
        return !(chunk.arguments.is_set(policy.name()) && signing::has_policies(session.config()));
    }
    let mut arguments = chunk.arguments.clone();
    arguments.retain(|name, _| own.signature.accepts(&name.to_string()));
    arguments.insert("name", &chunk.name);
    matches!(
        (own.validate)(arguments),
        Err(Error::Argument(ArgumentError::Unsupported(_)))
    )
}

pub fn language_of(chunk: &Chunk, plug_in: &PlugIn) -> Language {
    let own = states::find(&format!("{}.{}", chunk.module, chunk.function));
    let has_mod_watch =
        plug_in.may_define("mod_watch") || own.is_some_and(|own| own.on_watch.is_some());
    Language::Python { has_mod_watch }
}

/// The arguments of a Python state: all that Salt's `__low__` has.
pub fn low(chunk: &Chunk, plug_in: &PlugIn) -> Map {
    let sls = &chunk.origin.sls;
    let mut low = map! {
        "state" => &chunk.module, "name" => &chunk.name, "__sls__" => &sls.name,
        "__env__" => &sls.environment, "__id__" => &chunk.id,
    };
    low.extend(chunk.spelt_out_arguments());
    low.extend(map! {"fun" => &chunk.function, FILE => &plug_in.shown});
    let is_own_too = states::find(&format!("{}.{}", chunk.module, chunk.function)).is_some();
    low.extend((is_own_too && plug_in.path.is_none()).then_some(("__left_to_salt__", true)));
    low
}

/// Whether later templates may see other grains or another pillar.
pub fn may_change_data(plug_in: &PlugIn) -> bool {
    let signs = [
        "__pillar__",
        "grains.set",
        "grains.append",
        "grains.remove",
        "grains.del",
        "grains.present",
    ];
    plug_in.path.is_some() && signs.iter().any(|sign| plug_in.text.contains(sign))
}

/// What the tree has named for one state or call.
struct Named<'a> {
    session: &'a Session,
    scope: &'a Scope,
}

impl Named<'_> {
    fn in_code(&self, test: impl Fn(&str) -> bool) -> bool {
        let kinds = Kind::ALL
            .into_iter()
            .filter(|(kind, _)| kind.runs_on_hosts());
        let mut indexes = kinds.map(|(kind, _)| {
            self.session
                .plugins()
                .of_tree(&self.session.view(false), kind)
        });
        indexes.any(|index| {
            index
                .files
                .values()
                .any(|file| test(&String::from_utf8_lossy(&file.bytes)))
        })
    }

    fn in_data(&self, test: impl Fn(&str) -> bool) -> bool {
        let mut found = Vec::from_iter(
            self.session
                .pillar_texts()
                .iter()
                .filter(|text| test(text))
                .cloned(),
        );
        for value in self.scope.arguments.values() {
            value.each_text(&mut |text| found.extend(test(text).then(|| text.to_owned())));
        }
        let hosts = [&self.scope.host_text, self.session.host_text()];
        found
            .iter()
            .any(|text| !hosts.iter().any(|host| host.wrote_prefix(text, "salt://")))
    }

    fn text(&self, text: &str) -> bool {
        let is_quoted = |code: &str| {
            ['"', '\'']
                .iter()
                .any(|quote| code.contains(&format!("{quote}{text}{quote}")))
        };
        self.in_data(|own| own == text) || self.in_code(is_quoted)
    }

    /// A folder stands for all below it. In code, so does the start of a path, which the rest may be
    /// joined to.
    fn url(&self, url: &str) -> bool {
        let Some(wanted) = comparable(url) else {
            return false;
        };
        let is_below = |named: &str| {
            comparable(named)
                .is_some_and(|named| wanted == named || wanted.starts_with(&format!("{named}/")))
        };
        let has_start = |code: &str| {
            let literals = code
                .split(['"', '\''])
                .filter_map(|literal| literal.split(['{', '%', ' ', '\n']).next());
            literals
                .filter(|literal| literal.contains("://"))
                .any(
                    |literal| match literal.ends_with('/') || !literal.starts_with("salt:") {
                        true => is_below(literal),
                        false => {
                            comparable(literal).is_some_and(|start| wanted.starts_with(&start))
                        }
                    },
                )
        };
        let globs = self
            .session
            .config()
            .setting::<Vec<String>>(MAY_READ)
            .unwrap_or_default();
        let is_listed = |pattern: &String| {
            glob(pattern, &wanted) || glob(&format!("salt://{pattern}"), &wanted)
        };
        self.in_data(is_below) || self.in_code(has_start) || globs.iter().any(is_listed)
    }

    fn require_url(&self, url: &str) -> Result<(), CallError> {
        if self.url(url) {
            return parse_url(url)
                .and_then(|(_, named)| named)
                .map_or(Ok(()), |name| self.require_environment(&name, url));
        }
        Err(CallError::Failed(format!(
            "Python on a host may not fetch {url} through the controller, since neither the state, \
             the pillar nor a plug-in's text names it or its folder\n\
             hint: add a glob for it to `{MAY_READ}` in the master file"
        )))
    }

    /// Only a glob that the user wrote for Vault counts, and no path that could lead out of it.
    fn lists_secret(&self, arguments: &Map) -> Result<bool, CallError> {
        let path = arguments.get_str("path").unwrap_or_default();
        let globs = self.session.config().setting::<Vec<String>>(MAY_READ);
        let globs = globs.map_err(CallError::failed)?;
        let mut listed = globs.iter().filter_map(|it| it.strip_prefix("vault://"));
        let is_plain = !path.contains(['%', '?', '#', '\\'])
            && path.split('/').all(|part| !matches!(part, "" | "." | ".."));
        Ok(is_plain && listed.any(|pattern| glob(pattern, path)))
    }

    fn require_environment(&self, name: &str, url: &str) -> Result<(), CallError> {
        match name == self.scope.environment || name == "base" || self.text(url) {
            true => Ok(()),
            false => self.require_text(name),
        }
    }

    fn require_text(&self, text: &str) -> Result<(), CallError> {
        self.text(text).then_some(()).ok_or_else(|| {
            CallError::Failed(format!(
                "Python on a host may not ask the controller for `{text}`, since neither the state, \
                 the pillar nor a plug-in's text names it"
            ))
        })
    }
}

/// Without `..` and the environment. `None` for what would name a whole tree or scheme.
fn comparable(url: &str) -> Option<String> {
    match parse_url(url) {
        Some((path, _)) => Some(format!(
            "salt://{}",
            normalise(&path).filter(|path| !path.is_empty())?
        )),
        None => url
            .split_once("://")
            .filter(|(_, rest)| !rest.is_empty() && !rest.contains(".."))
            .map(|_| url.trim_end_matches('/').into()),
    }
}

pub fn answer(session: &Session, scope: &Scope, ask: Ask) -> Result<Value, CallError> {
    let note = |value: &Value| session.note_from_python(value, &scope.arguments, ORIGIN);
    match ask {
        Ask::Call { function, mut call } => {
            call.named.remove(TRUST_TEMPLATE);
            let answering = vet_call(&Named { session, scope }, &function, &call)?;
            call.positional
                .iter()
                .chain(call.named.values())
                .for_each(note);
            answering.call_own(&function, call)
        }
        Ask::Store { store, key, value } => {
            let is_fixed = match store {
                // The controller runs these for other hosts.
                Store::Pillar => key == *"mine_functions",
                Store::Grains => session.host_text().is_pinned(&key.to_string()),
            };
            if is_fixed {
                return Err(CallError::Failed(format!(
                    "Python on a host may not change `{key}`"
                )));
            }
            value.iter().chain([&key]).for_each(note);
            session.answer_python(Ask::Store { store, key, value }, true)
        }
        other => session.answer_python(other, true),
    }
}

/// Gives the session that may answer the call.
fn vet_call(named: &Named, function: &str, call: &Call) -> Result<Session, CallError> {
    let session = named.session;
    let signature = session
        .own_signature(function)
        .filter(|_| functions::find(function).is_none());
    let signature = signature.ok_or_else(|| CallError::Unknown(function.into()))?;
    require_fit(signature, call)?;
    let shows_no_setting = matches!(session.own_callee(function), Some(Callee::Data(own)) if own.sees != Sees::Everything);
    if shows_no_setting && !session.config().opts.is_set("pillar_opts") {
        return Ok(session.clone());
    }
    let module = function.split('.').next().unwrap_or_default();
    if shows_no_setting || (HARMLESS_MODULES.contains(&module) && function != "saltutil.runner") {
        return Ok(session.for_host());
    }
    let arguments = signature.name_all(call);
    let mut texts = Vec::new();
    match function {
        // It runs `fun` on other hosts.
        "mine.get" => texts.extend(arguments.get("fun").map(Value::to_string)),
        // Whoever may read a secret may read each of its keys.
        "vault.read_secret" if named.lists_secret(&arguments)? => {}
        _ if LISTING.split_whitespace().any(|name| name == function) => {}
        _ => call
            .positional
            .iter()
            .chain(call.named.values())
            .for_each(|it| it.each_text(&mut |text| texts.push(text.to_owned()))),
    }
    if function != "cp.get_file_str" {
        named.require_text(function)?;
    }
    for text in texts {
        match parse_url(&text) {
            Some(_) => named.require_url(&text)?,
            None if function == "vault.read_secret" && arguments.get_str("path") == Some(&text) => {
                named.require_text(&text).map_err(|refusal| {
                    CallError::Failed(format!(
                        "{refusal}\nhint: add a glob such as `vault://{text}` to `{MAY_READ}` in the master file"
                    ))
                })?;
            }
            None if function == "mine.get" => named.require_text(&text)?,
            None => named.require_environment(&text, &text)?,
        }
    }
    Ok(session.clone())
}

impl Supplies {
    /// For a plug-in's call of one of salina's functions or states, as for one in the tree. It has
    /// no guards or slots, calls only Vault, and its arguments are the host's words.
    pub(super) fn prepare(
        &self,
        session: &Session,
        outer: &Scope,
        function: &str,
        is_state: bool,
        mut call: Call,
    ) -> Result<Answer, CallError> {
        let named = Named {
            session,
            scope: outer,
        };
        let unknown = || CallError::Unknown(function.into());
        call.named.remove(TRUST_TEMPLATE);
        for value in call.positional.iter().chain(call.named.values()) {
            session.note_from_python(value, &outer.arguments, ORIGIN);
        }
        let environment = call
            .named
            .get_str("saltenv")
            .unwrap_or(&outer.environment)
            .to_owned();
        let (mut strays, mut warnings, mut calls) = (Map::new(), Vec::new(), Vec::new());
        let signature = match is_state {
            true => {
                let declared = states::find(function).ok_or_else(unknown)?;
                let chunk = Chunk::alone(function, call.named, &environment);
                let (state, others) = sort_arguments(session, &chunk, declared);
                state
                    .failure
                    .map_or(Ok(()), |failure| Err(CallError::Failed(failure)))?;
                calls.extend(
                    declared
                        .traits
                        .calls
                        .iter()
                        .flat_map(|of| of(&state.arguments)),
                );
                // These check for themselves whether the host may choose their arguments.
                calls.retain(|(name, _)| [vault::FETCH, vault::WRITE].contains(&name.as_str()));
                (call, strays, warnings) = (Call::named(state.arguments), others, state.warnings);
                declared.signature
            }
            false => functions::find(function).ok_or_else(unknown)?.signature,
        };
        let given = signature.name_all(&call);
        let mut arguments = given.clone();
        inline::add_settings(&session.for_host(), signature, &mut arguments);
        call.named.extend(
            arguments
                .iter()
                .filter(|(name, _)| !given.contains_key(*name)),
        );

        let environment = arguments
            .get_str("saltenv")
            .map_or(environment, String::from);
        named.require_environment(&environment, &environment)?;
        let mut scope = Scope {
            strays,
            calls,
            ..Scope::new(session, function, signature, arguments, &environment)
        };
        scope
            .strays
            .insert(TRUST_TEMPLATE, outer.arguments.get(TRUST_TEMPLATE));
        // Any other language runs as code on the controller.
        let language = scope
            .template_language()
            .filter(|language| language != "jinja");
        language.map_or(Ok(()), |language| named.require_text(&language))?;
        for url in scope.mentions().into_keys() {
            match named.require_url(&url) {
                Err(refusal) if url.starts_with("salt://") => return Err(refusal),
                Err(refusal) => scope.barred_downloads.push((url, refusal)),
                Ok(()) => {}
            }
        }
        if !is_state {
            self.render_command(session, &scope, &mut call)?;
        } else if scope.has_inline_content() {
            let resolved = inline::resolve(session, &scope, Some(&Late::default()));
            call.named
                .extend(resolved.map_err(CallError::failed)?.unwrap_or_default());
        }
        if is_state {
            call.named.retain(|name, _| {
                !matches!(
                    signature.meaning_of(&name.to_string()),
                    Meaning::Context | Meaning::Defaults
                )
            });
        }
        Ok(Answer::Prepared {
            call,
            attachments: self.attach(session, scope, false),
            warnings,
        })
    }
}
