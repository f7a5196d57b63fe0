//! What Salt accepts without a word, and is seldom what was meant.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::sync::{Arc, Weak};

use indexmap::IndexMap;

use super::GivenGrains;
use super::host::Checked;
use crate::diagnostic::Diagnostic;
use crate::matcher::{Kind, Known, Matcher, Subject};
use crate::roster::{Roster, Target};
use crate::top::{self, TopFile};
use crate::visit::{Offline, Trees};

/// Keys are small, and are rarely found further into a file than this.
const SEARCHED_BYTES: u64 = 1 << 20;

/// The targets of the top files, as those have rendered for any host.
#[derive(Default)]
pub struct Written {
    /// By file and expression, each with whether it is the pillar's.
    targets: IndexMap<(String, String), (Arc<top::Target>, bool)>,
    /// Each weak pointer keeps its address from being used again.
    files: HashMap<*const TopFile, Weak<TopFile>>,
}

impl Written {
    pub fn add(&mut self, checked: &Checked) {
        let of_states = checked.state_tops.iter().map(|top| (top, false));
        for (file, is_pillar) in of_states.chain(checked.pillar_tops.iter().map(|top| (top, true)))
        {
            if (self.files.insert(Arc::as_ptr(file), Arc::downgrade(file))).is_some() {
                continue;
            }
            for target in file.sections.values().flat_map(|section| section.values()) {
                let key = (target.shown.clone(), target.expression.clone());
                (self.targets.entry(key)).or_insert_with(|| (target.clone(), is_pillar));
            }
        }
    }
}

pub fn find(
    trees: &Trees,
    roster: &Roster,
    written: &Written,
    given: &GivenGrains,
) -> Vec<Diagnostic> {
    let with_grains = |target: &Target| {
        let mut target = target.clone();
        target.grains = given
            .of(&target.id)
            .into_iter()
            .chain(target.grains)
            .collect();
        target
    };
    let assumed: Vec<_> = roster.targets().iter().map(with_grains).collect();
    let hosts: Vec<_> = assumed
        .iter()
        .map(|target| Offline::new(trees, target))
        .collect();

    let mut places = HashMap::<_, Vec<_>>::new();
    for (at, target) in assumed.iter().enumerate() {
        places.entry(&*target.id).or_default().push(at);
    }

    let mut traps = Vec::new();
    for ((shown, expression), (target, is_pillar)) in &written.targets {
        let Some(matcher) = target.matcher(&trees.config) else {
            continue;
        };
        let kind = (target.option("match")).and_then(|it| Kind::named(&it.to_string()).ok());
        let candidates: Vec<_> = match matcher.only_ids() {
            Some(ids) => ids
                .iter()
                .filter_map(|id| places.get(id))
                .flatten()
                .copied()
                .collect(),
            None => (0..hosts.len()).collect(),
        };
        let trap = |cause: String, hint: &str| {
            let fault = Diagnostic::new(shown, cause).at_line(target.line());
            fault.hint(hint.to_owned())
        };
        let is_like_grain = |word: &str| word.contains(':') && !word.contains('@');
        if matches!(kind, None | Some(Kind::Compound))
            && expression.split(' ').next().is_some_and(is_like_grain)
        {
            let cause =
                format!("`{expression}` looks like a grain, and is matched against host IDs");
            traps.push(trap(
                cause,
                "add `- match: grain` under it, or write `G@` in front",
            ));
        } else if candidates
            .iter()
            .all(|at| matcher.judge(&hosts[*at]) == Some(false))
        {
            traps.push(trap(
                format!("`{expression}` matches no host in the roster"),
                "mend it, or remove it",
            ));
        }
        let granted = candidates.iter().filter(|_| *is_pillar);
        let claimed = claimed_grains(matcher, granted.map(|at| &roster.targets()[*at]));
        if !claimed.is_empty() {
            let names = Vec::from_iter(claimed).join("`, `");
            let cause = format!(
                "`{expression}` grants pillar on the grain `{names}`, which a host can claim for itself"
            );
            traps.push(trap(
                cause,
                "match on the ID, or set the grain for every host in the roster",
            ));
        }
    }
    traps.extend(private_keys(trees));
    traps
}

/// The grains on which a match depends for some host, and that the roster does not fix.
fn claimed_grains<'a>(
    matcher: &Matcher,
    targets: impl Iterator<Item = &'a Target>,
) -> BTreeSet<String> {
    let of_host = |target| {
        let host = Distrusted {
            target,
            asked: RefCell::default(),
        };
        matcher.judge(&host).is_none().then(|| host.asked.take())
    };
    targets.filter_map(of_host).flatten().collect()
}

/// A host of which only the roster's word counts.
struct Distrusted<'a> {
    target: &'a Target,
    asked: RefCell<BTreeSet<String>>,
}

impl Subject for Distrusted<'_> {
    fn id(&self) -> String {
        self.target.id.clone()
    }

    fn grain(&self, top_key: &str) -> Known {
        match self.target.grains.get(top_key) {
            _ if top_key == "id" => Known::Is(self.id().into()),
            Some(value) => Known::Is(value.clone()),
            None => {
                self.asked.borrow_mut().insert(top_key.into());
                Known::Unknown
            }
        }
    }

    fn pillar(&self, _: &str) -> Known {
        Known::Unknown
    }
}

fn private_keys(trees: &Trees) -> Vec<Diagnostic> {
    let files = &trees.states;
    let mut found = Vec::new();
    for environment in files.environments() {
        for file in files
            .list_files(&environment)
            .iter()
            .filter_map(|path| files.find(&environment, path))
        {
            let mut bytes = Vec::new();
            let _ = file
                .open()
                .and_then(|opened| opened.take(SEARCHED_BYTES).read_to_end(&mut bytes));
            let fault = |line| {
                let fault = Diagnostic::new(
                    &file.shown,
                    "a private key is in the state tree, which any host's states can read",
                );
                fault
                    .at_line(line)
                    .hint("move it to the pillar, and use `contents_pillar`".to_owned())
            };
            found.extend(line_of_private_key(&String::from_utf8_lossy(&bytes)).map(fault));
        }
    }
    found
}

/// A header with no key after it, as in a template or an example, does not count.
fn line_of_private_key(text: &str) -> Option<usize> {
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let is_material = |line: &&str| {
        line.len() >= 40
            && line
                .bytes()
                .all(|c| c.is_ascii_alphanumeric() || b"+/=".contains(&c))
    };
    let starts_key = |at: &usize| {
        lines[*at].contains("-----BEGIN ")
            && lines[*at].contains("PRIVATE KEY")
            && lines[at + 1..].iter().take(5).any(is_material)
    };
    (0..lines.len()).find(starts_key).map(|index| index + 1)
}
