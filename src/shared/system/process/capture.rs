//! Feeding a program and collecting its output.

use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::Output;
use crate::system::Echo;

/// How often to check whether a silent program has ended.
const CHECK_MILLISECONDS: u8 = 20;
/// How long output may still come after the program has ended, as from `exec > >(tee log)`.
const LINGER: Duration = Duration::from_millis(200);
/// Output past this is dropped, so that an endless stream cannot use up the host's memory.
pub const MOST_OUTPUT: usize = 24 << 20;

struct Stream {
    pipe: Option<PipeReader>,
    bytes: Vec<u8>,
    is_cut: bool,
    echo: Option<Echo>,
    /// How many of the bytes have been echoed.
    echoed: usize,
}

impl Stream {
    fn new(pipe: Option<PipeReader>, echo: Option<Echo>) -> Self {
        Self {
            pipe,
            bytes: Vec::new(),
            is_cut: false,
            echo,
            echoed: 0,
        }
    }

    fn echo_up_to(&mut self, end: usize) {
        if let Some(echo) = self.echo.as_ref().filter(|_| end > self.echoed) {
            echo(&self.bytes[self.echoed..end]);
            self.echoed = end;
        }
    }

    fn read_some(&mut self) -> io::Result<()> {
        let mut buffer = [0; 1 << 16];
        match self.pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
            Some(Ok(0)) | None => self.pipe = None,
            Some(Ok(_)) if self.bytes.len() >= MOST_OUTPUT => self.is_cut = true,
            Some(Ok(count)) => {
                let line_end = buffer[..count].iter().rposition(|byte| *byte == b'\n');
                let end = line_end.map_or(0, |at| self.bytes.len() + at + 1);
                self.bytes.extend(&buffer[..count]);
                self.echo_up_to(end);
            }
            Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
            Some(Err(error)) => return Err(error),
        }
        Ok(())
    }

    fn finish(mut self) -> Vec<u8> {
        self.echo_up_to(self.bytes.len());
        // A daemon still holds the other end, and would die of SIGPIPE if nobody read it.
        if let Some(pipe) = self.pipe {
            let mut drain = Command::new("cat");
            drain.stdin(pipe).current_dir("/").process_group(0);
            drain.stdout(Stdio::null()).stderr(Stdio::null());
            let _ = detach(drain, None);
        }
        if self.is_cut {
            let notice = format!("\n[output cut at {} MiB]", MOST_OUTPUT >> 20);
            self.bytes.extend(notice.bytes());
        }
        self.bytes
    }
}

fn spawn(mut command: Command, input: Option<Vec<u8>>) -> io::Result<Child> {
    if input.is_some() {
        command.stdin(Stdio::piped());
    }
    let mut child = command.spawn()?;
    if let (Some(mut pipe), Some(input)) = (child.stdin.take(), input) {
        // A program is free to end without reading its input.
        if input.len() <= libc::PIPE_BUF {
            let _ = pipe.write_all(&input);
        } else {
            thread::Builder::new().spawn(move || pipe.write_all(&input))?;
        }
    }
    Ok(child)
}

pub(super) fn detach(command: Command, input: Option<Vec<u8>>) -> io::Result<u32> {
    let mut child = spawn(command, input)?;
    let pid = child.id();
    thread::Builder::new().spawn(move || child.wait())?;
    Ok(pid)
}

pub(super) fn run(
    mut command: Command,
    input: Option<Vec<u8>>,
    timeout: Option<Duration>,
    merge_stderr: bool,
    echo: Option<Echo>,
) -> io::Result<Output> {
    let (stdout, stdout_end) = io::pipe()?;
    let (stderr, stderr_end) = if merge_stderr {
        (None, stdout_end.try_clone()?)
    } else {
        io::pipe().map(|(reader, writer)| (Some(reader), writer))?
    };
    command.stdout(stdout_end).stderr(stderr_end);
    let mut child = spawn(command, input)?;
    let deadline = timeout.map(|timeout| Instant::now() + timeout);

    let mut streams = [
        Stream::new(Some(stdout), echo.clone()),
        Stream::new(stderr, echo),
    ];
    let mut ended_at = None;
    let mut timed_out = false;
    loop {
        let is_open = streams.iter().any(|stream| stream.pipe.is_some());
        if !is_open && deadline.is_none() {
            break;
        }
        let lingered = ended_at.is_some_and(|at: Instant| at.elapsed() > LINGER);
        if is_open {
            read_ready(&mut streams)?;
        }
        if ended_at.is_none() && child.try_wait()?.is_some() {
            ended_at = Some(Instant::now());
        }
        if lingered || (ended_at.is_some() && !is_open) {
            break;
        }
        if ended_at.is_none() && deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            timed_out = true;
            let _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
        }
        if !is_open {
            thread::sleep(Duration::from_millis(1));
        }
    }

    let status = child.wait()?;
    let is_cut = streams[0].is_cut;
    let is_stderr_cut = streams[1].is_cut;
    let [stdout, stderr] = streams.map(Stream::finish);
    Ok(Output {
        pid: child.id(),
        code: status.code().unwrap_or(-status.signal().unwrap_or(1)),
        stdout,
        stderr,
        timed_out,
        is_cut,
        is_stderr_cut,
    })
}

fn read_ready(streams: &mut [Stream; 2]) -> io::Result<()> {
    let pipes = streams.iter().filter_map(|stream| stream.pipe.as_ref());
    let mut watched: Vec<_> = pipes
        .map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN))
        .collect();
    match poll(&mut watched, CHECK_MILLISECONDS) {
        Ok(_) | Err(Errno::EINTR) => {}
        Err(error) => return Err(error.into()),
    }
    let ready: Vec<bool> = watched.iter().map(|fd| fd.any() != Some(false)).collect();
    let open = streams.iter_mut().filter(|stream| stream.pipe.is_some());
    for (stream, _) in open.zip(ready).filter(|(_, ready)| *ready) {
        stream.read_some()?;
    }
    Ok(())
}
