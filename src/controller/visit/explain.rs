//! Explaining a host's pillar and states, over its login or without one.

use std::rc::Rc;

use super::calls::{Calls, Side};
use super::{Answer, Failure, Host, Trees};
use crate::calls::explain::{Question, Topic};
use crate::compile::explain;
use crate::diagnostic::Diagnostic;
use crate::render::Facts;
use crate::value::Value;

pub fn perform(host: &Rc<Host>, question: Question) -> Result<Answer, Failure> {
    let (trees, _turn) = (&host.run.trees, host.run.gate.enter());
    let opts = question.opts(trees.config.saltenv.as_deref());
    let explanation = match &question.topic {
        // The host may be asked to render, so its claims to the pillar are vetted.
        Topic::State { id, sls } => {
            let session = host.session(&opts, Some(&question.pillar))?;
            explain::state(&session, id, sls, opts.get_str("saltenv"))
        }
        _ => {
            host.require_whole_grains()?;
            let outside = Calls::new(trees.states.clone(), Side::Controller(Some(host.clone())));
            of_pillar(trees, host.facts(&opts), outside, &question)
        }
    };
    Ok(Answer::Value(explanation.map_err(Failure::Compile)?.into()))
}

pub(super) fn of_pillar(
    trees: &Trees,
    facts: Facts,
    outside: Rc<Calls>,
    question: &Question,
) -> Result<Value, Vec<Diagnostic>> {
    let (pillars, request) = (&trees.pillars, &question.pillar);
    let explanation = match &question.topic {
        Topic::PillarKey(key) => pillars.explain(facts, request, outside, key),
        _ => pillars.show_top(facts, request, outside),
    };
    explanation.map(Value::from)
}
