//! `match.*`: the matchers, asked about the host that is being compiled.

use super::{Context, Function, Impact};
use crate::arguments;
use crate::declare::Rest;
use crate::matcher::{DELIMITER, Kind, Known, Matcher, Subject};
use crate::protocol::CallError;
use crate::render::Session;
use crate::value::{Map, Value, merge};

pub(super) fn functions() -> Vec<Function> {
    let all = [
        by_id("match.compound", Kind::Compound),
        by_id("match.data", Kind::Data),
        by_id("match.glob", Kind::Glob),
        by_id("match.ipcidr", Kind::Ipcidr),
        by_id("match.list", Kind::List),
        by_id("match.pcre", Kind::Pcre),
        by_key("match.grain", Kind::Grain),
        by_key("match.grain_pcre", Kind::GrainPcre),
        by_key("match.pillar", Kind::Pillar),
        by_key("match.pillar_pcre", Kind::PillarPcre),
        Function::on_controller("match.filter_by", filter_by),
        Function::on_controller("match.ifelse", if_else),
        Function::on_controller("match.search_by", search_by),
    ];
    all.map(|entry| entry.with_effect(Impact::Pure)).into()
}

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
        let what = format!("the target `{expression}`");
        let matcher =
            matcher.map_err(|why| CallError::Failed(format!("{what} is malformed: {why}")))?;
        matcher.judge(self).ok_or(CallError::NeedsHost(what))
    }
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

fn by_id(name: &str, kind: Kind) -> Function {
    Function::on_controller(name, move |context, asked: ById| {
        Candidate::new(context, asked.minion_id.as_deref()).matches(kind, &asked.tgt, DELIMITER)
    })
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

fn by_key(name: &str, kind: Kind) -> Function {
    Function::on_controller(name, move |context, asked: ByKey| {
        Candidate::new(context, None).matches(kind, &asked.tgt, &asked.delimiter)
    })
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
    let kind = Kind::named(&asked.tgt_type).map_err(CallError::failed)?;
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
        other => Err(CallError::Failed(format!(
            "`merge` cannot be laid over {}",
            other.kind()
        ))),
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
    let kind = Kind::named(&asked.tgt_type).map_err(CallError::failed)?;
    let mut found = Vec::new();
    for (key, targets) in &asked.lookup {
        for target in targets.as_items() {
            if candidate.matches(kind, target, DELIMITER)? {
                found.push(key.clone());
            }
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
        return Err(CallError::failed("it takes an odd number of arguments"));
    };
    let candidate = Candidate::new(context, asked.minion_id.as_deref());
    let kind = Kind::named(&asked.tgt_type).map_err(CallError::failed)?;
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
