//! Running programs.

mod capture;
mod identity;
mod search;

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, ChildStderr, ChildStdin, ChildStdout, Stdio};
use std::time::Duration;

use super::{Act, Echo, Error, IoContext, Observe, Result};
use crate::refuse;
use identity::Identity;

pub use search::which;

/// Set to `C`, as Salt does, so that output reads the same on every host.
const LOCALE_VARIABLES: [&str; 13] = [
    "LANGUAGE",
    "LC_ADDRESS",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_IDENTIFICATION",
    "LC_MEASUREMENT",
    "LC_MESSAGES",
    "LC_MONETARY",
    "LC_NAME",
    "LC_NUMERIC",
    "LC_PAPER",
    "LC_TELEPHONE",
    "LC_TIME",
];

/// A program to run. It starts in its user's home, in a session of its own, with no input.
#[must_use]
pub struct Command<'a> {
    machine: &'a Observe,
    program: OsString,
    arguments: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    folder: Option<PathBuf>,
    user: Option<String>,
    group: Option<String>,
    umask: Option<u32>,
    input: Option<Vec<u8>>,
    timeout: Option<Duration>,
    path_prefix: Option<String>,
    clean_environment: bool,
    keep_locale: bool,
    merge_stderr: bool,
    echo: Option<Echo>,
}

#[derive(Debug)]
pub struct Output {
    pub pid: u32,
    /// The exit code, or the negated number of the signal that ended the program.
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub timed_out: bool,
    /// Whether the end of standard output was dropped.
    pub is_cut: bool,
    pub is_stderr_cut: bool,
}

impl Output {
    /// That of a command which needed no process, and printed nothing.
    pub fn silent(code: i32) -> Self {
        Self {
            pid: 0,
            code,
            stdout: Vec::new(),
            stderr: Vec::new(),
            timed_out: false,
            is_cut: false,
            is_stderr_cut: false,
        }
    }

    pub fn succeeded(&self) -> bool {
        self.code == 0
    }

    /// Standard output without trailing white space.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).trim_end().to_owned()
    }

    /// Standard output for a parser, which must not take a part for the whole.
    pub fn whole_text(&self) -> Result<String> {
        require_whole(self.is_cut)?;
        Ok(super::files::text_of(&self.stdout))
    }

    /// Standard error without trailing white space.
    pub fn error_text(&self) -> String {
        String::from_utf8_lossy(&self.stderr).trim_end().to_owned()
    }

    /// What the program said about its failure.
    pub fn complaint(&self) -> String {
        match self.error_text() {
            _ if self.timed_out => "it ran out of time".into(),
            text if text.is_empty() => self.text(),
            text => text,
        }
    }
}

/// A part of a program's output must not be taken for the whole.
pub fn require_whole(is_cut: bool) -> Result<()> {
    if is_cut {
        let most = capture::MOST_OUTPUT >> 20;
        refuse!("the output is over {most} MiB, which is too long to hold in memory");
    }
    Ok(())
}

impl<'a> Command<'a> {
    pub(super) fn new(machine: &'a Observe, program: &OsStr) -> Self {
        Self {
            machine,
            program: program.into(),
            arguments: Vec::new(),
            variables: Vec::new(),
            folder: None,
            user: machine.default_user.borrow().clone(),
            group: None,
            umask: None,
            input: None,
            timeout: None,
            path_prefix: None,
            clean_environment: false,
            keep_locale: false,
            merge_stderr: false,
            echo: None,
        }
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let arguments = arguments.into_iter();
        self.arguments.extend(arguments.map(|a| a.as_ref().into()));
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        let variable = (name.as_ref().into(), value.as_ref().into());
        self.variables.push(variable);
        self
    }

    /// Adds each entry of a mapping as a variable, in Python's spelling.
    pub fn envs(self, variables: &crate::value::Map) -> Self {
        variables.iter().fold(self, |command, (name, value)| {
            command.env(name.to_string(), value.to_string())
        })
    }

