//! `match.*`: the matchers, asked about the host that is being compiled.

use super::{Context, Lookup, lookup};
use crate::arguments;
use crate::declare::Rest;
use crate::matcher::{DELIMITER, Kind, Known, Matcher, Subject};
use crate::render::{CallError, Session};
use crate::value::{Map, Value, merge};

pub(super) const LOOKUPS: &[Lookup] = &[
    lookup!("match.compound", ById, |context, asked| by_id(
        context,
        Kind::Compound,
        asked
    )),
    lookup!("match.data", ById, |context, asked| by_id(
        context,
        Kind::Data,
        asked
    )),
    lookup!("match.filter_by", FilterBy, filter_by),
    lookup!("match.glob", ById, |context, asked| by_id(
        context,
        Kind::Glob,
        asked
    )),
    lookup!("match.grain", ByKey, |context, asked| by_key(
        context,
        Kind::Grain,
        asked
    )),
    lookup!("match.grain_pcre", ByKey, |context, asked| by_key(
        context,
        Kind::GrainPcre,
        asked
    )),
    lookup!("match.ifelse", IfElse, if_else),
    lookup!("match.ipcidr", ById, |context, asked| by_id(
        context,
        Kind::Ipcidr,
        asked
    )),
    lookup!("match.list", ById, |context, asked| by_id(
        context,
        Kind::List,
        asked
    )),
    lookup!("match.pcre", ById, |context, asked| by_id(
        context,
        Kind::Pcre,
        asked
    )),
    lookup!("match.pillar", ByKey, |context, asked| by_key(
        context,
        Kind::Pillar,
        asked
    )),
    lookup!("match.pillar_pcre", ByKey, |context, asked| by_key(
        context,
        Kind::PillarPcre,
        asked
    )),
    lookup!("match.search_by", SearchBy, search_by),
];

/// The host of a session, perhaps under another ID.
struct Candidate<'a> {
    session: &'a Session,
    id: Option<&'a str>,
}

impl Subject for Candidate<'_> {
    fn id(&self) -> String {
        self.id
            .map_or_else(|| Subject::id(self.session), Into::into)
    }

    fn grain(&self, top_key: &str) -> Known {
        Subject::grain(self.session, top_key)
    }

    fn pillar(&self, top_key: &str) -> Known {
        Subject::pillar(self.session, top_key)
    }
}

impl<'a> Candidate<'a> {
    fn new(context: &Context<'a>, id: Option<&'a str>) -> Self {
        let session = context.session;
        Self { session, id }
    }

    fn matches(&self, kind: Kind, target: &Value, delimiter: &str) -> Result<bool, CallError> {
        let words: Vec<_> = target.as_items().iter().map(Value::to_string).collect();
        let expression = words.join(if kind == Kind::List { "," } else { " " });
        let matcher = Matcher::with_delimiter(kind, &expression, delimiter, self.session.config());
        let matcher =
            matcher.map_err(|fault| format!("the target `{expression}` is malformed: {fault}"))?;
        let unknown = || CallError::needs_host(&format!("the target `{expression}`"));
        matcher.judge(self).ok_or_else(unknown)
    }
}

fn kind_named(name: &str) -> Result<Kind, CallError> {
    Kind::named(name).map_err(|error| error.to_string().into())
}

arguments! {
    /// Tells whether the host matches a target of the kind that the function is named for.
    ///
    /// ```jinja
    /// {% if salt['match.compound']('web* and G@os:Debian') %}
    /// ```
    struct ById {
        /// The target.
        tgt: Value,
        /// An ID to judge in place of the host's own.
        minion_id: Option<String>,
    }
}

fn by_id(context: &Context, kind: Kind, asked: ById) -> Result<bool, CallError> {
    Candidate::new(context, asked.minion_id.as_deref()).matches(kind, &asked.tgt, DELIMITER)
}

arguments! {
    /// Tells whether a grain or a pillar value of the host matches a pattern.
    ///
    /// ```jinja
    /// {% if salt['match.grain']('roles:db*') %}
    /// ```
    struct ByKey {
        /// The keys, and then the pattern.
        tgt: Value,
        /// What separates them.
        delimiter: String = ":",
    }
}

