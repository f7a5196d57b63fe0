//! `salina run`: what `salt-run` does. None of it contacts a host.

use super::{Invocation, reference};
use crate::check;
use crate::config::{self, Config};
use crate::declare::{Arguments, Call, Extra, Signature};
use crate::diagnostic::Diagnostic;
use crate::fileserver::FileServer;
use crate::fileserver::git::{Gitfs, Remote};
use crate::jobs::history::PastJob;
use crate::pillar;
use crate::render::Facts;
use crate::value::pattern::glob;
use crate::value::suggest::did_you_mean;
use crate::value::{Map, Value};
use crate::visit::{self, grain_cache};
use crate::{arguments, map};

type Answer<T = Value> = Result<T, Vec<Diagnostic>>;

struct Runner {
    name: &'static str,
    signature: &'static Signature,
    run: fn(&Invocation, Call) -> Answer<()>,
}

/// With `shows`, the function prints for itself. Otherwise it returns a value.
macro_rules! runner {
    ($name:literal, shows $run:path: $arguments:ty) => {
        runner!(@new $name, $arguments, $run)
    };
    ($name:literal, $run:path: $arguments:ty) => {
        runner!(@new $name, $arguments, |invocation: &Invocation, asked| -> Answer<()> {
            invocation.output.value(&$run(&invocation.config, asked)?);
            Ok(())
        })
    };
    (@new $name:literal, $arguments:ty, $run:expr) => {
        Runner {
            name: $name,
            signature: <$arguments>::SIGNATURE,
            run: |invocation, call| {
                let unfit = |error| Diagnostic::new(concat!("cannot run ", $name), error);
                let run = $run;
                run(invocation, <$arguments>::parse(call).map_err(unfit)?)
            },
        }
    };
}

const RUNNERS: &[Runner] = &[
    runner!("cache.clear_git_lock", clear_git_lock: ClearGitLock),
    runner!("fileserver.dir_list", dir_list: Listing),
    runner!("fileserver.envs", envs: Envs),
    runner!("fileserver.file_list", file_list: Listing),
    runner!("fileserver.update", update: Update),
    runner!("git_pillar.update", update_git_pillar: UpdateGitPillar),
    runner!("jobs.list_jobs", list_jobs: ListJobs),
    runner!("jobs.lookup_jid", shows lookup_jid: LookupJid),
    runner!("pillar.clear_pillar_cache", clear_pillar_cache: ClearPillarCache),
    runner!("pillar.show_pillar", shows show_pillar: ShowPillar),
    runner!("pillar.who_can_read", shows who_can_read: WhoCanRead),
    runner!("sys.doc", shows reference::show: reference::Doc),
];

pub(super) fn run(invocation: &Invocation, function: &str, call: Call) -> Answer<()> {
    if let Some(runner) = RUNNERS.iter().find(|runner| runner.name == function) {
        return (runner.run)(invocation, call);
    }
    let names: Vec<_> = RUNNERS.iter().map(|runner| runner.name).collect();
    let cause = format!("`salina run` has {}", names.join(", "));
    Err(Diagnostic::new(format!("cannot run {function}"), cause)
        .hint(did_you_mean(function, names))
        .into())
}

pub fn signatures() -> impl Iterator<Item = (&'static str, &'static Signature)> {
    RUNNERS.iter().map(|runner| (runner.name, runner.signature))
}

/// The state tree, or the part of it that the named back ends serve.
fn file_server(config: &Config, backends: Option<String>) -> Result<FileServer, Diagnostic> {
    let mut config = config.clone();
    if let Some(names) = backends {
        config
            .opts
            .insert("fileserver_backend", names.split(',').collect::<Value>());
    }
    FileServer::states(&config)
}

fn gitfs_remotes(config: &Config) -> Result<Vec<Remote>, Diagnostic> {
    Ok(Gitfs::all(config)?
        .into_iter()
        .map(|gitfs| gitfs.remote)
        .collect())
}

arguments! {
    /// Lists the environments of the state tree.
    ///
    /// ```sh
    /// salina run fileserver.envs
    /// ```
    struct Envs {
        /// Only those of these back ends, such as `roots` or `gitfs`.
        backend: Option<String>,
    }
    lacks ["sources"]
}

