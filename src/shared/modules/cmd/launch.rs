//! Running the user's own commands and scripts, for both the `cmd` functions and states.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::unistd::{AccessFlags, access};
use tempfile::TempDir;

use crate::declare::{FromValue, Pairs};
use crate::system::files::Mode;
use crate::system::passwd::{Entry, User};
use crate::system::process::{Command, which};
use crate::system::{IoContext, Machine, Result};
use crate::value::{Map, Value, yaml};
use crate::{map, refuse};

/// Declares a struct of arguments that ends with the options shared by all that runs a command,
/// and gives it `fn launch(&self) -> Launch`.
#[macro_export]
macro_rules! command_arguments {
    (
        $(#[doc = $doc:literal])*
        struct $name:ident { $($own:tt)* }
        after_options { $($later:tt)* }
        $(ignores [$($ignored:literal),*])?
    ) => {
        $crate::arguments! {
            $(#[doc = $doc])*
            struct $name {
                $($own)*
                /// The folder to run in; by default the user's home.
                cwd: Option<::std::path::PathBuf>,
                /// Text for standard input.
                stdin: Option<String>,
                /// The user to run as, with that user's login environment.
                runas: Option<String>,
                /// The group to run as.
                group: Option<String>,
                /// The shell; by default the login shell if it is of the Bourne kind, else `/bin/sh`.
                shell: Option<String>,
                /// `False` splits the command into words and runs it without a shell.
                python_shell: Option<bool>,
                /// Environment variables, as a mapping or a list of mappings.
                env: $crate::modules::cmd::launch::Variables,
                /// Starts from an empty environment.
                clean_env: bool = false,
                /// Folders to put in front of `PATH`.
                prepend_path: Option<String>,
                /// The umask to run with.
                umask: Option<$crate::system::files::Mode>,
                /// Seconds after which the command's whole process group is killed.
                timeout: Option<::std::time::Duration>,
                /// Starts the command and does not wait for it.
                bg: bool = false,
                /// Leaves the output out of the result.
                hide_output: bool = false,
                /// Strips white space from the end of the output.
                rstrip: bool = true,
                /// Sets the locale to `C`.
                reset_system_locale: bool = true,
                /// Leaves `\n` in `stdin` as two characters.
                stdin_raw_newlines: bool = false,
                /// Exit codes that count as success, besides 0.
                success_retcodes: $crate::system::text::Commas,
                /// Texts that mean success when one is in standard output.
                success_stdout: $crate::system::text::Commas,
                /// Texts that mean success when one is in standard error.
                success_stderr: $crate::system::text::Commas,
                $($later)*
            }
            ignores [
                "log_callback", "output_encoding", "output_loglevel", "password", "saltenv",
                "use_vt", "encoded_cmd" $($(, $ignored)*)?
            ]
            lacks ["root"]
        }

        impl $name {
            fn launch(&self) -> $crate::modules::cmd::launch::Launch {
                $crate::modules::cmd::launch::Launch {
                    cwd: self.cwd.clone().filter(|cwd| !cwd.as_os_str().is_empty()),
                    stdin: self.stdin.as_ref().map(|text| match self.stdin_raw_newlines {
                        true => text.clone(),
                        false => text.replace("\\n", "\n"),
                    }),
                    user: self.runas.clone(),
                    group: self.group.clone(),
                    shell: self.shell.clone(),
                    uses_shell: self.python_shell.unwrap_or(true),
                    variables: self.env.0.clone(),
                    clean_environment: self.clean_env,
                    prepend_path: self.prepend_path.clone(),
                    umask: self.umask,
                    timeout: self.timeout.filter(|timeout| !timeout.is_zero()),
                    in_background: self.bg,
                    hide_output: self.hide_output,
                    trim: self.rstrip,
                    keep_locale: !self.reset_system_locale,
                    merge_stderr: false,
                    good_codes: self.success_retcodes.0.clone(),
                    good_stdout: self.success_stdout.0.clone(),
                    good_stderr: self.success_stderr.0.clone(),
                }
            }
        }
    };
}

/// Environment variables. The command line gives them as YAML text.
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

#[derive(Clone)]
pub struct Launch {
    pub cwd: Option<PathBuf>,
    pub stdin: Option<String>,
    pub user: Option<String>,
    pub group: Option<String>,
    pub shell: Option<String>,
    pub uses_shell: bool,
    pub variables: Map,
    pub clean_environment: bool,
    pub prepend_path: Option<String>,
    pub umask: Option<Mode>,
    pub timeout: Option<Duration>,
    pub in_background: bool,
    pub hide_output: bool,
    pub trim: bool,
    pub keep_locale: bool,
    pub merge_stderr: bool,
    pub good_codes: Vec<String>,
    pub good_stdout: Vec<String>,
    pub good_stderr: Vec<String>,
}

pub struct Finished {
    pub pid: u32,
    /// `None` for a command that was left running.
    pub retcode: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub timed_out: bool,
}

impl Finished {
    pub fn code(&self) -> i32 {
        self.retcode.unwrap_or(0)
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
    pub fn command(&self, machine: &Machine, command: &Value) -> Result<Finished> {
        let text = match command {
            Value::List(words) => {
                let words: Vec<_> = words.iter().map(Value::to_string).collect();
                return self.words(machine, &words);
            }
            // YAML has read the programs `true` and `false` as booleans.
            Value::Bool(flag) => flag.to_string(),
            other => other.to_string(),
        };
        if !self.uses_shell {
            return self.words(machine, &split_words(&text)?);
        }
        self.finish(machine.command(self.shell()?).args(["-c", &text]), &text)
    }

    fn words(&self, machine: &Machine, words: &[String]) -> Result<Finished> {
        let Some((program, arguments)) = words.split_first() else {
            refuse!("the command is empty");
        };
        self.finish(machine.command(program).args(arguments), program)
    }

    /// Runs a script from a private file, which is removed afterwards.
    pub fn script(
        &self,
        machine: &Machine,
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
        let finished = self.finish(command.args(arguments), name);
        if self.in_background {
            // Its interpreter may not have opened it yet.
            let _ = folder.keep();
        }
        finished
    }

    /// Hardened hosts mount their temporary folders `noexec`, so this tries several.
    fn place_script(
        &self,
        machine: &Machine,
        name: &str,
        content: &[u8],
    ) -> Result<(TempDir, PathBuf)> {
        let user = self.user.clone().or(machine.default_user.borrow().clone());
        let owner = user.and_then(|name| User::id_of(&name));
        let place = |parent: &Path| {
            let mut private = tempfile::Builder::new();
            private
                .prefix(".salina-")
                .permissions(Permissions::from_mode(0o700));
            let folder = private.tempdir_in(parent)?;
            let path = folder.path().join(name);
            fs::write(&path, content)?;
            fs::set_permissions(&path, Permissions::from_mode(0o500))?;
            access(&path, AccessFlags::X_OK)?;
            chown(&path, owner, None)?;
            chown(folder.path(), owner, None)?;
            std::io::Result::Ok((folder, path))
        };
        let others = [
            Some("/var/tmp".into()),
            self.cwd.clone(),
            Some("/var/lib".into()),
        ];
        let others = others.into_iter().chain([std::env::home_dir()]).flatten();
        let first = place(&std::env::temp_dir());
        let placed = others.fold(first, |placed, parent| placed.or_else(|_| place(&parent)));
        placed.doing("find a folder that allows running", name)
    }

    fn shell(&self) -> Result<PathBuf> {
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

    fn finish(&self, command: Command, shown: &str) -> Result<Finished> {
        let mut command = command
            .cwd(self.cwd.as_ref())
            .user(self.user.as_deref())
            .group(self.group.as_deref())
            .envs(&self.variables)
            .clean_environment(self.clean_environment)
            .prepend_path(self.prepend_path.as_deref())
            .umask(self.umask.map(|mask| mask.0))
            .timeout(self.timeout)
            .keep_locale(self.keep_locale)
            .merge_stderr(self.merge_stderr)
            .echoed(!self.hide_output);
        if let Some(input) = &self.stdin {
            command = command.stdin(input.as_bytes());
        }
        let mut finished = Finished {
            pid: 0,
            retcode: None,
            stdout: String::new(),
            stderr: String::new(),
            timed_out: false,
        };
        if self.in_background {
            finished.pid = command.detach()?;
            return Ok(finished);
        }

        let output = command.output()?;
        finished.pid = output.pid;
        if let Some(limit) = self.timeout.filter(|_| output.timed_out) {
            let seconds = limit.as_secs_f64();
            finished.stdout = format!("{shown} : Timed out after {seconds} seconds");
            (finished.retcode, finished.timed_out) = (Some(1), true);
            return Ok(finished);
        }
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| {
            let text = String::from_utf8_lossy(bytes);
            if self.trim { text.trim_end() } else { &text }.to_owned()
        });
        let is_good = self.good_codes.contains(&output.code.to_string())
            || self.good_stdout.iter().any(|text| stdout.contains(text))
            || self.good_stderr.iter().any(|text| stderr.contains(text));
        finished.retcode = Some(if is_good { 0 } else { output.code });
        if !self.hide_output {
            (finished.stdout, finished.stderr) = (stdout, stderr);
        }
        Ok(finished)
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
pub fn fetch_script(machine: &Machine, url: &str, is_template: bool) -> Result<(String, Vec<u8>)> {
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
