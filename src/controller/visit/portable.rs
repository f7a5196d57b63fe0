//! `salina bundle`: one executable that applies a host's states with no controller.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use super::calls::{Calls, Side};
use super::state_functions::{Compiled, compile, refuse_steps};
use super::{Failure, Offline, Trees, absent, claims, with_roster_grains};
use crate::calls::states::{StateJob, is_on, max_parallel};
use crate::compile::bundle::{self, Supplies};
use crate::diagnostic::Diagnostic;
use crate::modules::system::states::is_reboot;
use crate::protocol::{Attachment, Blob, Bundle, BundledState, Edition, RunOptions};
use crate::render::{Facts, HostText, Session, Stage};
use crate::roster::Target;
use crate::runner::offline::format::Manifest;
use crate::secrets::Masker;
use crate::system::passwd::User;
use crate::transport::Runners;
use crate::value::{Map, Value};

/// A review may guess these from the host's ID. What is applied to the host must not.
const FROM_DNS: [&str; 6] = ["fqdn", "host", "domain", "fqdn_ip4", "fqdn_ip6", "fqdns"];
/// Larger content is not searched for secrets, since no result shows it.
const LARGEST_SEARCHED: u64 = 4 << 20;

pub struct Request<'a> {
    pub trees: &'a Trees,
    pub target: &'a Target,
    /// Those of `--grains`.
    pub given: &'a Map,
    pub job: &'a StateJob,
    pub runner_folder: &'a Path,
}

impl Request<'_> {
    /// Gives the number of states.
    pub fn write(&self, file: &mut (impl Write + Seek)) -> Result<usize, Failure> {
        let (config, options) = (&self.trees.config, &self.job.options);
        let mut facts = self.facts();
        let processor = facts
            .grains
            .get_str("cpuarch")
            .map(String::from)
            .unwrap_or_else(|| {
                log::warn!(
                    "{} has no grain `cpuarch`, so the bundle is for this machine's processor",
                    self.target.id
                );
                std::env::consts::ARCH.into()
            });
        let runner = Runners::new(self.runner_folder.into())
            .for_platform(&format!("Linux {processor}"), Edition::Full)?;

        let is_preview = options.is_preview(self.job.goal, config, self.target);
        facts.opts.extend(options.opts(config, is_preview));
        facts.pillar = self.pillar(facts.clone())?;
        let is_preview = is_preview || options.is_frozen_by(&facts);
        let supplies = Supplies::default();
        let bundle = self.bundle(facts, &supplies)?;
        let now = crate::system::clock::now();
        let mut manifest = Manifest {
            id: self.target.id.clone(),
            options: RunOptions {
                started: format!(
                    "{} by {}",
                    now.strftime("%Y-%m-%d %H:%M:%S %Z"),
                    User::current_name()
                ),
                is_preview,
                failhard: options
                    .failhard
                    .unwrap_or(is_on("failhard", config, self.target)),
                max_parallel: max_parallel(config, self.target)?,
                locking: options.locking(),
                journal_folder: self
                    .target
                    .minion_opts
                    .get_str("cachedir")
                    .map(String::from),
                ..RunOptions::default()
            },
            bundle,
            places: BTreeMap::new(),
            secrets: Vec::new(),
        };
        let written = file
            .write_all(runner.plain())
            .and_then(|()| append(&mut manifest, &supplies, file));
        written.map_err(|error| Diagnostic::new("cannot write the bundle", error))?;
        Ok(manifest.bundle.states.len())
    }

    fn facts(&self) -> Facts {
        let mut facts = absent::facts(self.trees, self.target, self.given);
        let pinned = with_roster_grains(self.given.clone(), self.target);
        let cached = Offline::new(self.trees, self.target);
        let is_known = |name: &&str| {
            pinned.contains_key(*name)
                || cached
                    .all_grains()
                    .is_some_and(|all| all.contains_key(*name))
        };
        for name in FROM_DNS.into_iter().filter(|name| !is_known(name)) {
            facts.grains.remove(name);
            facts.deferred_grains.push(name.into());
        }
        Facts {
            host_text: HostText::new(pinned.keys().map(Value::to_string)),
            ..facts
        }
    }

    /// Cached grains are the host's claims, as at a login.
    fn pillar(&self, facts: Facts) -> Result<Map, Failure> {
        let (trees, grains, mut request) = (
            self.trees,
            facts.grains.clone(),
            self.job.options.pillar_request(),
        );
        request.is_offline = true;
        let outside = Calls::new(trees.states.clone(), Side::Absent(Stage::Pillar));
        let draft = trees
            .pillars
            .draft_whole(facts, &request, outside.clone())
            .map_err(Failure::Compile)?;
        refuse_mine(&outside)?;
        claims::vet_grains(&trees.config, self.target, grains, &draft, |_| false)?;
        Ok(draft.release())
    }

    fn bundle(&self, facts: Facts, supplies: &Supplies) -> Result<Bundle, Failure> {
        let outside = Calls::new(self.trees.states.clone(), Side::Absent(Stage::States));
        let session: Session = self.trees.session(facts, outside.clone());
        let empty = || Diagnostic::new("cannot bundle this host's states", "there are none");
        let Compiled::Lowstate(lowstate) = compile(&session, self.job).map_err(Failure::Compile)?
        else {
            return Err(empty().into());
        };
        let course = Some(lowstate.course(None))
            .filter(|course| !course.steps.is_empty())
            .ok_or_else(empty)?;
        let bundle =
            bundle::build(&session, &lowstate, course, supplies).map_err(Failure::Compile)?;
        refuse_mine(&outside)?;
        refuse_steps(&bundle)?;
        let refusal = |state: &BundledState| {
            let what = format!("`{}` of {}", state.id, state.sls);
            Some(Diagnostic::cannot(
                "bundle",
                what,
                need_of(state, supplies)?,
            ))
        };
        let mut faults = Vec::from_iter(bundle.states.iter().filter_map(refusal));
        let python = bundle.python.iter().filter(|_| faults.is_empty());
        faults.extend(Vec::from_iter(python.map(|(file, _)| {
            Diagnostic::cannot("bundle", file, "Python needs the controller")
        })));
        if faults.is_empty() {
            Ok(bundle)
        } else {
            Err(Failure::Compile(faults))
        }
    }
}