fn envs(config: &Config, asked: Envs) -> Answer {
    let files = file_server(config, asked.backend)?;
    let mut names = files.environments();
    names.sort();
    files.check("base")?;
    Ok(names.into())
}

arguments! {
    /// Lists the files, or the folders, of an environment.
    ///
    /// ```sh
    /// salina run fileserver.file_list saltenv=qa
    /// ```
    struct Listing {
        /// The environment.
        saltenv: String = "base",
        /// Only those of these back ends, such as `roots` or `gitfs`.
        backend: Option<String>,
    }
}

impl Listing {
    fn list(self, config: &Config, list: fn(&FileServer, &str) -> Vec<String>) -> Answer {
        let files = file_server(config, self.backend)?;
        files.check(&self.saltenv)?;
        if !files.has_environment(&self.saltenv) {
            let cause = files.describe_roots(&self.saltenv);
            return Err(Diagnostic::new("cannot list the state tree", cause).into());
        }
        Ok(list(&files, &self.saltenv).into())
    }
}

fn file_list(config: &Config, asked: Listing) -> Answer {
    asked.list(config, FileServer::list_files)
}

fn dir_list(config: &Config, asked: Listing) -> Answer {
    asked.list(config, FileServer::list_folders)
}

arguments! {
    /// Fetches every gitfs remote now. It fails if any cannot be reached.
    ///
    /// ```sh
    /// salina run fileserver.update
    /// ```
    struct Update {
        /// Only these back ends. `roots` needs no update.
        backend: Option<String>,
    }
    lacks ["remotes"]
}

fn update(config: &Config, asked: Update) -> Answer {
    let wants_git = asked.backend.is_none_or(|names| names.contains("git"));
    fetch_all(&if wants_git {
        gitfs_remotes(config)?
    } else {
        Vec::new()
    })
}

arguments! {
    /// Fetches every remote of the `git` pillar now. It fails if any cannot be reached.
    ///
    /// ```sh
    /// salina run git_pillar.update
    /// ```
    struct UpdateGitPillar {}
    lacks ["branch", "repo"]
}

fn update_git_pillar(config: &Config, _: UpdateGitPillar) -> Answer {
    fetch_all(&pillar::git_remotes(config)?)
}

fn fetch_all(remotes: &[Remote]) -> Answer {
    let errors: Vec<_> = remotes
        .iter()
        .filter_map(|remote| remote.mirror.update().err())
        .collect();
    if errors.is_empty() {
        Ok(true.into())
    } else {
        Err(errors)
    }
}

arguments! {
    /// Removes the lock files that a killed git left behind. The next fetch would do so too.
    ///
    /// ```sh
    /// salina run cache.clear_git_lock gitfs type=update
    /// ```
    struct ClearGitLock {
        /// `gitfs` or `git_pillar`.
        role: String,
        /// Only the remotes whose URL holds this.
        remote: String = "",
    }
    ignores ["type"]
}

fn clear_git_lock(config: &Config, asked: ClearGitLock) -> Answer {
    let remotes = match asked.role.as_str() {
        "gitfs" => gitfs_remotes(config)?,
        "git_pillar" => pillar::git_remotes(config)?,
        other => {
            let cause = format!("the role must be gitfs or git_pillar, not `{other}`");
            return Err(Diagnostic::new("cannot run cache.clear_git_lock", cause).into());
        }
    };
    let mut cleared = Vec::new();
    for Remote { mirror, .. } in remotes
        .iter()
        .filter(|remote| remote.mirror.shown().contains(&asked.remote))
    {
        cleared.extend(mirror.clear_locks()?.iter().map(|path| config::shown(path)));
    }
    Ok(match cleared.is_empty() {
        true => "No locks were removed".into(),
        false => map! {"cleared" => cleared}.into(),
    })
}

arguments! {
    /// Empties the pillar cache.
    ///
    /// ```sh
    /// salina run pillar.clear_pillar_cache 'web*'
    /// ```
    struct ClearPillarCache {
        /// Only for the IDs that match this shell pattern.
        minion: String = "*",
    }
    ignores ["pillarenv", "saltenv"]
}

fn clear_pillar_cache(config: &Config, asked: ClearPillarCache) -> Answer {
    let cleared = pillar::clear_cache_matching(config, &asked.minion);
    cleared.map_err(|error| Diagnostic::new("cannot clear the pillar cache", error))?;
    Ok(true.into())
}

