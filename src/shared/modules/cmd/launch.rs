//! Running the user's own commands and scripts, for both the `cmd` functions and states.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::unistd::{AccessFlags, access};
use tempfile::TempDir;

use crate::declare::{FromValue, Pairs};
use crate::system::files::Mode;
use crate::system::files::{self, Attributes};
use crate::system::passwd::{Entry, User};
use crate::system::process::{Command, Output, require_whole, which};
use crate::system::text::Commas;
use crate::system::{Act, IoContext, Observe, Result};
use crate::value::{Map, Value, yaml};
use crate::{arguments, map, refuse};

arguments! {
    /// How a command runs.
    #[derive(Clone)]
    pub struct Launch {
        /// The folder to run in; by default the user's home.
        pub cwd: Option<PathBuf>,
        /// Text for standard input.
        pub stdin: Option<String>,
        /// The user to run as, with that user's login environment.
        pub runas: Option<String>,
        /// The group to run as.
        pub group: Option<String>,
        /// The shell; by default the login shell if it is of the Bourne kind, else `/bin/sh`.
        pub shell: Option<String>,
        /// `False` splits the command into words and runs it without a shell.
        pub python_shell: Option<bool>,
        /// Environment variables, as a mapping or a list of mappings.
        pub env: Variables,
        /// Starts from an empty environment.
        pub clean_env: bool = false,
        /// Folders to put in front of `PATH`.
        pub prepend_path: Option<String>,
        /// The umask to run with.
        pub umask: Option<Mode>,
        /// Seconds after which the command's whole process group is killed.
        pub timeout: Option<Duration>,
        /// Starts the command and does not wait for it.
        pub bg: bool = false,
        /// Leaves the output out of the result.
        pub hide_output: bool = false,
        /// Strips white space from the end of the output.
        pub rstrip: bool = true,
        /// Sets the locale to `C`.
        pub reset_system_locale: bool = true,
        /// Leaves `\n` in `stdin` as two characters.
        pub stdin_raw_newlines: bool = false,
        /// Exit codes that count as success, besides 0.
        pub success_retcodes: Commas,
        /// Texts that mean success when one is in standard output.
        pub success_stdout: Commas,
        /// Texts that mean success when one is in standard error.
        pub success_stderr: Commas,
    }
    ignores [
        "log_callback", "output_encoding", "output_loglevel", "password", "saltenv", "use_vt",
        "encoded_cmd",
    ]
    lacks ["root"]
}

/// Environment variables. The command line gives them as YAML text.
#[derive(Clone)]
pub struct Variables(pub Map);

impl FromValue for Variables {
    const ROLE: crate::declare::Role = Pairs::ROLE;

    fn from_value(value: Value) -> Result<Self, String> {
        let value = match value {
            Value::Str(text) => yaml::load(&text).unwrap_or(text.into()),
            other => other,
        };
        let mut variables = Pairs::from_value(Value::from(value.as_items().to_vec()))?.0;
        for value in variables.values_mut().filter(|value| value.is_null()) {
            *value = "".into();
        }
        Ok(Self(variables))
    }

    fn from_null() -> Option<Self> {
        Some(Self(Map::new()))
    }
}

#[derive(Default)]
pub struct Finished {
    pub pid: u32,
    /// `None` for a command that was left running.
    pub retcode: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub timed_out: bool,
    /// Whether the end of `stdout` or `stderr` was dropped.
    pub is_cut: bool,
}

impl Finished {
    pub fn code(&self) -> i32 {
        self.retcode.unwrap_or(0)
    }

    /// For a caller to whom the output is the answer.
    pub fn whole(self) -> Result<Self> {
        if let Err(error) = require_whole(self.is_cut) {
            refuse!(
                "the command ended with exit code {}, but {error}; write it to a file",
                self.code()
            );
        }
        Ok(self)
    }

