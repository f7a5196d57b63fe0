//! A channel to a program on the controller: the runner itself, `ssh`, or a container's exec.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::{mpsc, oneshot};

use super::Error;
use super::channel::{Channel, Event, OnClose, Runtime};
use crate::diagnostic::Diagnostic;
use crate::roster::Secret;

/// How long to wait for the last errors of a program whose children may hold the pipe for ever.
const WAIT_FOR_ERRORS: Duration = Duration::from_millis(100);

/// A program that is the host's side of the run. It is out of reach of the terminal's Ctrl-C and
/// outlives the controller, as it would on another machine.
pub fn detached(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.process_group(0);
    command
}

/// A program that carries the link. It keeps the terminal, to ask for a PIN, but ignores Ctrl-C:
/// the states that are running must still be heard from.
pub fn carrier(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(format!("trap '' INT; exec {script}"));
    command.arg("salina");
    command
}

/// Must be called within the runtime.
pub fn spawn(mut command: Command) -> Result<(Child, ChildStdin, ChildStdout, ChildStderr), Error> {
    for (variable, _) in Secret::VARIABLES {
        command.env_remove(variable);
    }
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let started = command.spawn().and_then(|mut child| {
        let stdin = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let stderr = child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((child, stdin, stdout, stderr))
    });
    let program = command.as_std().get_program().display();
    Ok(started.map_err(|error| Diagnostic::cannot("run", &program, error))?)
}

pub fn open(runtime: &Arc<Runtime>, command: Command, bound: Duration) -> Result<Channel, Error> {
    let (mut child, stdin, stdout, stderr) = runtime.block_on(async { spawn(command) })?;
    let serve = |events: mpsc::Sender<Event>, released: oneshot::Receiver<OnClose>| async move {
        let until_exit = async {
            pass_on(stdout, Event::Stdout, &events).await;
            if let Ok(status) = child.wait().await {
                let code = status.code().or(status.signal().map(|signal| 128 + signal));
                let _ = events.send(Event::Exit(code.unwrap_or(1))).await;
            }
        };
        let errors = pass_on(stderr, Event::Stderr, &events);
        let both = async {
            tokio::pin!(until_exit, errors);
            tokio::select! {
                () = &mut errors => until_exit.await,
                () = &mut until_exit => drop(tokio::time::timeout(WAIT_FOR_ERRORS, errors).await),
            }
        };
        let on_close = tokio::select! {
        () = both => return,
        on_close = released => on_close,
        };
        if on_close != Ok(OnClose::LetFinish) {
            let _ = child.start_kill();
        }
    };
    Ok(Channel::new(runtime, stdin, bound, serve))
}

async fn pass_on(
    mut stream: impl AsyncRead + Unpin,
    event: fn(Vec<u8>) -> Event,
    events: &mpsc::Sender<Event>,
) {
    let mut buffer = vec![0; 64 * 1024];
    while let Ok(count @ 1..) = stream.read(&mut buffer).await {
        if events.send(event(buffer[..count].to_vec())).await.is_err() {
            return;
        }
    }
}
