//! What runs on a host before the runner, as the login user: the roster's hooks and `--key-deploy`.

use std::fs;

use super::Error;
use super::connection::{Connection, quote, through_sh};
use crate::diagnostic::Diagnostic;
use crate::roster::Access;

/// Reads a public key, and appends it on a line of its own unless it is there. Under SELinux,
/// sshd cannot read a file that lacks its label.
const AUTHORIZE: &str = "read -r kind key && cd && umask 077 && mkdir -p .ssh && \
    file=.ssh/authorized_keys && touch $file && { grep -qF \"$key\" $file || { \
    [ -z \"$(tail -c 1 $file)\" ] || echo; echo \"$kind $key salina\"; } >>$file; } && \
    { restorecon -F .ssh $file || ! selinuxenabled; }";

/// Runs its input from a private file, which a script needs to start itself again under sudo or bash.
const RUN_SCRIPT: &str = "file=$(mktemp) || exit; trap 'rm -f \"$file\"' EXIT; trap 'exit 1' HUP INT TERM; \
    cat >\"$file\" && /bin/sh \"$file\" \"$@\"";

pub fn pre_flight(connection: &Connection, access: &Access) -> Result<(), Error> {
    let Some(script) = &access.pre_flight else {
        return Ok(());
    };
    let headline = || format!("cannot read the ssh_pre_flight script {}", script.display());
    let script = fs::read(script).map_err(|error| Diagnostic::new(headline(), error))?;
    let mut text = through_sh(RUN_SCRIPT) + " ssh_pre_flight";
    for argument in &access.pre_flight_arguments {
        text += &format!(" {}", quote(argument));
    }
    succeed(connection, "ssh_pre_flight", &text, &script)
}

/// `public_key` is a key's type and its base64, without a comment.
pub fn authorize(connection: &Connection, public_key: &str) -> Result<(), Error> {
    let line = format!("{public_key}\n");
    succeed(
        connection,
        "--key-deploy",
        &through_sh(AUTHORIZE),
        line.as_bytes(),
    )
}

/// Runs `text`, which has to exit with 0. `what` names it in an error.
pub fn succeed(
    connection: &Connection,
    what: &'static str,
    text: &str,
    stdin: &[u8],
) -> Result<(), Error> {
    let output = connection.run(what, text, stdin, false, None, &|_| ())?;
    if output.retcode == 0 {
        return Ok(());
    }
    let mut said = super::pipe::Tail::default();
    said.push(&output.stdout);
    said.push(&output.stderr);
    let tail = said.text();
    Err(Error::Hook { what, output, tail })
}
