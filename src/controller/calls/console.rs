//! The functions of `salina run`.

use std::time::Duration;

use super::minion::{MineGet, NoOp};
use super::states::Names;
use super::{Function, Site};
use crate::declare::{Arguments, Call, Extra};
use crate::value::{Map, Value};
use crate::{arguments, map};

pub enum Command {
    ClearGitLock(ClearGitLock),
    DirList(Listing),
    Envs(Envs),
    FileList(Listing),
    Update(Update),
    UpdateGitPillar(UpdateGitPillar),
    ListJobs(ListJobs),
    LookupJid(LookupJid),
    ClearPillarCache(ClearPillarCache),
    ShowPillar(ShowPillar),
    WhoCanRead(WhoCanRead),
    Doc(Doc),
    Orchestrate(Orchestrate),
    MineGet(MineGet),
    Up(Hosts),
    Down(Hosts),
    Status(Hosts),
    CachedGrains(Hosts),
    Sleep(Sleep),
    Nothing,
}

pub(super) fn functions() -> Vec<Function> {
    vec![
        entry("cache.clear_git_lock", Command::ClearGitLock),
        entry("fileserver.dir_list", Command::DirList),
        entry("fileserver.envs", Command::Envs),
        entry("fileserver.file_list", Command::FileList),
        entry("fileserver.update", Command::Update),
        entry("git_pillar.update", Command::UpdateGitPillar),
        entry("jobs.list_jobs", Command::ListJobs),
        entry("jobs.lookup_jid", Command::LookupJid),
        entry("pillar.clear_pillar_cache", Command::ClearPillarCache),
        entry("pillar.show_pillar", Command::ShowPillar),
        entry("pillar.who_can_read", Command::WhoCanRead),
        entry("sys.doc", Command::Doc),
        entry("state.orchestrate", Command::Orchestrate),
        entry("state.orch", Command::Orchestrate),
        entry("mine.get", Command::MineGet),
        entry("manage.up", Command::Up),
        entry("manage.down", Command::Down),
        entry("manage.status", Command::Status),
        entry("cache.grains", Command::CachedGrains),
        entry("test.sleep", Command::Sleep),
        entry("mine.update", |_: NoOp| Command::Nothing),
        entry("saltutil.sync_all", |_: NoOp| Command::Nothing),
    ]
}

fn entry<A: Arguments + 'static>(name: &str, command: fn(A) -> Command) -> Function {
    let parse = Box::new(move |call| A::parse(call).map(command));
    Function::new(name, A::SIGNATURE, Site::Console(parse))
}

arguments! {
    /// Removes the lock files that a killed git left behind. The next fetch would do so too.
    ///
    /// ```sh
    /// salina run cache.clear_git_lock gitfs type=update
    /// ```
    pub struct ClearGitLock {
        /// `gitfs` or `git_pillar`.
        pub role: String,
        /// Only the remotes whose URL holds this.
        pub remote: String = "",
    }
    ignores ["type"]
}

arguments! {
    /// Lists the files, or the folders, of an environment.
    ///
    /// ```sh
    /// salina run fileserver.file_list saltenv=qa
    /// ```
    pub struct Listing {
        /// The environment.
        pub saltenv: String = "base",
        /// Only those of these back ends, such as `roots` or `gitfs`.
        pub backend: Option<String>,
    }
}

arguments! {
    /// Lists the environments of the state tree.
    ///
    /// ```sh
    /// salina run fileserver.envs
    /// ```
    pub struct Envs {
        /// Only those of these back ends, such as `roots` or `gitfs`.
        pub backend: Option<String>,
    }
    lacks ["sources"]
}

arguments! {
    /// Fetches every gitfs remote now. It fails if any cannot be reached.
    ///
    /// ```sh
    /// salina run fileserver.update
    /// ```
    pub struct Update {
        /// Only these back ends. `roots` needs no update.
        pub backend: Option<String>,
    }
    lacks ["remotes"]
}

arguments! {
    /// Fetches every remote of the `git` pillar now. It fails if any cannot be reached.
    ///
    /// ```sh
    /// salina run git_pillar.update
    /// ```
    pub struct UpdateGitPillar {}
    lacks ["branch", "repo"]
}

