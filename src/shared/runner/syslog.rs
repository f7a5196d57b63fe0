//! The line that a job leaves in the host's own log.

use std::os::unix::net::UnixDatagram;

/// The facility `user`, at the level `notice`.
const PRIORITY: u8 = 13;

/// A host with no log, or with one that is stuck, does not hold up the job.
pub fn write(text: &str) {
    let text = text.replace(char::is_control, " ");
    let line = format!("<{PRIORITY}>salina[{}]: {text}", std::process::id());
    let _ = UnixDatagram::unbound().and_then(|socket| {
        socket.set_nonblocking(true)?;
        socket.send_to(line.as_bytes(), "/dev/log")
    });
}
