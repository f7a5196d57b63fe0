//! Sealing a rehearsal into a plan, and comparing a later one with that.
//!
//! A plain hash of a file would let its reader try passwords against it. So each seal is an HMAC,
//! under a random key that the host keeps and the plan does not hold.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use tempfile::NamedTempFile;

use super::{Head, Plan, as_text};
use crate::diagnostic::Diagnostic;
use crate::fileserver::FileServer;
use crate::jobs::Rollout;
use crate::jobs::conductor::{Entry, Ledger};
use crate::jobs::history::{self, Revision};
use crate::memo::lock;
use crate::protocol::Fingerprint;
use crate::roster::Target;
use crate::secrets::Masker;
use crate::system::files::folder_of;
use crate::system::passwd::User;
use crate::value::json;
use crate::visit::{Answer, Job, Run, Trees};

#[derive(Serialize, Deserialize)]
pub struct Seals {
    head: String,
    /// The files that were read.
    tree: String,
    /// Every SLS file, since an orchestration around the batches may be named only later.
    all_sls: String,
    /// The states of an orchestration itself.
    controller: String,
    steps: BTreeMap<String, StepSeals>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct StepSeals {
    outline: String,
    /// For each state that would do something, its ID and its seal.
    changes: Vec<(String, String)>,
}

fn seal(key: &str, what: Fingerprint) -> String {
    let sealed = Hmac::<Sha256>::new_from_slice(key.as_bytes()).map(|mac| {
        mac.chain_update(postcard::to_stdvec(&what).unwrap_or_default())
            .finalize()
            .into_bytes()
    });
    hex::encode(&sealed.unwrap_or_default()[..16])
}

impl StepSeals {
    fn of(key: &str, entry: &Entry) -> Result<Self, String> {
        let previewed = match entry {
            Entry::States(previewed) => previewed,
            Entry::Call => {
                return Ok(Self {
                    outline: String::new(),
                    changes: Vec::new(),
                });
            }
            Entry::Unusable(Answer::Failed(failure)) => return Err(failure.to_string()),
            Entry::Unusable(Answer::States(states)) if states.is_empty() => {
                return Err("it has no states".into());
            }
            // Whatever it is to be given, it only previews.
            Entry::Unusable(_) => {
                return Ok(Self {
                    outline: "preview".into(),
                    changes: Vec::new(),
                });
            }
        };
        if let Some(id) = previewed.broken_template() {
            return Err(format!("`{id}` cannot be rendered"));
        }
        let masker = Masker::new();
        let changes = previewed
            .changes()
            .into_iter()
            .map(|(id, change)| (masker.name(id), seal(key, change)));
        Ok(Self {
            outline: seal(key, previewed.outline(false)),
            changes: changes.collect(),
        })
    }

    fn departure_from(&self, planned: &Self) -> Option<String> {
        let lacking = |one: &'_ Self, other: &Self| {
            let mut changes = one.changes.iter();
            changes
                .find(|(_, seal)| !other.changes.iter().any(|(_, its)| its == seal))
                .map(|(id, _)| id.clone())
        };
        match lacking(self, planned).or(lacking(planned, self)) {
            Some(id) => Some(format!("`{id}` would no longer do what the plan shows")),
            None => (self.outline != planned.outline
                || self.changes.len() != planned.changes.len())
            .then(|| "its states are no longer those of the plan".into()),
        }
    }
}

fn servers(trees: &Trees) -> [&FileServer; 2] {
    [&trees.states, &trees.pillars.files]
}

impl Head {
    fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(self)
    }

    fn tree(&self, trees: &Trees) -> Fingerprint {
        let each = servers(trees)
            .into_iter()
            .zip(&self.files)
            .flat_map(|(server, files)| {
                files.iter().map(move |(environment, path)| {
                    Some(server.find(environment, path)?.blob().ok()?.sha256)
                })
            });
        Fingerprint::of(&Vec::from_iter(each))
    }

    fn all_sls(&self, trees: &Trees) -> Fingerprint {
        let environments =
            BTreeSet::from_iter(self.files[0].iter().map(|(environment, _)| environment));
        let of = |environment: &String| {
            let names = trees.states.list_states(environment);
            Vec::from_iter(names.iter().map(|sls| {
                Some((
                    sls.clone(),
                    trees.states.find_sls(environment, sls)?.blob().ok()?.sha256,
                ))
            }))
        };
        Fingerprint::of(&Vec::from_iter(environments.into_iter().map(of)))
    }
}