fn refuse_mine(outside: &Calls) -> Result<(), Diagnostic> {
    match outside.has_skipped_mine.get() {
        true => Err(Diagnostic::new(
            "cannot bundle this host's states",
            "mine.get needs other hosts",
        )),
        false => Ok(()),
    }
}

/// Why a state cannot run without the controller, if it cannot.
fn need_of(state: &BundledState, supplies: &Supplies) -> Option<String> {
    if is_reboot(state) {
        return Some("only the controller can wait for a reboot and go on with the run".into());
    }
    let (attachments, mentions) = (
        &state.attachments,
        supplies.scope(state.attachments.scope)?.mentions(),
    );
    let sources = || attachments.sources.values();
    let broken = sources().find_map(|source| match source {
        Attachment::Broken(why) => Some(why.clone()),
        _ => None,
    });
    // Of several sources, those after the first that exists are never rendered.
    let is_served = mentions.values().any(|mention| mention.is_alternative)
        && sources().any(|source| matches!(source, Attachment::File(_)));
    let is_late = state.has_late_arguments
        || (!is_served && sources().any(|source| matches!(source, Attachment::Late)));
    let foreign = mentions
        .iter()
        .filter(|_| !is_served)
        .find_map(|(url, mention)| {
            let scheme = url.split_once("://").map_or("file", |(scheme, _)| scheme);
            match scheme {
                "salt" => None,
                "file" => mention.is_template.then(|| {
                    "only the controller can render a template that is on the host".into()
                }),
                _ => Some(format!(
                    "its {scheme}:// source needs the network; put the file in the state tree"
                )),
            }
        });
    let late = "its template has to be rendered on the controller as the state runs: it asks the host, \
                needs a grain that is not known, or comes after a state that changes grains";
    (state.failure.clone().or(broken).or(foreign))
        .or(is_late.then(|| late.into()))
        .or(attachments
            .python
            .is_some()
            .then(|| "Python needs the controller".into()))
        .or(attachments
            .functions
            .first()
            .map(|name| format!("only the controller can answer {name}")))
}

/// Adds the content that does not travel within the bundle, and then the manifest.
fn append(
    manifest: &mut Manifest,
    supplies: &Supplies,
    file: &mut (impl Write + Seek),
) -> io::Result<()> {
    let masker = Masker::new();
    let mut search = |text: &str| {
        manifest
            .secrets
            .extend(masker.secrets_in(text).into_iter().map(String::from))
    };
    for state in &manifest.bundle.states {
        Value::from(vec![state.arguments.clone(), state.controls.clone()]).each_text(&mut search);
        for source in state.attachments.sources.values() {
            let Attachment::File(blob @ Blob { sha256, size, .. }) = source else {
                continue;
            };
            if *size <= LARGEST_SEARCHED {
                let mut bytes = Vec::new();
                supplies.open(blob)?.read_to_end(&mut bytes)?;
                search(&String::from_utf8_lossy(&bytes));
            }
            if !manifest.bundle.blobs.contains_key(sha256) && !manifest.places.contains_key(sha256)
            {
                manifest
                    .places
                    .insert(*sha256, (file.stream_position()?, *size));
                io::copy(&mut supplies.open(blob)?.take(*size), file)?;
            }
        }
    }
    manifest
        .secrets
        .sort_by(|one, other| (other.len(), other).cmp(&(one.len(), one)));
    manifest.secrets.dedup();
    manifest.append_to(file)
}