arguments! {
    /// Compiles a host's pillar from the grains that its last run cached.
    ///
    /// ```sh
    /// salina run pillar.show_pillar web1 os=Debian pillarenv=prod
    /// ```
    struct ShowPillar {
        /// The host's ID. It need not be in the roster.
        minion: String = "*",
        /// Grains to lay over the cached ones.
        grains: Extra,
        /// The only pillar environment to read.
        pillarenv: Option<String>,
        /// The state environment.
        saltenv: Option<String>,
    }
}

fn show_pillar(invocation: &Invocation, asked: ShowPillar) -> Answer<()> {
    let (config, id) = (&invocation.config, asked.minion);
    let (trees, roster) = invocation.load()?;
    let listed = roster.targets().iter().find(|target| target.id == id);
    let cached = listed.and_then(|target| grain_cache::load(config, target));
    let cached = cached.or_else(|| grain_cache::load_by_id(config, &id));
    let mut grains = cached.unwrap_or_else(|| {
        log::warn!("no grains are cached for {id}; any run on it caches them");
        map! {"fqdn" => &id}
    });
    grains.extend(asked.grains.0);
    grains.insert("id", &id);
    let opts: Map = asked.saltenv.iter().map(|name| ("saltenv", name)).collect();
    let facts = Facts {
        id,
        grains,
        opts,
        ..Facts::default()
    };
    let request = pillar::Request {
        pillarenv: asked.pillarenv,
        ..pillar::Request::offline()
    };
    let outside = visit::offline_outside(trees.states);
    let pillar = trees.pillars.compile(facts, &request, outside)?;
    invocation.output.value(&pillar.into());
    Ok(())
}

arguments! {
    /// Lists the hosts whose pillar holds a key, and shows no value.
    ///
    /// ```sh
    /// salina run pillar.who_can_read db:password 'expect=db*'
    /// ```
    struct WhoCanRead {
        /// The key, with colons between its levels.
        key: String,
        /// Fails if a host outside this glob, list or compound expression holds the key, or may.
        expect: Option<String>,
    }
}

fn who_can_read(invocation: &Invocation, asked: WhoCanRead) -> Answer<()> {
    let (trees, roster) = invocation.load()?;
    let readers = check::who_can_read(&trees, &roster, &asked.key, asked.expect.as_deref())?;
    invocation.output.value(&readers.hosts.into());
    if readers.faults.is_empty() {
        Ok(())
    } else {
        Err(readers.faults)
    }
}

arguments! {
    /// Lists the jobs in the history, oldest first.
    ///
    /// ```sh
    /// salina run jobs.list_jobs 'search_function=state.*' --out=table
    /// ```
    struct ListJobs {
        /// Only those whose function matches one of these globs.
        search_function: Vec<String>,
        /// Only those whose target, as it was written, matches one of these globs.
        search_target: Vec<String>,
    }
    ignores ["display_progress"]
    lacks ["ext_source", "outputter", "search_metadata", "start_time", "end_time"]
}

fn list_jobs(config: &Config, asked: ListJobs) -> Answer {
    let fits = |summary: &Map, field, globs: &[String]| {
        globs.is_empty()
            || globs
                .iter()
                .any(|pattern| glob(pattern, summary.get_str(field).unwrap_or_default()))
    };
    let jobs = PastJob::all(config)
        .into_iter()
        .map(|job| (job.jid.clone(), job.summary()));
    let wanted = jobs.filter(|(_, summary)| {
        fits(summary, "Function", &asked.search_function)
            && fits(summary, "Target", &asked.search_target)
    });
    Ok(Map::from_iter(wanted).into())
}

arguments! {
    /// Shows a job's results again, with its secrets masked.
    ///
    /// ```sh
    /// salina run jobs.lookup_jid 20260114093000123456 --out=summary
    /// ```
    struct LookupJid {
        /// The job's ID.
        jid: String,
    }
    ignores ["display_progress", "missing", "returned"]
    lacks ["ext_source"]
}

fn lookup_jid(invocation: &Invocation, asked: LookupJid) -> Answer<()> {
    invocation
        .output
        .answers(&PastJob::find(&invocation.config, &asked.jid)?.answers());
    Ok(())
}