fn of_controller(ledger: &Ledger) -> Fingerprint {
    let outline = |entry: &Entry| match entry {
        Entry::States(previewed) => Some(previewed.outline(true)),
        _ => None,
    };
    let entries = ledger.entries();
    let outlines = entries
        .iter()
        .filter_map(|(path, hosts)| Some((path, outline(&lock(hosts.get(Ledger::CONTROLLER)?)))));
    Fingerprint::of(&Vec::from_iter(outlines))
}

/// The file of a plan that is yet to be saved.
pub struct Draft(NamedTempFile, PathBuf);

impl Draft {
    /// Called before the preview, so that a wrong path costs none.
    pub fn open(path: &Path) -> Result<Self, Diagnostic> {
        let file = NamedTempFile::new_in(folder_of(path));
        Ok(Self(
            file.map_err(|why| Diagnostic::cannot("write", path.display(), why))?,
            path.into(),
        ))
    }

    pub fn save(
        mut self,
        run: &Run,
        job: &Job,
        rollout: &Rollout,
        ledger: &Ledger,
        mut preview: Vec<(String, Answer)>,
    ) -> Result<usize, Diagnostic> {
        let unsaved =
            |why: &str| Diagnostic::new(format!("the plan {} is not saved", self.1.display()), why);
        let is_whole = matches!(job, Job::Orchestration(_));
        let hooks = ledger.take_hooks();
        if hooks
            .iter()
            .chain(preview.iter().filter(|_| is_whole))
            .any(|(_, answer)| !answer.is_success())
        {
            return Err(unsaved("the preview of an orchestration has failed"));
        }
        let arguments = history::plain_arguments(job);
        if Masker::new().value(&arguments) != arguments {
            let hint = "put the secret in the pillar, and not on the command line".to_owned();
            return Err(unsaved("its arguments hold a secret").hint(hint));
        }
        let arguments = json::dump_exactly(&arguments, &json::Style::default()).map_err(unsaved)?;

        let (mut steps, mut by_host) = (
            BTreeMap::<_, Vec<_>>::new(),
            BTreeMap::<_, (_, BTreeMap<_, _>)>::new(),
        );
        for (path, hosts) in ledger.entries() {
            for (host, entry) in hosts
                .into_iter()
                .filter(|(host, _)| host != Ledger::CONTROLLER)
            {
                let key = ledger.known_key(&host).unwrap_or_default();
                match StepSeals::of(&key, &lock(&entry)) {
                    Ok(seals) => {
                        steps.entry(path.clone()).or_default().push(host.clone());
                        by_host
                            .entry(host)
                            .or_insert((key, BTreeMap::new()))
                            .1
                            .insert(path.clone(), seals);
                    }
                    Err(why) => log::warn!(
                        "{host}: left out of the plan: {}",
                        why.lines().next().unwrap_or_default()
                    ),
                }
            }
        }
        if by_host.is_empty() {
            return Err(unsaved("there is no host that it could be applied to"));
        }
        for (host, answer) in preview
            .iter_mut()
            .filter(|(host, _)| !is_whole && !by_host.contains_key(host))
        {
            *answer = Answer::Skipped(format!(
                "{host} is not in this plan, since its preview failed"
            ));
        }
        preview.sort_by(|one, other| one.0.cmp(&other.0));
        preview.extend(hooks);

        let trees = &run.trees;
        let check = rollout
            .health_check
            .as_ref()
            .map(|check| format!("--health-check={}", check.command));
        let plain_check = check
            .clone()
            .filter(|flag| Masker::new().text(flag) == *flag);
        let Revision {
            commit: git_revision,
            is_dirty: git_dirty,
        } = Revision::of(&trees.config);
        let head = Head {
            jid: run.settings.jid.clone(),
            saved: format!("{:.0}", jiff::Timestamp::now()),
            user: User::current_name(),
            git_revision,
            git_dirty,
            function: job.name().into(),
            arguments,
            lacks_health_check: check != plain_check,
            flags: rollout.as_flags().into_iter().chain(plain_check).collect(),
            steps,
            files: servers(trees).map(|server| {
                BTreeSet::from_iter(server.looked_up())
                    .into_iter()
                    .collect()
            }),
            // Later hosts may have made more secrets known.
            preview: preview
                .iter()
                .map(|(host, answer)| as_text(history::result(host, answer.masked(&Masker::new()))))
                .collect(),
        };
        let whole = [
            head.fingerprint(),
            head.tree(trees),
            head.all_sls(trees),
            of_controller(ledger),
        ];
        let hosts = by_host.into_iter().map(|(host, (key, steps))| {
            let [head, tree, all_sls, controller] = whole.map(|what| seal(&key, what));
            (
                host,
                Seals {
                    head,
                    tree,
                    all_sls,
                    controller,
                    steps,
                },
            )
        });
        let plan = Plan {
            hosts: hosts.collect(),
            head,
        };
        let written = plan
            .write(&mut self.0)
            .and_then(|()| Ok(self.0.persist(&self.1)?));
        written.map_err(|why| Diagnostic::cannot("write", self.1.display(), why))?;
        Ok(plan.hosts.len())
    }
}

