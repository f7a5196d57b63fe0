//! Arguments that a state does not take.
//!
//! Salt ignores them, and hands them to a template as variables. Real trees lean on that, so most
//! get a warning. One that was meant to hold the state back fails it.

use crate::compile::lowstate::Chunk;
use crate::compile::requisites::KINDS;
use crate::declare::{Arguments, Call, Meaning, Role, Signature};
use crate::fileserver::parse_url;
use crate::modules::controls::Controls;
use crate::modules::{Reaction, State};
use crate::protocol::BundledState;
use crate::render::Session;
use crate::value::Value;
use crate::value::suggest::{did_you_mean, is_slip_for};

/// Arguments that say whether a state acts, on what, with what, how far, as whom, or who may read
/// the result.
const LIMITING: &str = "check_cmd creates failhard no_log onlyif runas umask unless \
    onchanges onchanges_any onchanges_in onfail onfail_all onfail_any onfail_in prereq \
    age attrs backup branch chain clean_exclude contents contents_grains contents_pillar count \
    create createhome cwd daymonth dayweek destination dir_mode dport exclude exclude_pat \
    file_mode fromrepo group host hour identifier if_missing include_pat match matches max_depth \
    maxdepth minute mode month name names options password password_lock pkgs port remove_groups \
    replace rev shell show_changes show_diff size source source_hash special sport table target \
    timeout user version";

/// Words that other tools, or other states, have for one of those.
const OTHER_WORDS: [(&str, &str); 11] = [
    ("when", "onlyif"),
    ("not_if", "unless"),
    ("become_user", "runas"),
    ("chdir", "cwd"),
    ("exclude", "exclude_pat"),
    ("excludes", "exclude_pat"),
    ("include", "include_pat"),
    ("checksum", "source_hash"),
    ("validate", "check_cmd"),
    ("overwrite", "replace"),
    ("contents", "content"),
];

/// Adds a warning to `state`, or the reason why it fails, for its argument `name`.
pub fn judge(
    session: &Session,
    chunk: &Chunk,
    declared: &State,
    name: &str,
    value: &Value,
    state: &mut BundledState,
) {
    let signature = declared.signature;
    let is_commands_user = declared.traits.reaction == Reaction::Command && name == "user";
    if signature.ignores.contains(&name) || signature.lacks.contains(&name) {
        return;
    }
    let lacks = format!("{} has no argument `{name}`", state.full_function());
    let takes_any = signature.parameters.iter().any(|p| p.role == Role::Extra);
    let is_flag = matches!(value, Value::Bool(_));
    let is_limit = |meant: &&str| match *meant {
        "failhard" | "no_log" => true,
        // A state that takes any argument gives its own meaning to words such as `mask`.
        "umask" | "runas" | "names" if takes_any => false,
        _ if signature.declares(meant) => !takes_any,
        _ => is_general(meant) && !is_flag,
    };
    let others = OTHER_WORDS
        .iter()
        .filter(|(word, _)| *word == name && !takes_any);
    let slips = LIMITING
        .split_whitespace()
        .filter(|limit| is_slip_for(name, limit));
    let meant = others.map(|(_, meant)| *meant).chain(slips).find(is_limit);

    let hint = match meant {
        _ if is_commands_user && runs_as(session, chunk, value) => {
            return state
                .warnings
                .push(format!("{lacks}, so it is ignored: use `runas`"));
        }
        _ if is_commands_user => Some("use `runas`".to_owned()),
        None if takes_any => return,
        _ if is_variable(session, chunk, signature, name) => return,
        _ if value.is_null() => None,
        _ if ["test", "dry_run", "noop"].contains(&name) && value.is_truthy() => {
            Some("give `test=True` to the whole run".into())
        }
        meant => meant.map(|meant| format!("did you mean `{meant}`?")),
    };
    match hint {
        Some(hint) => {
            let failure = format!("{lacks}, and going on without it could do harm: {hint}");
            state.failure.get_or_insert(failure);
        }
        None => state
            .warnings
            .extend(warning(chunk, signature, name, &lacks)),
    }
}

/// Whether the state's template has this word in it, as with `users` beside `user`.
fn is_variable(session: &Session, chunk: &Chunk, signature: &Signature, name: &str) -> bool {
    let text_of = |source: &Value| {
        let (path, environment) = parse_url(source.as_str()?)?;
        let environment = environment
            .as_ref()
            .unwrap_or(&chunk.origin.sls.environment);
        session.files().find(environment, &path)?.text().ok()
    };
    let given = |meaning| {
        signature
            .given(meaning, &chunk.arguments)
            .map_or(&[][..], Value::as_items)
            .iter()
    };
    let inline = given(Meaning::Content).map(|line| line.to_string().into());
    let mut texts = [Meaning::SourceUrl, Meaning::SourceUrls, Meaning::FolderUrl]
        .map(given)
        .into_iter()
        .flatten()
        .filter_map(text_of)
        .chain(inline);
    has_template(chunk, signature) && texts.any(|text| text.contains(name))
}

fn has_template(chunk: &Chunk, signature: &Signature) -> bool {
    let language = signature.given(Meaning::Language, &chunk.arguments);
    language.is_some_and(Value::is_truthy)
}

fn is_general(name: &str) -> bool {
    let requisite = name.strip_suffix("_in").unwrap_or(name);
    name == "names"
        || Controls::SIGNATURE.declares(name)
        || KINDS.iter().any(|(kind, _)| *kind == requisite)
}

/// Whether the command runs as `user` anyway.
fn runs_as(session: &Session, chunk: &Chunk, user: &Value) -> bool {
    let own = || session.call("grains.get", Call::positional(["username"]));
    match chunk
        .arguments
        .get("runas")
        .filter(|runas| runas.is_truthy())
    {
        _ if !user.is_truthy() => true,
        Some(runas) => runas == user,
        // With no host to ask, the usual user is assumed.
        None => own().unwrap_or_else(|_| "root".into()) == *user,
    }
}

fn warning(chunk: &Chunk, signature: &Signature, name: &str, lacks: &str) -> Option<String> {
    let requisites = ["require", "require_in", "watch", "watch_in"];
    let hint = signature.suggest(name);
    let hint = hint.or_else(|| Controls::SIGNATURE.suggest(name));
    let hint = hint.or_else(|| did_you_mean(name, requisites));
    match hint {
        Some(hint) => Some(format!("{lacks}, so it is ignored: {hint}")),
        None if has_template(chunk, signature) => None,
        None => Some(format!("{lacks}, so it is ignored")),
    }
}
