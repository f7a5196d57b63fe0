//! A scratch project folder, and running salina in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const SALINA: &str = env!("CARGO_BIN_EXE_salina");

pub struct Project {
    folder: TempDir,
    /// The command that salina runs under, such as `lab run`.
    wrapper: Vec<String>,
}

impl Project {
    /// A project whose roster has one entry, `local`.
    pub fn local() -> Self {
        let project = Self::under(Vec::new());
        // Its own lock and journal, so that tests neither wait for each other nor touch this machine's.
        let entry = "local: {transport: local, minion_opts: {cachedir: '@DIR@/home/journal'}}\n";
        project.write("roster", entry);
        project
    }

    /// The same with several entries, each of which is this machine.
    pub fn locals(ids: &[&str]) -> Self {
        let project = Self::under(Vec::new());
        let entry = |id| {
            format!(
                "{id}: {{transport: local, minion_opts: {{cachedir: '@DIR@/home/journal-{id}'}}}}\n"
            )
        };
        project.write("roster", &String::from_iter(ids.iter().map(entry)));
        project
    }

    pub fn under(wrapper: Vec<String>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for name in ["states", "pillar", "home"] {
            fs::create_dir(folder.path().join(name)).unwrap();
        }
        Self { folder, wrapper }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file below the project. `@DIR@` stands for the project's folder.
    pub fn write(&self, name: &str, text: &str) -> &Self {
        let folder = self.folder.path().to_str().unwrap();
        self.write_bytes(name, text.replace("@DIR@", folder).as_bytes())
    }

    pub fn write_bytes(&self, name: &str, bytes: &[u8]) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs shell text in the project's folder, with salina on the `PATH`. It must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let run = self.try_sh(script);
        run.exits(0).stdout.trim().into()
    }

    pub fn try_sh(&self, script: &str) -> Run {
        let folder = Path::new(SALINA).parent().unwrap().display();
        let path = format!("{folder}:{}", std::env::var("PATH").unwrap());
        self.program("sh", &["-ec", script])
            .env("PATH", path)
            .output()
            .unwrap()
            .into()
    }

    /// salina in the project's folder, with `home/` as its home and nothing else of the user's.
    pub fn command(&self, arguments: &[&str]) -> Command {
        self.program(SALINA, arguments)
    }

    fn program(&self, program: &str, arguments: &[&str]) -> Command {
        let mut words = self.wrapper.iter().map(String::as_str).chain([program]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(arguments).stdin(Stdio::null());
        command.current_dir(self.folder.path());
        command.env("HOME", self.path("home"));
        for name in ["XDG_CACHE_HOME", "XDG_STATE_HOME", "SSH_AUTH_SOCK"] {
            command.env_remove(name);
        }
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.command(arguments).output().unwrap().into()
    }

    /// Starts as [`Project::run_json`] does, and leaves it running. `Run::from` waits for it.
    pub fn start_json(&self, arguments: &[&str]) -> Child {
        let mut command = self.command(&[&["--out=json", "--static"], arguments].concat());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().unwrap()
    }

    /// Runs with `--out=json --static`.
    pub fn run_json(&self, arguments: &[&str]) -> Run {
        self.run(&[&["--out=json", "--static"], arguments].concat())
    }
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let run = Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        };
        run.hides("panicked at");
        run
    }
}

impl From<Child> for Run {
    fn from(child: Child) -> Self {
        child.wait_with_output().unwrap().into()
    }
}

impl Run {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn mentions(&self, words: &str) -> &Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(all.contains(words), "no {words:?} in:\n{all}");
        self
    }

    #[track_caller]
    pub fn hides(&self, words: &str) -> &Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(!all.contains(words), "{words:?} shows in:\n{all}");
        self
    }

    /// One host's return, from a [`Project::run_json`].
    #[track_caller]
    pub fn host(&self, id: &str) -> Value {
        let all: Option<Value> = serde_json::from_str(&self.stdout).ok();
        let found = all.and_then(|all| all.get(id).cloned());
        found.unwrap_or_else(|| panic!("no JSON for {id}: {self:?}"))
    }

    /// The result of the state with this ID.
    #[track_caller]
    pub fn state(&self, host: &str, id: &str) -> Value {
        let states = self.host(host);
        let mut all = states.as_object().into_iter().flat_map(|map| map.values());
        let found = all.find(|state| state["__id__"] == id).cloned();
        found.unwrap_or_else(|| panic!("no state {id}: {self:?}"))
    }

    /// The IDs of the states that report changes, in the order that they ran.
    #[track_caller]
    pub fn changed(&self, host: &str) -> Vec<String> {
        let Value::Object(states) = self.host(host) else {
            panic!("no state results: {self:?}");
        };
        let mut states: Vec<_> = states.values().collect();
        states.retain(|state| !state["changes"].as_object().unwrap().is_empty());
        states.sort_by_key(|state| state["__run_num__"].as_u64());
        let id = |state: &&Value| state["__id__"].as_str().unwrap().to_owned();
        states.iter().map(id).collect()
    }
}

/// Waits for something that is bound to happen. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// The first fenced block after a heading in one of the docs.
pub fn recipe(page: &str, heading: &str) -> String {
    let text = fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("docs")
            .join(page),
    )
    .unwrap();
    let (_, section) = text.split_once(&format!("# {heading}\n")).expect(heading);
    let block = section.split("```").nth(1).unwrap();
    block.split_once('\n').unwrap().1.into()
}