arguments! {
    /// Lists the jobs in the history, oldest first.
    ///
    /// ```sh
    /// salina run jobs.list_jobs 'search_function=state.*' --out=table
    /// ```
    pub struct ListJobs {
        /// Only those whose function matches one of these globs.
        pub search_function: Vec<String>,
        /// Only those whose target, as it was written, matches one of these globs.
        pub search_target: Vec<String>,
    }
    ignores ["display_progress"]
    lacks ["ext_source", "outputter", "search_metadata", "start_time", "end_time"]
}

arguments! {
    /// Shows a job's results again, with its secrets masked.
    ///
    /// ```sh
    /// salina run jobs.lookup_jid 20260114093000123456 --out=summary
    /// ```
    pub struct LookupJid {
        /// The job's ID.
        pub jid: String,
    }
    ignores ["display_progress", "missing", "returned"]
    lacks ["ext_source"]
}

arguments! {
    /// Empties the pillar cache.
    ///
    /// ```sh
    /// salina run pillar.clear_pillar_cache 'web*'
    /// ```
    pub struct ClearPillarCache {
        /// Only for the IDs that match this shell pattern.
        pub minion: String = "*",
    }
    ignores ["pillarenv", "saltenv"]
}

arguments! {
    /// Compiles a host's pillar from the grains that its last run cached.
    ///
    /// ```sh
    /// salina run pillar.show_pillar web1 os=Debian pillarenv=prod
    /// ```
    pub struct ShowPillar {
        /// The host's ID. It need not be in the roster.
        pub minion: String = "*",
        /// Grains to lay over the cached ones.
        pub grains: Extra,
        /// The only pillar environment to read.
        pub pillarenv: Option<String>,
        /// The state environment.
        pub saltenv: Option<String>,
    }
}

arguments! {
    /// Lists the hosts whose pillar holds a key, and shows no value.
    ///
    /// ```sh
    /// salina run pillar.who_can_read db:password 'expect=db*'
    /// ```
    pub struct WhoCanRead {
        /// The key, with colons between its levels.
        pub key: String,
        /// Fails if a host outside this glob, list or compound expression holds the key, or may.
        pub expect: Option<String>,
    }
}

arguments! {
    /// Shows the arguments of states and functions, with an example. With no name, lists them all.
    ///
    /// ```sh
    /// salina run sys.doc file.managed
    /// ```
    pub struct Doc {
        /// A state or function, a module such as `pkg`, or a glob.
        pub name: Option<String>,
    }
}

arguments! {
    /// Runs an orchestration: its `salt` states on other hosts, and its other states on this machine.
    ///
    /// ```sh
    /// salina run state.orchestrate orch.release test=True
    /// ```
    pub struct Orchestrate {
        /// SLS names, with commas between them.
        pub mods: Names,
        /// The environment to take them from.
        pub saltenv: Option<String>,
        /// Previews every step, and changes nothing.
        pub test: Option<bool>,
        /// SLS names with commas between them, or a list of `sls:` and `id:` entries.
        pub exclude: Names,
        /// Data to merge over the pillar of the orchestration. A step passes on only what it names.
        pub pillar: Map,
        /// The only environment to take that pillar from.
        pub pillarenv: Option<String>,
    }
    lacks ["pillar_enc", "orchestration_jid"]
}

arguments! {
    /// `manage.up` lists the hosts that answer a login, `manage.down` the others, and
    /// `manage.status` both. `cache.grains` gives the grains that each last reported.
    ///
    /// ```sh
    /// salina run manage.down 'tgt=web*'
    /// ```
    pub struct Hosts {
        /// Which hosts, by the roster and their cached grains.
        pub tgt: Value = "*",
        /// The kind of target, such as `grain` or `compound`.
        pub tgt_type | "expr_form": String = "glob",
    }
    ignores ["timeout", "gather_job_timeout", "output"]
    lacks ["removekeys"]
}

arguments! {
    /// Waits, as a step of an orchestration may have to.
    ///
    /// ```sh
    /// salina run test.sleep 5
    /// ```
    pub struct Sleep {
        /// For how many seconds.
        pub s_time: Duration = Duration::from_secs(10),
    }
}

impl Orchestrate {
    /// As `state.sls` takes them.
    pub fn into_call(self) -> Call {
        let mut named = map! {
            "mods" => self.mods.texts().join(","),
            "saltenv" => self.saltenv,
            "test" => self.test,
            "exclude" => self.exclude.0,
            "pillar" => self.pillar,
            "pillarenv" => self.pillarenv,
        };
        named.retain(|name, value| value.is_truthy() || (name == "test" && !value.is_null()));
        Call::named(named)
    }
}
