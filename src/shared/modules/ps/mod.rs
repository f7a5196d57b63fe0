//! The processes that are running, as `/proc` shows them.

pub mod functions;

use std::fs;
use std::path::PathBuf;

use crate::system::{IoContext, Result};

/// Places in `/proc/PID/stat`, numbered as in proc(5).
#[derive(Clone, Copy)]
enum Stat {
    State = 3,
    Parent = 4,
    UserTime = 14,
    SystemTime = 15,
    ChildrensUserTime = 16,
    ChildrensSystemTime = 17,
    Nice = 19,
    Threads = 20,
    StartTime = 22,
    Processor = 39,
    DiskWait = 42,
}

/// It may end at any moment, so whatever is read of it later may be missing.
pub struct Process {
    pub pid: u32,
    short_name: String,
    /// From [`Stat::State`] on.
    stat: Vec<String>,
}

impl Process {
    pub fn find(pid: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        Self::parse(pid, &String::from_utf8_lossy(&stat))
    }

    fn parse(pid: u32, stat: &str) -> Option<Self> {
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        Some(Self {
            pid,
            short_name: name.into(),
            stat: rest.split_whitespace().map(Into::into).collect(),
        })
    }

    /// In the order of their IDs.
    pub fn all() -> Result<Vec<Self>> {
        let entries = fs::read_dir("/proc").doing("read", "/proc")?.flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let mut all = Vec::from_iter(pids.filter_map(Self::find));
        all.sort_by_key(|process| process.pid);
        Ok(all)
    }

    fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.pid).into()
    }

    fn text(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&fs::read(self.path(name)).ok()?).into())
    }

    fn field(&self, at: Stat) -> &str {
        let field = self.stat.get(at as usize - Stat::State as usize);
        field.map_or("", String::as_str)
    }

    fn number(&self, at: Stat) -> i64 {
        self.field(at).parse().unwrap_or_default()
    }

    /// What its descriptors lead to, such as `socket:[123]`. `None` without the right to look.
    pub fn descriptors(&self) -> Option<Vec<PathBuf>> {
        let entries = fs::read_dir(self.path("fd")).ok()?.flatten();
        Some(
            entries
                .flat_map(|entry| fs::read_link(entry.path()))
                .collect(),
        )
    }

    /// A process that has retitled itself has one text, with spaces between its words.
    pub fn command_line(&self) -> Vec<String> {
        let text = self.text("cmdline").unwrap_or_default();
        let words = text.strip_suffix('\0').unwrap_or(&text);
        let separator = if words.contains('\0') { '\0' } else { ' ' };
        let words = (!words.is_empty()).then(|| words.split(separator));
        words.into_iter().flatten().map(Into::into).collect()
    }

    /// The kernel cuts a name at 15 bytes, and the command line may have the rest.
    fn name(&self) -> String {
        let line = (self.short_name.len() >= 15).then(|| self.command_line());
        let program = line.iter().flatten().next();
        let whole = program.and_then(|program| program.rsplit('/').next());
        let whole = whole.filter(|whole| whole.starts_with(&self.short_name));
        whole.unwrap_or(&self.short_name).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pose_as_the_fields_after_it() {
        let process = Process::parse(7, "7 (a) Z 9 (b) S 1 7").unwrap();
        assert_eq!(process.name(), "a) Z 9 (b");
        assert_eq!(
            (process.field(Stat::State), process.number(Stat::Parent)),
            ("S", 1)
        );
    }
}
