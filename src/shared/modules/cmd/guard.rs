//! Running the command of an `onlyif`, `unless` or `check_cmd`.

use std::path::Path;

use super::launch::{Finished, Launch};
use super::question::Question;
use crate::declare::{Arguments, Call};
use crate::system::process::Output;
use crate::system::{Act, Result};
use crate::value::{Map, Value};

/// Anywhere else, a program with a familiar name may be the user's own.
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

/// These, and all that start with `BASH`, can make a shell run more or other than its text says.
const SHELL_SETTINGS: [&str; 3] = ["SHELLOPTS", "EXECIGNORE", "POSIXLY_CORRECT"];

/// A guard is meant only to ask, but nothing holds it to that. So what the run has observed is
/// dropped after it, unless its text shows that it can have changed nothing.
pub fn run_guard(machine: &Act, command: &Value, options: Map) -> Result<Finished> {
    let launch = Launch::parse(Call::named(options))?;
    let question = command.as_str().and_then(Question::parse);
    let Some(question) = question.filter(|it| means_what_it_says(machine, &launch, it)) else {
        let finished = launch.command(machine, command, true);
        machine.changed();
        return finished;
    };
    if let Some(holds) = answer_here(&launch, &question) {
        return Ok(launch.conclude(Output::silent(i32::from(!holds)), ""));
    }
    machine.only_asking(|| {
        // One that cannot start is left to the shell, which has exit codes for that.
        let direct = question.plain_program();
        let direct = direct.and_then(|words| launch.words(machine, words, true).ok());
        direct.map_or_else(|| launch.command(machine, command, true), Ok)
    })
}

fn is_the_systems(program: &Path) -> bool {
    let folder = program.parent().and_then(Path::to_str);
    folder.is_some_and(|folder| SYSTEM_FOLDERS.contains(&folder))
}

fn means_what_it_says(machine: &Act, launch: &Launch, question: &Question) -> bool {
    // A user's login runs its profile. zsh reads files of its own, and BusyBox may ignore `PATH`.
    let is_own_user = launch.runas.is_none() && launch.group.is_none();
    let shell = launch.shell().ok().and_then(|it| it.canonicalize().ok());
    let is_known = |shell: &Path| shell.ends_with("bash") || shell.ends_with("dash");
    let is_setting = |name: &str| name.starts_with("BASH") || SHELL_SETTINGS.contains(&name);
    // At level 0, a bash under sshd reads ~/.bashrc.
    let is_given_setting = |name: &str| is_setting(name) || name == "SHLVL";
    let mut given = launch.env.0.keys().map(Value::to_string);
    let is_usual = |program: &str| {
        let found = launch.configure(machine.command(program)).locate();
        found.is_some_and(|found| is_the_systems(&found))
    };
    is_own_user
        && machine.default_user.borrow().is_none()
        && shell.is_some_and(|shell| is_known(&shell) && is_the_systems(&shell))
        && !std::env::vars_os().any(|(name, _)| is_setting(&name.to_string_lossy()))
        && !given.any(|name| is_given_setting(&name))
        && !machine
            .environment
            .borrow()
            .keys()
            .any(|name| is_given_setting(name))
        && question.programs().all(is_usual)
}

/// `true`, `false`, and a `test` of what kind of file is at a path, which take no process.
fn answer_here(launch: &Launch, question: &Question) -> Option<bool> {
    // Only a process can run out of time, or fail to enter its folder.
    if launch.timeout.is_some() || launch.folder().is_some() {
        return None;
    }
    let words = Vec::from_iter(question.plain_words()?.iter().map(String::as_str));
    match words[..] {
        ["true"] => Some(true),
        ["false"] => Some(false),
        ["test", flag, path] | ["[", flag, path, "]"] => test_file(flag, path),
        ["test", "!", flag, path] | ["[", "!", flag, path, "]"] => {
            test_file(flag, path).map(|holds| !holds)
        }
        _ => None,
    }
}

fn test_file(flag: &str, path: &str) -> Option<bool> {
    let path = Path::new(path);
    // What is below these depends on the process that looks.
    if !path.is_absolute() || path.starts_with("/dev") || path.starts_with("/proc") {
        return None;
    }
    Some(match flag {
        "-e" => path.exists(),
        "-f" => path.is_file(),
        "-d" => path.is_dir(),
        "-s" => path.metadata().is_ok_and(|found| found.len() > 0),
        "-L" | "-h" => path.is_symlink(),
        _ => return None,
    })
}