    pub fn to_map(&self) -> Map {
        map! {
            "pid" => self.pid,
            "retcode" => self.retcode,
            "stdout" => &self.stdout,
            "stderr" => &self.stderr,
        }
    }
}

impl Launch {
    /// Runs shell text, or a list of words.
    /// `merge_stderr` sends standard error to standard output.
    pub fn command(&self, machine: &Act, command: &Value, merge_stderr: bool) -> Result<Finished> {
        let text = match command {
            Value::List(words) => {
                let words: Vec<_> = words.iter().map(Value::to_string).collect();
                return self.words(machine, &words, merge_stderr);
            }
            // YAML has read the programs `true` and `false` as booleans.
            Value::Bool(flag) => flag.to_string(),
            other => other.to_string(),
        };
        if self.python_shell == Some(false) {
            return self.words(machine, &split_words(&text)?, merge_stderr);
        }
        let command = machine.command(self.shell()?).args(["-c", &text]);
        self.finish(machine, command.merge_stderr(merge_stderr), &text)
    }

    pub(super) fn words(
        &self,
        machine: &Act,
        words: &[String],
        merge_stderr: bool,
    ) -> Result<Finished> {
        let Some((program, arguments)) = words.split_first() else {
            refuse!("the command is empty");
        };
        let command = machine.command(program).args(arguments);
        self.finish(machine, command.merge_stderr(merge_stderr), program)
    }

    pub fn folder(&self) -> Option<&PathBuf> {
        self.cwd.as_ref().filter(|cwd| !cwd.as_os_str().is_empty())
    }

    /// Runs a script from a private file, which is removed afterwards.
    pub fn script(
        &self,
        machine: &Act,
        name: &str,
        content: &[u8],
        interpreter: Option<&str>,
        arguments: &Value,
    ) -> Result<Finished> {
        let arguments = match arguments {
            Value::Str(text) => split_words(text)?,
            other => other.as_items().iter().map(Value::to_string).collect(),
        };
        let (folder, path) = self.place_script(machine, name, content)?;
        let command = if let Some(interpreter) = interpreter {
            machine.command(interpreter).arg(&path)
        } else if content.starts_with(b"#!") || content.starts_with(b"\x7fELF") {
            machine.command(&path)
        } else {
            machine.command(self.shell()?).arg(&path)
        };
        let finished = self.finish(machine, command.args(arguments), name);
        if self.bg {
            // Its interpreter may not have opened it yet.
            let _ = folder.keep();
        }
        finished
    }

    /// Hardened hosts mount their temporary folders `noexec`, so this tries several.
    fn place_script(
        &self,
        machine: &Act,
        name: &str,
        content: &[u8],
    ) -> Result<(TempDir, PathBuf)> {
        const ACTION: &str = "find a folder that allows running";
        let user = self.runas.clone().or(machine.default_user.borrow().clone());
        let uid = user.and_then(|name| User::id_of(&name));
        let place = |parent: &Path| {
            let folder = files::private_folder_in(parent).doing(ACTION, name)?;
            let path = folder.path().join(name);
            let owned = |mode| Attributes {
                uid,
                gid: None,
                mode: Some(mode),
            };
            let mut file = machine.entry(&path)?.create(0o500).doing(ACTION, name)?;
            file.write_all(content).doing(ACTION, name)?;
            owned(0o500).apply(machine, &path)?;
            access(&path, AccessFlags::X_OK).doing(ACTION, name)?;
            owned(0o700).apply(machine, folder.path())?;
            Ok((folder, path))
        };
        let others = [
            Some("/var/tmp".into()),
            self.folder().cloned(),
            Some("/var/lib".into()),
        ];
        let others = others.into_iter().chain([std::env::home_dir()]).flatten();
        let first = place(&std::env::temp_dir());
        others.fold(first, |placed, parent| placed.or_else(|_| place(&parent)))
    }