fn by_key(context: &Context, kind: Kind, asked: ByKey) -> Result<bool, CallError> {
    Candidate::new(context, None).matches(kind, &asked.tgt, &asked.delimiter)
}

arguments! {
    /// Gives the value under the first target that the host matches.
    ///
    /// ```jinja
    /// {% set workers = salt['match.filter_by']({'web*': 8, 'default': 2}) %}
    /// ```
    struct FilterBy {
        /// Targets and their values.
        lookup: Map,
        /// The kind of the targets.
        tgt_type: String = "compound",
        /// An ID to judge in place of the host's own.
        minion_id: Option<String>,
        /// Laid over the value of the target that matches.
        merge: Map,
        /// Whether `merge` joins lists.
        merge_lists: bool = false,
        /// The key whose value is given when no target matches.
        default: Value = "default",
    }
}

fn filter_by(context: &Context, asked: FilterBy) -> Result<Value, CallError> {
    let candidate = Candidate::new(context, asked.minion_id.as_deref());
    let kind = kind_named(&asked.tgt_type)?;
    for (target, value) in &asked.lookup {
        if candidate.matches(kind, target, DELIMITER)? {
            return with_merged(value.clone(), asked.merge, asked.merge_lists);
        }
    }
    Ok(asked.lookup.get(&asked.default).into())
}

fn with_merged(value: Value, over: Map, merge_lists: bool) -> Result<Value, CallError> {
    match value {
        _ if over.is_empty() => Ok(value),
        Value::Null => Ok(over.into()),
        Value::Map(mut base) => {
            merge::update(&mut base, over, merge_lists);
            Ok(base.into())
        }
        other => Err(format!("`merge` cannot be laid over {}", other.kind()).into()),
    }
}

arguments! {
    /// Gives each key for each of its targets that the host matches, or None.
    ///
    /// ```jinja
    /// {% set roles = salt['match.search_by']({'web': ['web*'], 'db': ['db*', 'G@roles:db']}) %}
    /// ```
    struct SearchBy {
        /// Keys and their lists of targets.
        lookup: Map,
        /// The kind of the targets.
        tgt_type: String = "compound",
        /// An ID to judge in place of the host's own.
        minion_id: Option<String>,
    }
}

fn search_by(context: &Context, asked: SearchBy) -> Result<Option<Vec<Value>>, CallError> {
    let candidate = Candidate::new(context, asked.minion_id.as_deref());
    let kind = kind_named(&asked.tgt_type)?;
    let mut found = Vec::new();
    for (key, targets) in &asked.lookup {
        for target in targets.as_items() {
            found.extend(
                candidate
                    .matches(kind, target, DELIMITER)?
                    .then(|| key.clone()),
            );
        }
    }
    Ok((!found.is_empty()).then_some(found))
}

arguments! {
    /// Takes pairs of a target and a value, and a last value for when no target matches.
    ///
    /// ```jinja
    /// {% set size = salt['match.ifelse']('db*', 'large', 'web*', 'medium', 'small') %}
    /// ```
    struct IfElse {
        /// The pairs and the last value. A target may also be True or False.
        args: Rest,
        /// The kind of the targets.
        tgt_type: String = "compound",
        /// An ID to judge in place of the host's own.
        minion_id: Option<String>,
        /// Laid over the value of the target that matches.
        merge: Map,
        /// Whether `merge` joins lists.
        merge_lists: bool = false,
    }
}

fn if_else(context: &Context, asked: IfElse) -> Result<Value, CallError> {
    let (pairs, [otherwise]) = asked.args.0.as_chunks::<2>() else {
        return Err("it takes an odd number of arguments".to_owned().into());
    };
    let candidate = Candidate::new(context, asked.minion_id.as_deref());
    let kind = kind_named(&asked.tgt_type)?;
    for [target, value] in pairs {
        let holds = match target {
            Value::Bool(holds) => *holds,
            _ => candidate.matches(kind, target, DELIMITER)?,
        };
        if holds {
            return with_merged(value.clone(), asked.merge, asked.merge_lists);
        }
    }
    Ok(otherwise.clone())
}
