//! The `state.*` functions: compiling as far as each needs, then showing or applying.

use std::rc::Rc;

use indexmap::IndexMap;

use super::apply::{self, Work};
use super::requests::Requests;
use super::{Answer, Failure, Host, Note};
use crate::calls::states::{Choice, Goal, StateJob, is_on, max_parallel};
use crate::calls::{Caller, resolve};
use crate::compile::highstate::Highstate;
use crate::compile::lowstate::Lowstate;
use crate::compile::{bundle, top};
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::modules::states::traits_of;
use crate::protocol::{Bundle, RunOptions, UndoOptions};
use crate::render::{BATCH, Session};
use crate::system::passwd::User;
use crate::value::{Map, Value};

pub enum Prepared {
    /// There is nothing to run.
    Answered(Answer),
    Ready(Session, Work),
}

pub fn perform(host: &Rc<Host>, name: &str, call: Call) -> Result<Answer, Failure> {
    match prepare(host, name, call)? {
        Prepared::Answered(answer) => Ok(answer),
        Prepared::Ready(session, work) => apply::apply(host, &session, &work),
    }
}

pub fn prepare(host: &Rc<Host>, name: &str, call: Call) -> Result<Prepared, Failure> {
    let unknown = || Diagnostic::new(format!("'{name}' is not available"), "");
    let job = StateJob::parse(name, call.clone())?.ok_or_else(unknown)?;
    match &job.choice {
        Choice::Requested(request) => {
            let mut arguments = resolve(name, Caller::Job)
                .map_err(|_| unknown())?
                .signature
                .name_all(&call);
            arguments.remove("name");
            prepare_request(host, &job, request.as_deref(), arguments)
        }
        _ => prepare_states(host, &job),
    }
}

/// `arguments` are the call's, bar the request's name.
fn prepare_request(
    host: &Rc<Host>,
    job: &StateJob,
    name: Option<&str>,
    mut arguments: Map,
) -> Result<Prepared, Failure> {
    let requests = Requests::of(host);
    let shown = |value: Value| Ok(Prepared::Answered(Answer::Value(value.into())));
    match (job.goal, name) {
        (Goal::Request, Some(name)) => {
            arguments.remove("test");
            let preview = perform(host, "state.test", Call::named(arguments.clone()))?;
            requests.keep(name, arguments, &preview)?;
            Ok(Prepared::Answered(preview))
        }
        (Goal::Apply, Some(name)) => {
            let Some(mut call) = requests.arguments(name)? else {
                log::warn!("{}: it has no request named `{name}`", host.target.id);
                return Ok(Prepared::Answered(Answer::States(Vec::new())));
            };
            call.named.extend(arguments);
            let mut prepared = prepare(host, "state.apply", call)?;
            if let Prepared::Ready(_, work) = &mut prepared {
                work.request = Some(name.into());
            }
            Ok(prepared)
        }
        (Goal::ClearRequests, _) => {
            let is_found = name.is_none_or(|name| requests.has(name));
            if job.options.test != Some(true) {
                requests.clear(name)?;
            }
            shown(is_found.into())
        }
        _ => shown(requests.show(name)?),
    }
}

fn prepare_states(host: &Rc<Host>, job: &StateJob) -> Result<Prepared, Failure> {
    let (goal, options, pillar) = (job.goal, &job.options, job.options.pillar_request());
    let (config, settings) = (&host.run.trees.config, &host.run.settings);
    let mut is_preview = options.is_preview(goal, config, &host.target);
    let mut opts = options.opts(config, is_preview);
    let console = host.run.console_of(&host.target);
    opts.extend(
        console
            .and_then(|console| console.batch.clone())
            .map(|batch| (BATCH, batch)),
    );

    let _turn = host.run.gate.enter();
    let mut facts = host.facts_with_pillar(&opts, &pillar)?;
    if !is_preview && options.is_frozen_by(&facts) {
        is_preview = true;
        opts.insert("test", true);
        facts.opts.insert("test", true);
        if goal == Goal::Apply {
            let id = &host.target.id;
            log::warn!("{id}: only a preview, since its pillar or grains hold `test: True`");
        }
    }
    if is_preview {
        host.run.notes.add(&host.target.id, Note::OnlyPreviewed);
    }
    let session = host.session_over(facts);
    host.doing("compiling states");
    let shown = |value: Value| Ok(Prepared::Answered(Answer::Value(value.into())));
    let lowstate = match compile(&session, job) {
        Ok(Compiled::Lowstate(lowstate)) => lowstate,
        Ok(Compiled::Shown(value)) => return shown(value),
        Err(_) if goal == Goal::Exists => return shown(false.into()),
        Err(faults) => return Err(Failure::Compile(faults)),
    };

    let only = match &job.choice {
        Choice::Id { id, .. } => Some(id.as_str()),
        _ => None,
    };
    let user = User::current_name();
    let now = crate::system::clock::now();
    let run_options = RunOptions {
        jid: settings.jid.clone(),
        started: format!("{} by {user}", now.strftime("%Y-%m-%d %H:%M:%S %Z")),
        is_preview,
        failhard: options
            .failhard
            .unwrap_or(is_on("failhard", config, &host.target)),
        max_parallel: max_parallel(config, &host.target)?,
        locking: options.locking(),
        journal_folder: host.journal_folder(),
        is_wiped: host.connection.is_wiped(),
        is_streamed: settings.is_streamed,
        undo: UndoOptions {
            health_check: settings.health_check.clone(),
            ..settings.undo.clone()
        },
        part: host.run.part,
        shows_new_files: settings.is_planned,
        reboot: Default::default(),
    };
    let course = lowstate.course(only);
    if course.steps.is_empty() {
        return nothing_to_apply(host, &job.choice).map(Prepared::Answered);
    }
    let supplies = &host.connection.supplies;
    let bundle = bundle::build(&session, &lowstate, course, supplies);
    let bundle = bundle.map_err(Failure::Compile)?;
    if console.is_none() {
        refuse_steps(&bundle)?;
    }
    log::debug!("{}: its bundle is {}", host.target.id, bundle.fingerprint());
    Ok(Prepared::Ready(
        session,
        Work {
            bundle: bundle.into(),
            options: run_options,
            opts,
            pillar,
            request: None,
        },
    ))
}

