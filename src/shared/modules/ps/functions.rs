//! The `ps` functions, whose answers have the names and shapes of Python's psutil.

use std::cmp::Reverse;
use std::time::Duration;
use std::{fs, thread};

use nix::unistd::{SysconfVar, sysconf};

use super::{Process, Stat};
use crate::modules::Function;
use crate::system::passwd::{Entry, User};
use crate::system::text::Commas;
use crate::system::{Error, Observe, Result};
use crate::value::pattern::{Flags, Regex};
use crate::value::{Map, Value};
use crate::{arguments, function, map, refuse};

pub const FUNCTIONS: &[Function] = &[
    function!("ps.pgrep", pgrep: Pgrep),
    function!("ps.top", top: Top),
    function!("ps.proc_info", proc_info: ProcInfo),
];

fn system_constant(name: SysconfVar) -> Option<u64> {
    sysconf(name).ok()??.try_into().ok()
}

/// The numbers on the line that begins with `label`.
fn numbers_after(label: &str, text: &str) -> Vec<u64> {
    let line = text.lines().find_map(|line| line.strip_prefix(label));
    line.unwrap_or_default()
        .split_whitespace()
        .flat_map(str::parse)
        .collect()
}

fn system_number(path: &str, label: &str) -> Option<f64> {
    Some(*numbers_after(label, &fs::read_to_string(path).ok()?).first()? as f64)
}

impl Process {
    fn seconds(&self, at: Stat) -> Option<f64> {
        Some(self.number(at) as f64 / system_constant(SysconfVar::CLK_TCK)? as f64)
    }

    fn ticks_used(&self) -> i64 {
        self.number(Stat::UserTime) + self.number(Stat::SystemTime)
    }

    fn first_numbers(&self, file: &str, labels: &[&str]) -> Option<Vec<u64>> {
        let text = self.text(file)?;
        labels
            .iter()
            .map(|label| numbers_after(label, &text).first().copied())
            .collect()
    }

    /// The real, the effective and the saved one.
    fn ids(&self, label: &str) -> Option<Vec<u64>> {
        Some(numbers_after(label, &self.text("status")?).get(..3)?.into())
    }

    fn uid(&self) -> Option<u32> {
        self.ids("Uid:")?[0].try_into().ok()
    }

    fn link(&self, name: &str) -> Value {
        fs::read_link(self.path(name)).ok().as_deref().into()
    }

    fn status(&self) -> &'static str {
        match self.field(Stat::State) {
            "R" => "running",
            "S" => "sleeping",
            "D" => "disk-sleep",
            "T" => "stopped",
            "t" => "tracing-stop",
            "Z" => "zombie",
            "X" => "dead",
            "I" => "idle",
            "P" => "parked",
            _ => "?",
        }
    }

    fn create_time(&self) -> Option<f64> {
        Some(system_number("/proc/stat", "btime")? + self.seconds(Stat::StartTime)?)
    }

    fn cpu(&self) -> Map {
        map! {
            "user" => self.seconds(Stat::UserTime),
            "system" => self.seconds(Stat::SystemTime),
            "children_user" => self.seconds(Stat::ChildrensUserTime),
            "children_system" => self.seconds(Stat::ChildrensSystemTime),
            "iowait" => self.seconds(Stat::DiskWait),
        }
    }

    /// In bytes.
    fn memory(&self) -> Option<Map> {
        let page = system_constant(SysconfVar::PAGE_SIZE)?;
        let pages = numbers_after("", &self.text("statm")?);
        let [vms, rss, shared, text, lib, data, dirty] = pages.try_into().ok()?;
        let names = ["rss", "vms", "shared", "text", "lib", "data", "dirty"];
        let bytes = [rss, vms, shared, text, lib, data, dirty].map(|pages| pages * page);
        Some(names.into_iter().zip(bytes).collect())
    }

    fn memory_percent(&self) -> Option<f64> {
        let resident = self.memory()?.get("rss")?.as_int()? as f64;
        Some(100.0 * resident / (1024.0 * system_number("/proc/meminfo", "MemTotal:")?))
    }

    fn environment(&self) -> Option<Map> {
        let text = self.text("environ")?;
        Some(
            text.split('\0')
                .filter_map(|pair| pair.split_once('='))
                .collect(),
        )
    }
}

arguments! {
    /// Returns the IDs of the processes whose name holds a text, or `None`.
    ///
    /// ```sh
    /// salina '*' ps.pgrep nginx user=www-data
    /// ```
    struct Pgrep {
        /// The text.
        pattern: String,
        /// Takes only this user's.
        user: Option<String>,
        /// Searches the whole command line.
        full: bool = false,
        /// Reads the text as a regular expression.
        pattern_is_regex: bool = false,
    }
}

