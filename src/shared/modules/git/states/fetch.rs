//! Bringing an existing repository's remote, tags and refs up to date.

use super::checkout::{Checkout, Log};
use super::remote::{Kind, Refs, Wanted};
use crate::refuse;
use crate::system::http::redacted;
use crate::system::{Act, Observe, Result};
use crate::value::Map;
use crate::value::pattern::glob;

const TAGS: &str = "refs/tags/";

/// How a repository differs from its remote, its checkout aside.
pub struct Drift {
    /// The remote's URL, if it has such a remote.
    old_url: Option<String>,
    pub has_wrong_url: bool,
    new_tags: Vec<String>,
    stale_tags: Vec<String>,
    /// Whether the wanted revision, or in a bare repository any branch, is yet to be fetched.
    pub is_behind: bool,
}

impl Drift {
    pub fn observe(
        machine: &Observe,
        checkout: &Checkout,
        local: &Refs,
        wanted: Option<&Wanted>,
    ) -> Result<Self> {
        let (Checkout { state, git, .. }, remote) = (checkout, &checkout.remote_refs);
        let setting = format!("remote.{}.url", state.remote);
        let old_url = git.ask(machine, &["config", "--get", &setting])?;
        let tags_only_in = |one: &Refs, other: &Refs| -> Vec<String> {
            let is_missing = |tag: &&str| other.commit(&format!("{TAGS}{tag}")).is_none();
            one.below(TAGS).filter(is_missing).map(Into::into).collect()
        };
        let mut new_tags = tags_only_in(remote, local);
        new_tags.retain(|tag| checkout.fetches_all_tags() && glob(&state.refspec_tag, tag));
        let mut stale_tags = tags_only_in(local, remote);
        stale_tags.retain(|_| state.syncs_tags());
        let has = |name: String, commit: Option<&str>| local.commit(&name) == commit;
        let is_current = match wanted {
            Some(wanted) => match (&wanted.upstream, wanted.kind) {
                (Some(upstream), _) => {
                    has(format!("refs/remotes/{upstream}"), Some(&wanted.commit))
                }
                (None, Kind::Tag) => has(format!("{TAGS}{}", state.rev()), Some(&wanted.commit)),
                (None, _) => git.commit(machine, &wanted.commit)?.is_some(),
            },
            None => {
                let branches = remote.below("refs/heads/");
                let branches = branches.filter(|branch| glob(&state.refspec_branch, branch));
                let mut names = branches.map(|branch| format!("refs/heads/{branch}"));
                !state.is_bare() || names.all(|name| has(name.clone(), remote.commit(&name)))
            }
        };
        Ok(Self {
            has_wrong_url: old_url.as_deref() != Some(&state.name),
            old_url,
            new_tags,
            stale_tags,
            is_behind: !is_current,
        })
    }

    pub fn is_none(&self) -> bool {
        !self.has_wrong_url && !self.is_behind && self.tag_changes().is_empty()
    }

    fn needs_fetch(&self) -> bool {
        self.is_behind || !self.new_tags.is_empty()
    }

    pub fn tag_changes(&self) -> Map {
        let lists = [
            ("new_tags", &self.new_tags),
            ("deleted_tags", &self.stale_tags),
        ];
        let lists = lists.into_iter().filter(|(_, tags)| !tags.is_empty());
        lists.map(|(key, tags)| (key, tags.clone())).collect()
    }

    /// What becomes of the remote's URL, worded to follow "Remote 'origin'".
    fn url_change(&self, url: &str) -> String {
        match &self.old_url {
            Some(old) => format!("changed from {} to {url}", redacted(old)),
            None => format!("set to {url}"),
        }
    }

    pub fn preview(&self, checkout: &Checkout, log: &mut Log) {
        let (remote, (url, _)) = (&checkout.state.remote, checkout.state.shown());
        if self.has_wrong_url {
            let change = self.url_change(&url);
            log.step(format!("Remote '{remote}' would be {change}"));
        }
        if self.needs_fetch() {
            log.step(format!("Remote '{remote}' would be fetched"));
        }
    }

