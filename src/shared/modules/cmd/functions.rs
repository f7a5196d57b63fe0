//! The `cmd` functions.

use super::launch::{Finished, Launch, fetch_script};
use crate::modules::Function;
use crate::protocol::Returned;
use crate::system::{Act, Observe, Result, process};
use crate::value::{Map, Value};
use crate::{arguments, function, refuse};

pub const FUNCTIONS: &[Function] = &[
    function!("cmd.run", run: Run),
    function!("cmd.shell", run: Run),
    function!("cmd.run_stdout", run_stdout: Run),
    function!("cmd.run_stderr", run_stderr: Run),
    function!("cmd.run_all", run_all: Run),
    function!("cmd.run_bg", run_bg: Run),
    function!("cmd.retcode", retcode: Run),
    function!("cmd.script", script: Script),
    function!("cmd.script_retcode", script_retcode: Script),
    function!("cmd.exec_code", exec_code: ExecCode),
    function!("cmd.which", which: Which),
    function!("cmd.has_exec", has_exec: Which),
    function!("cmd.which_bin", which_bin: WhichBin),
];

arguments! {
    /// Runs a command in a shell. `cmd.run` and `cmd.shell` return both of its streams as one text,
    /// `run_stdout` and `run_stderr` one stream, `retcode` its exit code, and `run_all` all of these
    /// and its process ID. `run_bg` leaves it running.
    ///
    /// ```sh
    /// salina 'web*' cmd.run 'systemctl is-active nginx' timeout=10
    /// ```
    struct Run {
        /// Shell text, or a list of words to run without a shell.
        cmd: Value as Command,
        launch: Launch as Included,
        /// Sends standard error to standard output.
        redirect_stderr: Option<bool>,
        /// Counts the call as a success whatever the exit code.
        ignore_retcode: bool = false,
        /// Makes a non-zero exit code an error, which stops a template.
        raise_err: bool = false,
        /// Renders the command as a template first.
        _template: Option<String> as Language,
    }
}

impl Run {
    fn answer(
        self,
        machine: &Act,
        merges_streams: bool,
        pick: fn(Finished) -> Result<Value>,
    ) -> Result<Returned> {
        let merge_stderr = self.redirect_stderr.unwrap_or(merges_streams);
        let finished = self.launch.command(machine, &self.cmd, merge_stderr)?;
        let retcode = if self.ignore_retcode {
            0
        } else {
            finished.code()
        };
        if self.raise_err && retcode != 0 {
            refuse!(
                "the command failed with exit code {retcode}: {}",
                finished.stdout
            );
        }
        let value = pick(finished)?;
        Ok(Returned { value, retcode })
    }
}

fn run(machine: &Act, run: Run) -> Result<Returned> {
    run.answer(machine, true, |finished| {
        Ok(finished.whole()?.stdout.into())
    })
}

fn run_stdout(machine: &Act, run: Run) -> Result<Returned> {
    run.answer(machine, false, |finished| {
        Ok(finished.whole()?.stdout.into())
    })
}

fn run_stderr(machine: &Act, run: Run) -> Result<Returned> {
    run.answer(machine, false, |finished| {
        Ok(finished.whole()?.stderr.into())
    })
}

fn run_all(machine: &Act, run: Run) -> Result<Returned> {
    run.answer(machine, false, |finished| {
        Ok(finished.whole()?.to_map().into())
    })
}

fn run_bg(machine: &Act, mut run: Run) -> Result<Returned> {
    run.launch.bg = true;
    run.answer(machine, false, |started| {
        Ok(crate::map! {"pid" => started.pid}.into())
    })
}

fn retcode(machine: &Act, run: Run) -> Result<Returned> {
    run.answer(machine, true, |finished| Ok(finished.retcode.into()))
}

arguments! {
    /// Fetches a script and runs it. `cmd.script` returns what `cmd.run_all` does, and
    /// `cmd.script_retcode` the exit code.
    ///
    /// ```sh
    /// salina 'web*' cmd.script salt://tools/report.sh '--brief'
    /// ```
    struct Script {
        /// A `salt://` URL, a web address or a path on the host.
        source: String as SourceUrl,
        /// The script's arguments, as text or a list.
        args: Value = Value::Null,
        launch: Launch as Included,
        /// `jinja` renders the script first.
        template: Option<String> as Language,
        /// Variables for the template.
        _context: Map as Context,
    }
}

fn run_script(machine: &Act, script: &Script) -> Result<Finished> {
    let (name, content) = fetch_script(machine, &script.source, script.template.is_some())?;
    let launch = &script.launch;
    launch.script(machine, &name, &content, None, &script.args)
}

fn script(machine: &Act, script: Script) -> Result<Returned> {
    let finished = run_script(machine, &script)?.whole()?;
    Ok(Returned {
        value: finished.to_map().into(),
        retcode: finished.code(),
    })
}

fn script_retcode(machine: &Act, script: Script) -> Result<Returned> {
    let retcode = run_script(machine, &script)?.code();
    let value = retcode.into();
    Ok(Returned { value, retcode })
}

arguments! {
    /// Runs a piece of code with an interpreter, and returns its standard output.
    ///
    /// ```sh
    /// salina '*' cmd.exec_code perl 'print $]'
    /// ```
    struct ExecCode {
        /// The interpreter.
        lang: String,
        /// The code.
        code: String,
        launch: Launch as Included,
        /// Arguments for the code.
        args: Value = Value::Null,
    }
}

fn exec_code(machine: &Act, exec: ExecCode) -> Result<Returned> {
    let (code, interpreter) = (exec.code.as_bytes(), Some(exec.lang.as_str()));
    let finished = exec
        .launch
        .script(machine, "code", code, interpreter, &exec.args)?
        .whole()?;
    Ok(Returned {
        retcode: finished.code(),
        value: finished.stdout.into(),
    })
}

arguments! {
    /// Looks for a program. `cmd.which` returns its path or `None`, `cmd.has_exec` a boolean.
    ///
    /// ```sh
    /// salina '*' cmd.which nginx
    /// ```
    struct Which {
        /// The program's name.
        cmd: String,
    }
}

fn which(_: &Observe, which: Which) -> Result<Value> {
    Ok(process::which(&which.cmd).as_deref().into())
}

fn has_exec(_: &Observe, which: Which) -> Result<bool> {
    Ok(process::which(&which.cmd).is_some())
}

arguments! {
    /// Returns the path of the first of several programs that exists.
    ///
    /// ```sh
    /// salina '*' cmd.which_bin '[pip3, pip]'
    /// ```
    struct WhichBin {
        /// The programs' names.
        cmds: Vec<String>,
    }
}

fn which_bin(_: &Observe, which: WhichBin) -> Result<Value> {
    let found = which.cmds.iter().find_map(|name| process::which(name));
    Ok(found.as_deref().into())
}