    pub fn cwd(mut self, folder: Option<impl AsRef<Path>>) -> Self {
        self.folder = folder.map(|folder| folder.as_ref().into());
        self
    }

    /// Runs with this user's groups and login environment. `None` changes nothing.
    pub fn user(mut self, user: Option<&str>) -> Self {
        self.user = user.filter(|u| !u.is_empty()).map(Into::into).or(self.user);
        self
    }

    pub fn group(mut self, group: Option<&str>) -> Self {
        self.group = group.map(Into::into);
        self
    }

    pub fn umask(mut self, umask: Option<u32>) -> Self {
        self.umask = umask;
        self
    }

    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = Some(input.into());
        self
    }

    /// When the time is up, the program's whole process group is killed.
    pub fn timeout(mut self, timeout: Option<Duration>) -> Self {
        self.timeout = timeout;
        self
    }

    pub fn prepend_path(mut self, folders: Option<&str>) -> Self {
        self.path_prefix = folders.map(Into::into);
        self
    }

    pub fn clean_environment(mut self, clean: bool) -> Self {
        self.clean_environment = clean;
        self
    }

    pub fn keep_locale(mut self, keep: bool) -> Self {
        self.keep_locale = keep;
        self
    }

    pub fn merge_stderr(mut self, merge: bool) -> Self {
        self.merge_stderr = merge;
        self
    }

    /// Lets `--stream` show the output.
    pub fn echoed(mut self, is_echoed: bool) -> Self {
        self.echo = self.machine.echo.borrow().clone().filter(|_| is_echoed);
        self
    }

    /// Asks the program something, whatever its exit code. It must change nothing.
    pub fn output(self) -> Result<Output> {
        let output = self.capture()?;
        require_whole(output.is_cut)?;
        Ok(output)
    }

    fn capture(mut self) -> Result<Output> {
        let command = self.prepare()?;
        let (input, echo) = (self.input.take(), self.echo.take());
        capture::run(command, input, self.timeout, self.merge_stderr, echo)
            .doing("run", &self.program)
    }

    /// The same for a program that changes the machine, whose output is a log and may be cut.
    pub fn attempt(self, _: &Act) -> Result<Output> {
        self.capture()
    }

    /// As [`Self::read`], for a program that changes the machine.
    pub fn run(self, _: &Act) -> Result<String> {
        self.text_by(Self::capture)
    }

    /// Asks the program something, and gives [`Output::text`]. A failure is an error.
    pub fn read(self) -> Result<String> {
        self.text_by(Self::output)
    }

    fn text_by(self, run: fn(Self) -> Result<Output>) -> Result<String> {
        let program = self.program.to_string_lossy().into_owned();
        let output = run(self)?;
        if output.succeeded() {
            return Ok(output.text());
        }
        Err(Error::Command {
            program,
            code: output.code,
            output: output.complaint(),
        })
    }

    /// Whether the program ends with exit code 0.
    pub fn succeeds(self) -> Result<bool> {
        Ok(self.capture()?.succeeded())
    }

    /// Starts the program, lets it outlive the run, and gives its process ID.
    pub fn detach(mut self, _: &Act) -> Result<u32> {
        let mut command = self.prepare()?;
        command.stdout(Stdio::null()).stderr(Stdio::null());
        capture::detach(command, self.input.take()).doing("run", &self.program)
    }

    /// Starts the program for a conversation, in a process group of its own.
    pub fn piped(self) -> Result<(Child, ChildStdin, ChildStdout, ChildStderr)> {
        let mut command = self.prepare()?;
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().doing("run", &self.program)?;
        match (child.stdin.take(), child.stdout.take(), child.stderr.take()) {
            (Some(input), Some(output), Some(errors)) => Ok((child, input, output, errors)),
            _ => refuse!("cannot talk to {}", self.program.display()),
        }
    }

    /// The file that would be run. `None` also where another user's login or the folder decides.
    pub fn locate(&self) -> Option<PathBuf> {
        if self.user.is_some() || self.group.is_some() {
            return None;
        }
        let environment = self.machine.environment.borrow();
        let shared = environment.get("PATH").filter(|_| !self.clean_environment);
        let shared = shared.and_then(Option::as_ref).map(OsStr::new);
        let own = self.variables.iter().rfind(|(name, _)| name == "PATH");
        let path = self.path_given(own.map(|(_, path)| path.as_os_str()).or(shared));
        search::first_on(&path, self.program.as_ref())
    }

    fn path_given(&self, set: Option<&OsStr>) -> String {
        let path = set.map_or_else(search::search_path, |path| path.to_string_lossy().into());
        match &self.path_prefix {
            Some(prefix) => format!("{prefix}:{path}"),
            None => path,
        }
    }

    fn prepare(&self) -> Result<process::Command> {
        let identity = Identity::find(self.user.as_deref(), self.group.as_deref())?;
        // To search another `PATH` than its own, the library forks, which costs more than
        // posix_spawn. Scripts are left to it, since it has a shell run one that lacks its `#!`.
        let is_bare = !self.program.as_encoded_bytes().contains(&b'/');
        let found = is_bare.then(|| self.locate()).flatten();
        let found = found.filter(|found| search::is_compiled(found));
        let mut command = process::Command::new(found.map_or(self.program.clone(), Into::into));
        command.arg0(&self.program);
        command.args(&self.arguments).stdin(Stdio::null());
        if self.clean_environment {
            command.env_clear();
        } else {
            // A bash that takes itself for the first shell of an SSH login reads ~/.bashrc.
            command.env("SHLVL", "1");
            for (name, value) in self.machine.environment.borrow().iter() {
                match value {
                    Some(value) => command.env(name, value),
                    None => command.env_remove(name),
                };
            }
            command.envs(identity.login_environment(self.machine)?);
        }
        if !self.keep_locale {
            command.envs(LOCALE_VARIABLES.map(|name| (name, "C")));
        }
        command.envs(self.variables.iter().map(|(name, value)| (name, value)));

        let set_path = command.get_envs().find(|(name, _)| *name == "PATH");
        let path = self.path_given(set_path.and_then(|(_, value)| value));
        command.env("PATH", path);

        match &self.folder {
            Some(folder) if folder.is_absolute() && folder.is_dir() => command.current_dir(folder),
            Some(folder) => refuse!(
                "Specified cwd '{}' either not absolute or does not exist",
                folder.display()
            ),
            None => command.current_dir(identity.home()),
        };
        identity.assume_in(&mut command, self.umask);
        Ok(command)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn feeds_input_larger_than_a_pipe() {
        let input = vec![b'x'; 1 << 20];
        let machine = Observe::default();
        let output = machine.command("cat").stdin(input.clone()).output();
        assert_eq!(output.unwrap().stdout, input);
    }

    #[test]
    fn an_answer_that_was_cut_is_no_answer() {
        let machine = Observe::default();
        let flood = || machine.shell("head -c 26000000 /dev/zero");
        assert!(flood().read().unwrap_err().to_string().contains("24 MiB"));
        assert!(flood().succeeds().unwrap());
    }

    #[test]
    fn timeout_ends_the_whole_group() {
        let machine = Observe::default();
        let command = machine.shell("sleep 600 & echo $!; wait");
        let limit = Some(Duration::from_millis(500));
        let output = command.timeout(limit).output().unwrap();
        assert!(output.timed_out);
        let status = format!("/proc/{}/stat", output.text());
        let is_alive = || std::fs::read_to_string(&status).is_ok_and(|s| s.contains(") S "));
        assert!(!is_alive());
    }

    #[test]
    fn does_not_wait_for_a_child_that_keeps_the_output_open() {
        let machine = Observe::default();
        let child = machine.shell("sleep 600 & echo $!").read().unwrap();
        assert!(machine.shell(&format!("kill {child}")).succeeds().unwrap());
    }
}
