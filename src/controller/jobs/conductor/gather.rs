//! Following a rollout that is a part of a job.

use super::Part;
use crate::diagnostic::Diagnostic;
use crate::jobs::{Event, Halt, Listener, Outcome};
use crate::visit::{Activity, Answer, Job, Note};

pub struct Gathered {
    /// Sorted by host. An orchestration around a batch is among them if it failed.
    pub answers: Vec<(String, Answer)>,
    pub halt: Option<Halt>,
}

struct Gatherer<'a> {
    gathered: Gathered,
    part: &'a Part,
    tell: &'a mut dyn FnMut(Activity),
}

impl Gathered {
    pub(super) fn from(
        part: &Part,
        tell: &mut dyn FnMut(Activity),
        run: impl FnOnce(&mut dyn Listener) -> Outcome,
    ) -> Self {
        let gathered = Self {
            answers: Vec::new(),
            halt: None,
        };
        let mut gatherer = Gatherer {
            gathered,
            part,
            tell,
        };
        run(&mut gatherer);
        gatherer
            .gathered
            .answers
            .sort_by(|one, other| one.0.cmp(&other.0));
        gatherer.gathered
    }

    /// Of a part whose one host is the controller.
    pub fn only(mut self) -> Answer {
        self.answers.pop().map_or_else(
            || Answer::Skipped("it did not start".into()),
            |(_, answer)| answer,
        )
    }
}

impl Listener for Gatherer<'_> {
    fn begin(&mut self, _: &str, _: &Job, _: Vec<String>) -> Result<(), Diagnostic> {
        Ok(())
    }

    fn hear(&mut self, event: Event) {
        let is_console = self.part.run.settings.console.is_some();
        let seen = match event {
            Event::Finished {
                host,
                answer,
                recording,
            } => {
                // It ends up in the results of the whole job, which are recorded.
                let cannot_mask = self.part.run.notes.has(&host, Note::SecretsUnknown);
                return self.gathered.answers.push((
                    host,
                    if cannot_mask {
                        recording.of(&answer)
                    } else {
                        answer
                    },
                ));
            }
            Event::Halted(why) => {
                self.gathered.halt = Some(why);
                Activity::Said(format!("the rollout stops: {why}"))
            }
            Event::Batch {
                number,
                count,
                hosts,
            } => Activity::Said(format!("batch {number} of {count}: {}", hosts.join(", "))),
            Event::Activity(_, Activity::State(_)) => return,
            Event::Activity(host, Activity::Doing(what)) if !is_console => {
                Activity::Doing(format!("{host}: {what}"))
            }
            Event::Activity(host, Activity::Output(lines)) if !is_console => Activity::Output(
                lines
                    .lines()
                    .map(|line| format!("{host}: {line}\n"))
                    .collect(),
            ),
            Event::Activity(_, other) => other,
            Event::Previewing(_) | Event::Previewed | Event::Running(_) | Event::Tick => return,
        };
        (self.tell)(seen);
    }

    fn can_confirm(&self) -> bool {
        false
    }

    fn confirm(&mut self, _: usize) -> bool {
        false
    }
}
