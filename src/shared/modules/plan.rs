//! What a state function returns, and what it works with.

use std::ops::Deref;

use crate::protocol::{Bundle, BundledState, Effect, Outcome};
use crate::system::{Act, Error, Observe, Result, undo};
use crate::value::{Map, Value};

type Action = Box<dyn FnOnce(&Act) -> Result<Outcome>>;
type Foresight = Box<dyn FnOnce(&Observe) -> Collateral>;

/// What a change takes along unasked, such as the packages that depend on a removed one.
#[derive(Default)]
pub struct Collateral {
    /// For the preview's comment.
    pub line: Option<String>,
    pub effects: Vec<Effect>,
}

/// What a state has to do. Its planner fills it from what it observes, and is not told whether the
/// run is a preview. Whatever changes the host goes in the action, which a preview never runs.
pub enum Plan {
    /// Nothing to do; a preview and a real run say the same.
    Settled(Outcome),
    /// Nothing to do, which Salt words differently in a preview.
    Unchanged { comment: String, preview: String },
    Change {
        preview: Outcome,
        /// What `--confirm` holds the action to.
        effects: Vec<Effect>,
        foresight: Option<Foresight>,
        action: Action,
    },
    /// A change that only the user's own command can preview, as with `test_name`.
    Rehearsed { rehearsal: Action, action: Action },
}

impl Plan {
    /// The host is as it should be.
    pub fn unchanged(comment: impl Into<String>) -> Self {
        Self::Settled(Outcome::succeeded(comment))
    }

    pub fn unchanged_with_preview(comment: impl Into<String>, preview: impl Into<String>) -> Self {
        let (comment, preview) = (comment.into(), preview.into());
        Self::Unchanged { comment, preview }
    }

    /// Its effect is opaque, unless [`Self::touching`] names it.
    pub fn change(
        preview: Outcome,
        action: impl FnOnce(&Act) -> Result<Outcome> + 'static,
    ) -> Self {
        Self::Change {
            preview,
            effects: vec![Effect::OPAQUE],
            foresight: None,
            action: Box::new(action),
        }
    }

    /// Names what the change touches, besides what is named already.
    pub fn touching(mut self, named: impl IntoIterator<Item = Effect>) -> Self {
        if let Self::Change { effects, .. } = &mut self {
            effects.retain(|effect| *effect != Effect::OPAQUE);
            effects.extend(named);
            if effects.is_empty() {
                effects.push(Effect::OPAQUE);
            }
        }
        self
    }

    /// Says how to find what else the change touches, where only a preview should spend the time.
    pub fn foreseeing(mut self, find: impl FnOnce(&Observe) -> Collateral + 'static) -> Self {
        if let Self::Change { foresight, .. } = &mut self {
            *foresight = Some(Box::new(find));
        }
        self
    }

    /// Adds what [`Self::foreseeing`] finds to the preview and the effects.
    pub fn with_collateral(mut self, context: &Context) -> Self {
        if let Self::Change {
            preview,
            effects,
            foresight,
            ..
        } = &mut self
            && let Some(find) = foresight.take()
        {
            let found = find(context);
            preview
                .comment
                .extend(found.line.map(|line| format!("\n{line}")));
            effects.extend(found.effects);
        }
        self
    }

    pub fn effects(&self) -> &[Effect] {
        match self {
            Self::Settled(_) | Self::Unchanged { .. } => &[],
            Self::Change { effects, .. } => effects,
            Self::Rehearsed { .. } => const { &[Effect::OPAQUE] },
        }
    }

    /// Something is missing that an earlier state may yet provide, such as the file's owner. A
    /// preview stays hopeful, and a real run fails.
    pub fn waiting_for(preview: Outcome, failure: impl Into<String>) -> Self {
        let failure = Error::Refused(failure.into());
        Self::change(preview, |_| Err(failure))
    }

