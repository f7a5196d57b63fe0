//! `RevokedHostKeys`: a list of public keys, or a key revocation list that ssh-keygen made.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use russh::keys::{Certificate, PublicKey, PublicKeyOrCertificate};

use crate::config::text;
use crate::diagnostic::Diagnostic;

const KRL_MAGIC: &[u8] = b"SSHKRL\n\0";

/// The place in `file` that revokes the key, its certificate or that one's authority. As in ssh, a
/// file that cannot be read lets no key pass.
pub fn find(file: &Path, presented: &PublicKeyOrCertificate) -> Result<Option<String>, Diagnostic> {
    let shown = file.display().to_string();
    let fault = |cause: String| Diagnostic::cannot("use the `RevokedHostKeys` file", &shown, cause);
    let bytes = std::fs::read(file).map_err(|error| fault(error.to_string()))?;
    if bytes.starts_with(KRL_MAGIC) {
        let is_revoked = ask_ssh_keygen(file, presented)
            .map_err(|error| fault(format!("ssh-keygen cannot read it: {error}")))?;
        return Ok(is_revoked.then_some(shown));
    }
    let own = presented.public_key();
    let signer = presented.certificate().map(Certificate::signature_key);
    let text = text::decode_loosely(&bytes, &shown)?;
    for (line, number) in text.lines().map(str::trim).zip(1..) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let line = Vec::from_iter(line.split_whitespace().take(2)).join(" ");
        let listed = Certificate::from_openssh(&line)
            .map(|certificate| certificate.public_key().clone())
            .or_else(|_| PublicKey::from_openssh(&line).map(|key| key.key_data().clone()))
            .map_err(|_| fault("the line is not a public key".into()).at_line(number))?;
        if listed == *own.key_data() || Some(&listed) == signer {
            return Ok(Some(format!("{shown}, line {number}")));
        }
    }
    Ok(None)
}

fn ask_ssh_keygen(list: &Path, presented: &PublicKeyOrCertificate) -> io::Result<bool> {
    let line = match presented.certificate() {
        Some(certificate) => certificate.to_openssh(),
        None => presented.public_key().to_openssh(),
    };
    let mut key = tempfile::NamedTempFile::new()?;
    writeln!(key, "{}", line.map_err(io::Error::other)?)?;
    let mut ssh_keygen = Command::new("ssh-keygen");
    ssh_keygen.args(["-Q", "-f"]).args([list, key.path()]);
    let output = ssh_keygen.stdin(Stdio::null()).output()?;
    match output.status.code() {
        Some(0) => Ok(false),
        Some(1) => Ok(true),
        _ => Err(io::Error::other(
            String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        )),
    }
}