    pub fn mend(
        &self,
        machine: &Act,
        checkout: &Checkout,
        wanted: Option<&Wanted>,
        log: &mut Log,
    ) -> Result<()> {
        let Checkout { state, git, .. } = checkout;
        let (remote, (url, _)) = (&state.remote, state.shown());
        if self.has_wrong_url {
            let verb = self.old_url.as_ref().map_or("add", |_| "set-url");
            git.run(machine, &["remote", verb, "--", remote, &state.name])?;
            log.step(format!("Remote '{remote}' {}", self.url_change(&url)));
            if self.old_url.is_none() {
                log.changes.insert("new", format!("{url} => {remote}"));
            }
        }
        if !self.stale_tags.is_empty() {
            git.command(machine, &["tag", "--delete", "--"])
                .args(&self.stale_tags)
                .run(machine)?;
            let tags = self.stale_tags.join(", ");
            log.step(format!(
                "The following tags were removed from the local checkout: {tags}"
            ));
            log.changes.insert("deleted_tags", self.stale_tags.clone());
        }
        if self.needs_fetch() {
            // What a checkout has noted of another repository's branches is worth nothing.
            let is_other = self.has_wrong_url && !state.is_bare();
            let force = (state.force_fetch || is_other).then_some("--force");
            let fetch = git.command(machine, &["fetch"]).args(force).arg(remote);
            let refspecs = checkout.refspecs(wanted, &self.new_tags);
            let output = fetch.args(refspecs).attempt(machine)?;
            if !output.succeeded() {
                refuse!(
                    "Fetch failed. Set 'force_fetch' to True to force the fetch if the failure was \
                     due to not being able to fast-forward. Output of the fetch command follows:\n\n{}",
                    output.complaint()
                );
            }
            // The branches that a shallow clone follows need not lead to it.
            if let Some(wanted) = wanted
                && git.commit(machine, &wanted.commit)?.is_none()
            {
                let fetch = git.command(machine, &["fetch", "--", remote, state.rev()]);
                fetch.attempt(machine)?;
            }
            log.step(format!("{url} was fetched, resulting in updated refs"));
            log.changes.extend(self.tag_changes());
        }
        Ok(())
    }
}

impl Checkout {
    /// All tags would bring all history into a shallow clone.
    fn fetches_all_tags(&self) -> bool {
        self.state.fetch_tags && self.state.depth.is_none()
    }

    /// None leaves the choice to the remote's own settings.
    fn refspecs(&self, wanted: Option<&Wanted>, new_tags: &[String]) -> Vec<String> {
        let state = &self.state;
        let branches = |glob: &str| match state.is_bare() {
            true => format!("refs/heads/{glob}:refs/heads/{glob}"),
            false => format!("refs/heads/{glob}:refs/remotes/{}/{glob}", state.remote),
        };
        let tags = |glob: &str| format!("+{TAGS}{glob}:{TAGS}{glob}");
        match wanted.map(|wanted| wanted.kind) {
            _ if state.mirror => Vec::new(),
            _ if self.fetches_all_tags() && state.syncs_tags() => {
                vec![branches(&state.refspec_branch), tags(&state.refspec_tag)]
            }
            // By name, so that a local tag that differs from the remote's stays where it is.
            kind if self.fetches_all_tags() => {
                let wanted = (kind == Some(Kind::Tag)).then_some(state.rev());
                let others = new_tags.iter().map(String::as_str);
                let names = others.filter(|tag| Some(*tag) != wanted).chain(wanted);
                let branches = branches(&state.refspec_branch);
                [branches].into_iter().chain(names.map(tags)).collect()
            }
            Some(Kind::Tag) => vec![tags(state.rev())],
            Some(Kind::Branch) => vec![branches(state.rev())],
            None => vec![branches(&state.refspec_branch)],
            Some(Kind::Head | Kind::Commit) => Vec::new(),
        }
    }
}
