//! What the authentication plugins store for a password.

use sha1::Sha1;
use sha2::{Digest, Sha256};

pub const NATIVE: &str = "mysql_native_password";
pub const CACHING_SHA2: &str = "caching_sha2_password";
const SHA256: &str = "sha256_password";

const SALT_LENGTH: usize = 20;

/// Unlike those that ask the socket, PAM or a directory.
pub fn keeps_a_password(plugin: &str) -> bool {
    [NATIVE, CACHING_SHA2, SHA256, "ed25519", "parsec"].contains(&plugin)
}

/// The plugin that a hash is for, if its form tells.
pub fn plugin_of(hash: &str) -> Option<&'static str> {
    let forms = [("*", NATIVE), ("$A$", CACHING_SHA2), ("$5$", SHA256)];
    let form = forms.into_iter().find(|(start, _)| hash.starts_with(start));
    form.map(|(_, plugin)| plugin)
}

pub fn native_hash(password: &str) -> String {
    format!(
        "*{}",
        hex::encode_upper(Sha1::digest(Sha1::digest(password)))
    )
}

/// `None` for a hash that only the server can check.
pub fn verifies(plugin: &str, stored: &[u8], password: &str) -> Option<bool> {
    let (rounds, salted) = match plugin {
        NATIVE => return Some(stored == native_hash(password).as_bytes()),
        // `$A$`, the thousands of rounds in three hex digits, `$`, the salt and the digest.
        CACHING_SHA2 => {
            let (thousands, rest) = stored.strip_prefix(b"$A$")?.split_at_checked(3)?;
            let thousands = u32::from_str_radix(str::from_utf8(thousands).ok()?, 16).ok()?;
            (1000 * thousands, rest.get(1..)?)
        }
        SHA256 => (5000, stored.strip_prefix(b"$5$")?),
        _ => return None,
    };
    let (salt, digest) = salted.split_at_checked(SALT_LENGTH)?;
    let digest = digest.strip_prefix(b"$").unwrap_or(digest);
    Some(digest == spelled(&sha256_crypt(password.as_bytes(), salt, rounds)))
}

/// The SHA-256 scheme of `crypt`. The sha-crypt crate cuts a salt at 16 bytes, and MySQL does not.
fn sha256_crypt(password: &[u8], salt: &[u8], rounds: u32) -> [u8; 32] {
    let hash = |parts: &[&[u8]]| -> [u8; 32] { Sha256::digest(parts.concat()).into() };
    let stretch =
        |digest: [u8; 32], length| Vec::from_iter(digest.into_iter().cycle().take(length));
    let alternate = hash(&[password, salt, password]);
    let mut first = [password, salt, &stretch(alternate, password.len())].concat();
    let mut bits = password.len();
    while bits > 0 {
        first.extend(if bits & 1 == 1 { &alternate } else { password });
        bits >>= 1;
    }
    let first = hash(&[&first]);
    let salt = stretch(
        hash(&[&salt.repeat(16 + usize::from(first[0]))]),
        salt.len(),
    );
    let password = stretch(hash(&[&password.repeat(password.len())]), password.len());
    (0..rounds).fold(first, |digest, round| {
        let mut parts = [&digest[..], &salt, &password, &password];
        if round % 2 == 1 {
            parts.swap(0, 3);
        }
        if round % 3 == 0 {
            parts[1] = &[];
        }
        if round % 7 == 0 {
            parts[2] = &[];
        }
        hash(&parts)
    })
}

/// In `crypt`'s own Base64, which also shuffles the bytes.
fn spelled(digest: &[u8; 32]) -> Vec<u8> {
    const DIGITS: &[u8] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let groups = (0..10).map(|index| {
        let mut group = [0, 10, 20].map(|offset| digest[index + offset]);
        group.rotate_right(index % 3);
        group
    });
    let digits = groups
        .chain([[0, digest[31], digest[30]]])
        .flat_map(|[a, b, c]| {
            let bits = u32::from_be_bytes([0, a, b, c]) as usize;
            [0, 6, 12, 18].map(|shift| DIGITS[bits >> shift & 63])
        });
    digits.take(43).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verifies_the_salted_hashes_of_mysql_9() {
        let caching = "244124303041247E20084456555216237E32412C12545A742D7207466D39455936324B4145575A4A4E376C2F68647578676D37416266565438746638456B7173587751635539";
        let plain = "243524703A552B10524262307D5C6163050C3C33734839244D7A312F5831426E4E53706D2E52457433356E704E677A5751635766304A616770317042776F6B536E6133";
        for (plugin, stored) in [(CACHING_SHA2, caching), (SHA256, plain)] {
            let stored = hex::decode(stored).unwrap();
            assert_eq!(verifies(plugin, &stored, "pear"), Some(true));
            assert_eq!(verifies(plugin, &stored, "plum"), Some(false));
            assert_eq!(verifies(plugin, &stored[..12], "pear"), None);
        }
    }
}
