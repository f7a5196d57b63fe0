//! `mine.get`: what other hosts offer under their `mine_functions`, gathered once per run.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use super::aim::{Listed, Reached};
use super::{Host, Run};
use crate::calls::minion::MineGet;
use crate::calls::{Caller, Function, Site, resolve};
use crate::config::acl::Acl;
use crate::declare::{Call, Parameter, Role};
use crate::matcher::{Kind, Matcher};
use crate::memo::Memo;
use crate::modules::functions::Impact;
use crate::pool;
use crate::protocol::{CallError, Returned};
use crate::render::Session;
use crate::roster::Target;
use crate::value::{Map, Value};

/// The master file's setting that stands for `allow_partial` in every call.
const ALLOW_PARTIAL: &str = "mine_allow_partial";

/// `None` for a host that does not match, or offers nothing under that name.
type Offered = Result<Option<Value>, CallError>;

#[derive(Default)]
pub struct Mine {
    /// By host and target.
    verdicts: Memo<(String, Kind, String), Result<bool, CallError>>,
    /// By host and mine function.
    answers: Memo<(String, String), Offered>,
    /// By target and mine function. The first host to ask gathers for all, and leaves out itself.
    gathered: Memo<(Kind, String, String), Arc<[Gathered]>>,
}

/// A host's place in the roster, and what it offers if it has been asked.
type Gathered = (usize, Option<Offered>);

/// One call of `mine.get`.
struct Question<'a> {
    run: &'a Arc<Run>,
    kind: Kind,
    expression: String,
    matcher: Matcher,
    name: &'a str,
}

/// With `is_for_states`, `host` gives its own answer through `session`, and is not logged in to again.
pub fn get(
    host: &Rc<Host>,
    is_for_states: bool,
    session: &Session,
    get: MineGet,
) -> Result<Value, CallError> {
    let run = &host.run;
    let kind = Kind::named(&get.tgt_type).map_err(CallError::failed)?;
    let expression = Vec::from_iter(get.tgt.as_items().iter().map(Value::to_string)).join(",");
    let question = Question {
        run,
        kind,
        matcher: Matcher::new(kind, &expression, session.config()).map_err(CallError::failed)?,
        expression,
        name: &get.fun,
    };
    let own_id = &host.target.id;
    let is_own = |target: &Target| target.id == *own_id;
    let is_left_out = |target: &Target| is_own(target) && (is_for_states || get.exclude_minion);
    let key = (kind, question.expression.clone(), get.fun.clone());
    let gather = || question.gather(is_left_out);
    let gathered = run.gate.aside(|| run.mine.gathered.get(key, gather));

    let (mut found, mut silent) = (Map::new(), Vec::new());
    for (place, offered) in gathered.iter() {
        let target = &run.roster.targets()[*place];
        let offered = match offered {
            _ if is_own(target) && get.exclude_minion => continue,
            _ if is_left_out(target) => run.gate.aside(|| question.ask_own(host, session)),
            Some(offered) => offered.clone(),
            None => run.gate.aside(|| question.ask_apart(target)),
        };
        match offered {
            Ok(answer) => found.extend(answer.map(|answer| (&target.id, answer))),
            Err(why) => silent.push(format!("{} gave no answer: {why}", target.id)),
        }
    }
    let by_default = session.config().opts.is_set(ALLOW_PARTIAL);
    if !silent.is_empty() && !get.allow_partial.unwrap_or(by_default) {
        return Err(CallError::Failed(format!(
            "{}\nto go on with the hosts that do answer, pass `allow_partial=True` to mine.get, \
             or set `{ALLOW_PARTIAL}: True` in the master file",
            silent.join("\n")
        )));
    }
    for why in silent {
        log::warn!("the answer of mine.get is partial, since {why}");
    }
    Ok(found.into())
}