impl Plan {
    fn refusal(&self, why: &str) -> Diagnostic {
        let revision = self
            .head
            .git_revision
            .iter()
            .map(|commit| format!(", or check out {commit}"));
        Diagnostic::new("the plan is refused, and nothing was applied", why)
            .hint(format!("save a new plan{}", String::from_iter(revision)))
    }

    /// For those of its hosts that the run is for.
    pub fn ledger(&self, targets: &[Target]) -> Ledger {
        let mut steps = self.head.steps.clone();
        steps
            .values_mut()
            .for_each(|hosts| hosts.retain(|host| targets.iter().any(|target| target.id == *host)));
        Ledger::for_saved_plan(steps)
    }

    /// Comes before any template is rendered. Gives the first host that knows the plan.
    pub fn check_tree<'a>(
        &self,
        run: &Arc<Run>,
        ledger: &Ledger,
        targets: &'a [Target],
        rollout: &Rollout,
    ) -> Result<&'a str, Diagnostic> {
        let (head, mut why) = (&self.head, String::new());
        for (target, seals) in targets
            .iter()
            .filter_map(|target| Some((target, self.hosts.get(&target.id)?)))
        {
            let key = match ledger.key(run, target) {
                Ok(key) if seal(&key, head.fingerprint()) == seals.head => key,
                other => {
                    let unknown =
                        "the plan was altered, or was saved for another machine of this name";
                    why = format!(
                        "{}: {}",
                        target.id,
                        other
                            .err()
                            .map_or(unknown.into(), |fault| fault.to_string())
                    );
                    continue;
                }
            };
            let is_new_hook =
                |flag: &String| flag.contains("-batch=") && !head.flags.contains(flag);
            let has_new_hooks = rollout.as_flags().iter().any(is_new_hook);
            if seal(&key, head.tree(&run.trees)) != seals.tree
                || (has_new_hooks && seal(&key, head.all_sls(&run.trees)) != seals.all_sls)
            {
                return Err(
                    self.refusal("the states or the pillar have been edited since it was saved")
                );
            }
            return Ok(&target.id);
        }
        Err(self.refusal(&format!("none of its hosts vouches for it\n{why}")))
    }

    /// Has the ledger refuse each host whose rehearsal is not that of the plan.
    pub fn compare(&self, ledger: &Ledger, witness: &str) -> Result<(), Diagnostic> {
        let entries = ledger.entries();
        if let Some(entry) = entries
            .get("")
            .and_then(|hosts| hosts.get(Ledger::CONTROLLER))
            && let Entry::Unusable(Answer::Failed(failure)) = &*lock(entry)
        {
            return Err(self.refusal(&failure.to_string()));
        }
        let sealed = self.hosts.get(witness).map(|seals| &*seals.controller);
        if Some(&*seal(&ledger.known_key(witness)?, of_controller(ledger))) != sealed {
            return Err(self.refusal("the orchestration no longer renders to the same steps"));
        }
        for (host, seals) in &self.hosts {
            let departure = |(path, planned): (&String, &StepSeals)| {
                let now = || {
                    let entry = entries.get(path).and_then(|hosts| hosts.get(host));
                    let entry = lock(entry.ok_or("it no longer matches its target")?);
                    let key = ledger.known_key(host);
                    let now = StepSeals::of(key.as_deref().unwrap_or_default(), &entry)?;
                    let is_same =
                        key.is_ok_and(|key| seal(&key, self.head.fingerprint()) == seals.head);
                    is_same
                        .then_some(now)
                        .ok_or("it is not the machine that the plan was saved for".to_owned())
                };
                now().map_or_else(Some, |now| now.departure_from(planned))
            };
            if let Some(why) = seals.steps.iter().find_map(departure) {
                ledger.refuse(
                    host,
                    Diagnostic::new("refused by the plan, with nothing changed", why),
                );
            }
        }
        Ok(())
    }
}
