//! Joining the user's own streams and terminal to a shell on a host.

use std::io::{self, IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::{env, process, thread};

use nix::sys::termios::{SetArg, Termios, cfmakeraw, tcgetattr, tcsetattr};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGWINCH};
use signal_hook::iterator::Signals;
use tokio::sync::watch;

use crate::transport::{Channel, Event, Shell, Terminal};

fn window_size() -> (u16, u16) {
    console::Term::stdout().size_checked().unwrap_or_default()
}

/// None where a stream is redirected, since a terminal would alter its bytes.
pub fn terminal() -> io::Result<Option<Terminal>> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Ok(None);
    }
    let mut signals = Signals::new([SIGWINCH])?;
    let (resized, size) = watch::channel(window_size());
    thread::Builder::new().spawn(move || {
        signals
            .forever()
            .try_for_each(|_| resized.send(window_size()))
    })?;
    let kind = env::var("TERM").unwrap_or("dumb".into());
    Ok(Some(Terminal { kind, size }))
}

/// While it lives, every key goes to the host, Ctrl-C too.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> io::Result<Self> {
        let usual = tcgetattr(io::stdin())?;
        let (mut raw, at_signal) = (usual.clone(), Self(usual.clone()));
        let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
        thread::Builder::new().spawn(move || {
            if let Some(signal) = signals.forever().next() {
                drop(at_signal);
                process::exit(128 + signal);
            }
        })?;
        cfmakeraw(&mut raw);
        tcsetattr(io::stdin(), SetArg::TCSADRAIN, &raw)?;
        Ok(Self(usual))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), SetArg::TCSADRAIN, &self.0);
    }
}

/// Gives the shell's exit code. A program takes this process's place, so its code is salina's.
pub fn attend(shell: Shell, has_terminal: bool) -> io::Result<i32> {
    let Channel {
        mut input,
        mut output,
        hold: _hold,
    } = match shell {
        Shell::Channel(channel) => channel,
        Shell::Program(mut program) => {
            let (error, name) = (program.exec(), program.get_program().display());
            return Err(io::Error::other(format!("cannot run {name}: {error}")));
        }
    };
    let _raw = has_terminal.then(RawMode::enter).transpose()?;
    thread::Builder::new().spawn(move || io::copy(&mut io::stdin(), &mut input))?;
    let (mut stdout, mut code) = (io::stdout(), None);
    while let Some(event) = output.next(None)? {
        match event {
            Event::Stdout(bytes) => stdout.write_all(&bytes).and_then(|()| stdout.flush())?,
            Event::Stderr(bytes) => io::stderr().write_all(&bytes)?,
            Event::Exit(given) => code = Some(given),
        }
    }
    code.ok_or_else(|| io::Error::other("the connection closed before the shell ended"))
}