impl Question<'_> {
    fn gather(&self, is_left_out: impl Fn(&Target) -> bool + Sync) -> Arc<[Gathered]> {
        let targets = self.run.roster.targets().iter().enumerate();
        let may_match = |target| self.matcher.judge(&Listed(target)) != Some(false);
        let wanted = Vec::from_iter(targets.filter(|(_, target)| may_match(*target)));
        let ask = |(place, target): &(usize, &Target)| {
            (*place, (!is_left_out(target)).then(|| self.ask(target)))
        };
        pool::map_at_once(self.run.settings.max_procs, &wanted, ask).into()
    }

    /// On a thread of its own, since the limits of a render are kept by thread and this one is in a render.
    fn ask_apart(&self, target: &Target) -> Offered {
        let offered = pool::map_at_once(1, &[target], |target| self.ask(target)).pop();
        offered.unwrap_or_else(|| Err(CallError::failed("it could not be asked")))
    }

    /// Logs in at most once, and not at all for what the run has already learnt.
    fn ask(&self, target: &Target) -> Offered {
        let (verdicts, answers) = (&self.run.mine.verdicts, &self.run.mine.answers);
        let login = OnceCell::new();
        let reach =
            || Host::reach(self.run, target, Rc::new(|_| ()), true).map_err(CallError::failed);
        let host = || login.get_or_init(reach).clone();
        let judge = || {
            let host = host()?;
            let verdict = Reached::new(&host).settle(|subject| self.matcher.judge(subject));
            verdict.map_err(CallError::failed)
        };
        let key = (target.id.clone(), self.kind, self.expression.clone());
        let by_roster = self.matcher.judge(&Listed(target));
        if !by_roster.map_or_else(|| verdicts.get(key, judge), Ok)? {
            return Ok(None);
        }
        answers.get((target.id.clone(), self.name.into()), || {
            let host = host()?;
            self.answer(&host, &Reached::new(&host), |function, call| {
                host.call(function, call).map_err(CallError::failed)
            })
        })
    }

    /// The host that asks answers over the link that it has.
    fn ask_own(&self, host: &Rc<Host>, session: &Session) -> Offered {
        let reached = Reached::with_pillar(host, session.pillar());
        let verdict = reached.settle(|subject| self.matcher.judge(subject));
        if !verdict.map_err(CallError::failed)? {
            return Ok(None);
        }
        let run = |function: &str, call| match resolve(function, Caller::Tree).map(|own| &own.site)
        {
            Ok(Site::Machine) if !self.run.trees.has_plug_in(function) => {
                host.call_runner(session, function, call, false)
            }
            _ => session.call(function, call).map(Returned::from),
        };
        let key = (host.target.id.clone(), self.name.into());
        let answers = &self.run.mine.answers;
        answers.get(key, || self.answer(host, &reached, run))
    }

    fn answer(
        &self,
        host: &Host,
        reached: &Reached,
        run: impl FnOnce(&str, Call) -> Result<Returned, CallError>,
    ) -> Offered {
        host.require_whole_grains().map_err(CallError::failed)?;
        let Some((function, call)) = self.offer(&host.target, reached)? else {
            return Ok(None);
        };
        let Returned { value, retcode } = run(&function, call)?;
        // For `cmd.retcode`, the exit code is the answer.
        if retcode != 0 && value != Value::from(retcode) {
            return Err(CallError::Failed(format!(
                "{function} ended with exit code {retcode}"
            )));
        }
        Ok(Some(value))
    }

    /// Or `mine.get` would run on any host what `publisher_acl` keeps from the user.
    fn refuse_change_under_acl(&self, function: &Function) -> Result<(), CallError> {
        let is_on_host = matches!(function.site, Site::Machine);
        if !is_on_host || matches!(function.effect, Impact::Pure | Impact::Reads) {
            return Ok(());
        }
        match Acl::all(&self.run.trees.config)
            .map_err(CallError::failed)?
            .first()
        {
            None => Ok(()),
            Some(Acl { user, file, .. }) => Err(CallError::Failed(format!(
                "`{}` may change a host, and `publisher_acl` in {file} limits {user}, so it has to be among the host's `mine_functions`",
                self.name
            ))),
        }
    }

    /// The call that stands behind the name in a host's `mine_functions`: in the roster, or else in
    /// its pillar, or else in the master file. As in salt-ssh, a name that is in none is a function's.
    fn offer(
        &self,
        target: &Target,
        reached: &Reached,
    ) -> Result<Option<(String, Call)>, CallError> {
        let mut written = target.mine_functions.get(self.name);
        if written.is_none() {
            let pillar = reached
                .settle(|_| reached.whole_pillar())
                .map_err(CallError::failed)?;
            let mut sources = [pillar, &self.run.trees.config.opts].into_iter();
            written = sources.find_map(|source| source.get("mine_functions")?.get(self.name));
        }
        let Some(written) = written else {
            // An alias, or a function that needs arguments, is offered only where it is declared.
            return match resolve(self.name, Caller::Tree) {
                Ok(function) if !function.signature.parameters.iter().any(is_required) => {
                    self.refuse_change_under_acl(function)?;
                    Ok(Some((self.name.into(), Call::default())))
                }
                Err(_) if self.run.trees.has_plug_in(self.name) => {
                    Ok(Some((self.name.into(), Call::default())))
                }
                Err(unknown) if self.name.contains('.') => Err(unknown),
                _ => Ok(None),
            };
        };
        let mut call = Call::default();
        for argument in written.as_items() {
            match argument {
                Value::Map(named) => call.named.extend(named),
                other => call.positional.push(other.clone()),
            }
        }
        let alias = call.named.remove("mine_function");
        Ok(Some((
            alias.map_or(self.name.into(), |alias| alias.to_string()),
            call,
        )))
    }
}

fn is_required(parameter: &Parameter) -> bool {
    parameter.role == Role::Required && parameter.default.is_empty()
}
