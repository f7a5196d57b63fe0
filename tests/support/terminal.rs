//! Running salina on a terminal, and answering what it asks.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use crate::project::{Project, Run};

/// Types each answer when its question appears. The run's `stderr` is all that the terminal showed.
pub fn converse(project: &Project, arguments: &[&str], answers: &[(&str, &str)]) -> Run {
    converse_after(project, arguments, answers, &|| ())
}

/// The same, doing `meanwhile` while each question waits.
pub fn converse_after(
    project: &Project,
    arguments: &[&str],
    answers: &[(&str, &str)],
    meanwhile: &dyn Fn(),
) -> Run {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let plain = project.command(arguments);
    let mut command = Command::new("timeout");
    command
        .args(["60", "setsid", "--ctty", "--wait"])
        .arg(plain.get_program())
        .args(plain.get_args());
    for (name, value) in plain.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
        .current_dir(project.path("."))
        .stdout(Stdio::piped());
    command
        .stdin(terminal.slave.try_clone().unwrap())
        .stderr(terminal.slave);
    let mut child = command.spawn().unwrap();
    drop(command);

    let mut screen = File::from(terminal.master);
    let mut keyboard = screen.try_clone().unwrap();
    let (sender, pieces) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(count @ 1..) = screen.read(&mut buffer) {
            let _ = sender.send(String::from_utf8_lossy(&buffer[..count]).into_owned());
        }
    });
    let (mut shown, mut answered_up_to) = (String::new(), 0);
    let mut answers = answers.iter().peekable();
    // The end of the terminal is no sign of the run's end: other tests' children may inherit it.
    loop {
        match pieces.recv_timeout(std::time::Duration::from_millis(100)) {
            Ok(piece) => shown += &piece,
            Err(_) if child.try_wait().unwrap().is_some() => break,
            // Typed in a pause, since a prompt may discard what came before it turned echo off.
            Err(_) => {
                if let Some((_, answer)) =
                    answers.next_if(|(question, _)| shown[answered_up_to..].contains(question))
                {
                    answered_up_to = shown.len();
                    meanwhile();
                    writeln!(keyboard, "{answer}").unwrap();
                }
            }
        }
    }
    assert_eq!(
        answers.next(),
        None,
        "never asked; the terminal showed: {shown}"
    );
    let mut output = child.wait_with_output().unwrap();
    output.stderr = shown.into();
    output.into()
}