    /// Adds these to whatever it comes to report.
    pub fn with_warnings(self, warnings: Vec<String>) -> Self {
        let warn = move |outcome| warnings.iter().fold(outcome, Outcome::with_warning);
        let after = |action: Action| -> Action {
            let warn = warn.clone();
            Box::new(move |machine| action(machine).map(warn))
        };
        match self {
            Self::Settled(outcome) => Self::Settled(warn(outcome)),
            Self::Unchanged { comment, .. } => Self::Settled(warn(Outcome::succeeded(comment))),
            Self::Change {
                preview,
                effects,
                foresight,
                action,
            } => Self::Change {
                preview: warn(preview),
                effects,
                foresight,
                action: after(action),
            },
            Self::Rehearsed { rehearsal, action } => Self::Rehearsed {
                rehearsal: after(rehearsal),
                action: after(action),
            },
        }
    }

    pub fn acts(&self) -> bool {
        matches!(self, Self::Change { .. } | Self::Rehearsed { .. })
    }

    /// What a preview reports, as far as that is known without the user's own command.
    pub fn preview(self) -> Outcome {
        match self {
            Self::Settled(preview) | Self::Change { preview, .. } => preview,
            Self::Unchanged { preview, .. } => Outcome::succeeded(preview),
            Self::Rehearsed { .. } => Outcome::pending(""),
        }
    }

    pub fn apply(self, machine: &Act) -> Result<Outcome> {
        undo::before_effects(machine, self.effects())?;
        match self {
            Self::Settled(outcome) => Ok(outcome),
            Self::Unchanged { comment, .. } => Ok(Outcome::succeeded(comment)),
            Self::Change { action, .. } | Self::Rehearsed { action, .. } => {
                let outcome = action(machine);
                machine.changed();
                outcome
            }
        }
    }
}

/// For a planner that needs more than its arguments: the running state and, through `Deref`, the
/// machine to observe. It holds nothing that can change the machine.
pub struct Context<'a> {
    pub machine: &'a Observe,
    pub id: &'a str,
    pub sls: &'a str,
    /// As they were given. Their parsed form does not tell null from left out.
    pub arguments: &'a Map,
    /// The IDs of the states that require or watch this one.
    pub dependants: &'a dyn Fn() -> Vec<String>,
    /// The `name` of each file state that this one requires or watches, which `clean` spares.
    pub required_paths: &'a dyn Fn() -> Vec<String>,
    /// Each watched state that changed, as `module: ID`.
    pub changed_watches: &'a [String],
    /// The run's bundle and this step, if later states can use what this one observes.
    pub place: Option<(&'a Bundle, usize)>,
}

impl<'a> Context<'a> {
    /// For a state that runs outside any bundle.
    pub fn alone(machine: &'a Observe, arguments: &'a Map) -> Self {
        let id = arguments.get_str("name").unwrap_or_default();
        Self {
            machine,
            id,
            sls: "",
            arguments,
            dependants: &Vec::new,
            required_paths: &Vec::new,
            changed_watches: &[],
            place: None,
        }
    }

    /// The states that have their turn after this one, for a planner that asks for them too.
    pub fn later_states(&self) -> impl Iterator<Item = &'a BundledState> + use<'a> {
        self.place.into_iter().flat_map(|(bundle, step)| {
            let later = bundle.steps.iter().skip(step + 1);
            later.map(|step| &bundle.states[step.state()])
        })
    }

    /// Whether an argument is given, as null or as empty text.
    pub fn is_blank(&self, argument: &str) -> bool {
        self.arguments.get(argument).is_some_and(is_blank)
    }

    /// Whether the lists that take the place of `name` are given and empty, while `name` is only
    /// the state's ID. That ID is a label then, and must not be taken for a member.
    pub fn lists_nothing(&self, lists: &[&str]) -> bool {
        let given = || lists.iter().filter_map(|list| self.arguments.get(*list));
        self.arguments.get_str("name") == Some(self.id)
            && given().next().is_some()
            && !given().any(Value::is_truthy)
    }
}

pub fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

impl Deref for Context<'_> {
    type Target = Observe;

    fn deref(&self) -> &Observe {
        self.machine
    }
}