    pub(super) fn shell(&self) -> Result<PathBuf> {
        if let Some(shell) = &self.shell {
            let Some(found) = which(shell) else {
                refuse!("The shell {shell} is not available");
            };
            return Ok(found);
        }
        let is_bourne = |path: &PathBuf| {
            let kinds = ["sh", "ash", "bash", "dash", "ksh", "mksh", "zsh"];
            kinds.iter().any(|kind| path.ends_with(kind))
        };
        let login = std::env::var("SHELL").ok().and_then(|shell| which(&shell));
        Ok(login.filter(is_bourne).unwrap_or("/bin/sh".into()))
    }

    fn time_limit(&self) -> Option<Duration> {
        self.timeout.filter(|timeout| !timeout.is_zero())
    }

    pub(super) fn configure<'a>(&self, command: Command<'a>) -> Command<'a> {
        command
            .cwd(self.folder())
            .user(self.runas.as_deref())
            .group(self.group.as_deref())
            .envs(&self.env.0)
            .clean_environment(self.clean_env)
            .prepend_path(self.prepend_path.as_deref())
            .umask(self.umask.map(|mask| mask.0))
            .timeout(self.time_limit())
            .keep_locale(!self.reset_system_locale)
            .echoed(!self.hide_output)
    }

    fn finish(&self, machine: &Act, command: Command, shown: &str) -> Result<Finished> {
        let mut command = self.configure(command);
        if let Some(input) = &self.stdin {
            command = command.stdin(match self.stdin_raw_newlines {
                true => input.clone(),
                false => input.replace("\\n", "\n"),
            });
        }
        if self.bg {
            return Ok(Finished {
                pid: command.detach(machine)?,
                ..Finished::default()
            });
        }
        Ok(self.conclude(command.attempt(machine)?, shown))
    }

    pub(super) fn conclude(&self, output: Output, shown: &str) -> Finished {
        let mut finished = Finished {
            pid: output.pid,
            ..Finished::default()
        };
        if let Some(limit) = self.time_limit().filter(|_| output.timed_out) {
            let seconds = limit.as_secs_f64();
            finished.stdout = format!("{shown} : Timed out after {seconds} seconds");
            (finished.retcode, finished.timed_out) = (Some(1), true);
            return finished;
        }
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| {
            let text = String::from_utf8_lossy(bytes);
            if self.rstrip { text.trim_end() } else { &text }.to_owned()
        });
        let is_good = self.success_retcodes.0.contains(&output.code.to_string())
            || self
                .success_stdout
                .0
                .iter()
                .any(|text| stdout.contains(text))
            || self
                .success_stderr
                .0
                .iter()
                .any(|text| stderr.contains(text));
        finished.retcode = Some(if is_good { 0 } else { output.code });
        if !self.hide_output {
            (finished.stdout, finished.stderr) = (stdout, stderr);
            finished.is_cut = output.is_cut || output.is_stderr_cut;
        }
        finished
    }
}

pub fn split_words(text: &str) -> Result<Vec<String>> {
    // To Python's splitter, unlike this one, a word that starts with `#` is no comment.
    const HASH: &str = "\u{f8ff}";
    let Some(words) = shlex::split(&text.replace('#', HASH)) else {
        refuse!("a quote is not closed in the command's arguments");
    };
    Ok(words.iter().map(|word| word.replace(HASH, "#")).collect())
}

/// The content of a script, rendered if the caller has a `template`.
pub fn fetch_script(machine: &Observe, url: &str, is_template: bool) -> Result<(String, Vec<u8>)> {
    let source = crate::system::source::Source::new(url);
    let mut content = source.open(machine)?.bytes(machine)?;
    if is_template && !url.starts_with("salt://") {
        let controller = machine.controller()?;
        content = controller.bytes(&controller.render(url, content)?)?;
    }
    let name = Path::new(source.file_name()).file_name();
    let name = name.map_or("script".into(), |name| name.to_string_lossy().into_owned());
    Ok((name, content))
}