fn pgrep(_: &Observe, call: Pgrep) -> Result<Option<Vec<u32>>> {
    let unusable = |error: crate::value::pattern::Error| Error::Refused(error.to_string());
    let regex = call
        .pattern_is_regex
        .then(|| Regex::new(&call.pattern, Flags::default()));
    let regex = regex.transpose().map_err(unusable)?;
    let owner = call.user.as_deref().map(User::id_of);
    let mut found = Vec::new();
    for process in Process::all()? {
        let text = match call.full {
            true => process.command_line().join(" "),
            false => process.name(),
        };
        let matches = match &regex {
            Some(regex) => regex.search(&text).map_err(unusable)?.is_some(),
            None => text.contains(&call.pattern),
        };
        if matches && owner.is_none_or(|uid| uid.is_some() && uid == process.uid()) {
            found.push(process.pid);
        }
    }
    Ok((!found.is_empty()).then_some(found))
}

arguments! {
    /// Returns the processes that use the most processor time over an interval.
    ///
    /// ```sh
    /// salina '*' ps.top 3 interval=1
    /// ```
    struct Top {
        /// How many.
        num_processes: u32 = 5,
        /// Seconds to measure for.
        interval: f64 = 3.0,
    }
}

fn top(_: &Observe, call: Top) -> Result<Vec<Map>> {
    let Ok(interval) = Duration::try_from_secs_f64(call.interval) else {
        refuse!(
            "`interval` must be a number of seconds, not {}",
            call.interval
        );
    };
    let earlier = Process::all()?;
    thread::sleep(interval);
    let measure = |then: Process| {
        let is_same = |now: &Process| now.field(Stat::StartTime) == then.field(Stat::StartTime);
        let now = Process::find(then.pid).filter(is_same)?;
        Some((now.ticks_used() - then.ticks_used(), now))
    };
    let mut measured = Vec::from_iter(earlier.into_iter().filter_map(measure));
    measured.sort_by_key(|(ticks, _)| Reverse(*ticks));
    let describe = |(_, process): (i64, Process)| {
        let line = process.command_line();
        Some(map! {
            "cmd" => if line.is_empty() { Value::from(process.name()) } else { line.into() },
            "user" => User::name_of(process.uid()?),
            "status" => process.status(),
            "pid" => process.pid,
            "create_time" => process.create_time(),
            "cpu" => process.cpu(),
            "mem" => process.memory()?,
        })
    };
    let described = measured.into_iter().filter_map(describe);
    Ok(described.take(call.num_processes as usize).collect())
}

type Attribute = (&'static str, fn(&Process) -> Value);

const IO_COUNTERS: [&str; 6] = [
    "syscr:",
    "syscw:",
    "read_bytes:",
    "write_bytes:",
    "rchar:",
    "wchar:",
];
const SWITCHES: [&str; 2] = ["voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:"];

const ATTRIBUTES: &[Attribute] = &[
    ("cmdline", |it| it.command_line().into()),
    ("cpu_num", |it| it.number(Stat::Processor).into()),
    ("cpu_times", |it| it.cpu().values().collect()),
    ("create_time", |it| it.create_time().into()),
    ("cwd", |it| it.link("cwd")),
    ("environ", |it| it.environment().into()),
    ("exe", |it| it.link("exe")),
    ("gids", |it| it.ids("Gid:").into()),
    ("io_counters", |it| {
        it.first_numbers("io", &IO_COUNTERS).into()
    }),
    ("memory_info", |it| {
        it.memory().map(|all| Value::from_iter(all.values())).into()
    }),
    ("memory_percent", |it| it.memory_percent().into()),
    ("name", |it| it.name().into()),
    ("nice", |it| it.number(Stat::Nice).into()),
    ("num_ctx_switches", |it| {
        it.first_numbers("status", &SWITCHES).into()
    }),
    ("num_fds", |it| it.descriptors().map(|all| all.len()).into()),
    ("num_threads", |it| it.number(Stat::Threads).into()),
    ("pid", |it| it.pid.into()),
    ("ppid", |it| it.number(Stat::Parent).into()),
    ("status", |it| it.status().into()),
    ("uids", |it| it.ids("Uid:").into()),
    ("username", |it| it.uid().map(User::name_of).into()),
];

arguments! {
    /// Returns what is known of one process. What the user may not read is `None`.
    ///
    /// ```sh
    /// salina web1 ps.proc_info 1 attrs='[name, cmdline, memory_info]'
    /// ```
    struct ProcInfo {
        /// Its ID.
        pid: u32,
        /// The attributes. By default all but `environ`, which often holds secrets.
        attrs: Commas,
    }
}

fn proc_info(_: &Observe, call: ProcInfo) -> Result<Map> {
    let (wanted, known) = (
        call.attrs.0,
        Vec::from_iter(ATTRIBUTES.iter().map(|it| it.0)),
    );
    if let Some(name) = wanted.iter().find(|name| !known.contains(&name.as_str())) {
        refuse!(
            "salina has no attribute `{name}` of a process. It has {}",
            known.join(", ")
        );
    }
    let Some(process) = Process::find(call.pid) else {
        refuse!("no process has the ID {}", call.pid);
    };
    let is_wanted = |(name, _): &&Attribute| match wanted.is_empty() {
        true => *name != "environ",
        false => wanted.iter().any(|it| it == name),
    };
    let chosen = ATTRIBUTES.iter().filter(is_wanted);
    Ok(chosen.map(|(name, read)| (*name, read(&process))).collect())
}