pub(super) fn refuse_steps(bundle: &Bundle) -> Result<(), Failure> {
    let Some(state) = bundle
        .states
        .iter()
        .find(|state| traits_of(state).step.is_some())
    else {
        return Ok(());
    };
    let cause = format!(
        "`{}` uses `{}`, which is only for an orchestration",
        state.id,
        state.full_function()
    );
    let hint = format!("run it with `salina run state.orchestrate {}`", state.sls);
    Err(Failure::Compile(
        Diagnostic::cannot("apply", &state.sls, cause)
            .hint(hint)
            .into(),
    ))
}

fn nothing_to_apply(host: &Host, choice: &Choice) -> Result<Answer, Failure> {
    let why = match choice {
        Choice::Id { id, sls } => {
            let cause = format!("there is no ID `{id}` in {}", sls.join(", "));
            return Err(Failure::Compile(vec![Diagnostic::new(
                "cannot compile the states",
                cause,
            )]));
        }
        Choice::Top(_) => "no top file gives it any state",
        _ => "the SLS files hold no state for it",
    };
    log::warn!("{}: {why}", host.target.id);
    Ok(Answer::States(Vec::new()))
}

pub(super) enum Compiled {
    Shown(Value),
    Lowstate(Lowstate),
}

pub(super) fn compile(session: &Session, job: &StateJob) -> Result<Compiled, Vec<Diagnostic>> {
    let (goal, saltenv) = (job.goal, job.options.saltenv(session.config()));
    let environment = saltenv.unwrap_or("base");
    let listed = |wanted| top::only_listed(session, wanted, job.options.whitelist());
    let highstate = match &job.choice {
        Choice::Top(file) => {
            let matches = listed(top::matches(session, saltenv, file.as_deref())?);
            if goal == Goal::ShowTop {
                return Ok(Compiled::Shown(Map::from_iter(matches).into()));
            }
            Highstate::render(session, &matches)?
        }
        Choice::Sls(sls) | Choice::Id { sls, .. } => Highstate::render(
            session,
            &listed(IndexMap::from([(environment.into(), sls.clone())])),
        )?,
        Choice::Single {
            function,
            name,
            arguments,
        } => {
            let arguments = arguments.iter().map(|(key, value)| map! {key => value});
            let body = map! {function => Value::from_iter(arguments)};
            Highstate::single(name, body.into(), environment)?
        }
        Choice::Data(data) => Highstate::of_data(session, data.clone(), environment)?,
        Choice::Template(text) => Highstate::of_template(session, text, environment)?,
        // A request is compiled as the call that it stands for.
        Choice::Requested(_) => Highstate::default(),
    };
    if goal == Goal::ShowRendered {
        return Ok(Compiled::Shown(highstate.to_value()));
    }
    let highstate = highstate.resolve(&job.options.exclude.0)?;
    let shown = match goal {
        Goal::Apply | Goal::Preview => {
            return Lowstate::new(session, &highstate).map(Compiled::Lowstate);
        }
        Goal::ShowLowstate => Lowstate::new(session, &highstate)?.to_value(),
        Goal::ShowSlsNames => Lowstate::new(session, &highstate)?
            .sls_names()
            .into_iter()
            .collect(),
        Goal::Exists => true.into(),
        _ => highstate.to_value(),
    };
    Ok(Compiled::Shown(shown))
}
