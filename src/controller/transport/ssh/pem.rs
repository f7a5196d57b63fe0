//! Private keys in OpenSSL's traditional encryption, as `ssh-keygen -m PEM` and `openssl` write them.
//! The SSH library decrypts only RSA keys under AES-128.

use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockModeDecrypt, KeyIvInit};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use md5::{Digest, Md5};

/// The same key without its encryption. Nothing for any other format, or for a wrong passphrase.
pub fn decrypt(text: &str, passphrase: &str) -> Option<String> {
    let mut lines = text.lines().map(str::trim);
    // `openssl ecparam` puts a block of parameters first.
    let begin = lines.find(|line| line.ends_with("PRIVATE KEY-----"))?;
    let (cipher, vector) = lines
        .find_map(|line| line.strip_prefix("DEK-Info:"))?
        .split_once(',')?;
    let body = String::from_iter(lines.take_while(|line| !line.starts_with("-----")));
    let (body, vector) = (
        BASE64_STANDARD.decode(body).ok()?,
        hex::decode(vector).ok()?,
    );

    let salted = [passphrase.as_bytes(), vector.get(..8)?].concat();
    let first = Md5::digest(&salted);
    let key = [first, Md5::digest([&first[..], &salted].concat())].concat();
    let plain = match cipher.trim() {
        "AES-128-CBC" => decipher::<cbc::Decryptor<aes::Aes128>>(&key[..16], &vector, body),
        "AES-192-CBC" => decipher::<cbc::Decryptor<aes::Aes192>>(&key[..24], &vector, body),
        "AES-256-CBC" => decipher::<cbc::Decryptor<aes::Aes256>>(&key, &vector, body),
        "DES-EDE3-CBC" => decipher::<cbc::Decryptor<des::TdesEde3>>(&key[..24], &vector, body),
        _ => None,
    }?;
    let end = begin.replace("BEGIN", "END");
    Some(format!(
        "{begin}\n{}\n{end}\n",
        BASE64_STANDARD.encode(plain)
    ))
}

fn decipher<Mode: KeyIvInit + BlockModeDecrypt>(
    key: &[u8],
    vector: &[u8],
    mut body: Vec<u8>,
) -> Option<Vec<u8>> {
    let mode = Mode::new_from_slices(key, vector).ok()?;
    Some(mode.decrypt_padded::<Pkcs7>(&mut body).ok()?.to_vec())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use russh::keys::decode_secret_key;

    use super::*;

    #[test]
    fn reads_what_openssl_writes() {
        for generate in ["ecparam -genkey -name prime256v1", "genrsa 1024"] {
            for cipher in ["aes128", "aes192", "aes256", "des3"] {
                let script = format!(
                    "openssl {generate} | openssl pkey -traditional -{cipher} -passout pass:plum"
                );
                let made = Command::new("sh").args(["-c", &script]).output().unwrap();
                let text = String::from_utf8(made.stdout)
                    .unwrap()
                    .replace('\n', "\r\n");
                let opens = |passphrase| {
                    decrypt(&text, passphrase)
                        .is_some_and(|plain| decode_secret_key(&plain, None).is_ok())
                };
                assert!(opens("plum") && !opens("pear"), "{script}");
            }
        }
    }
}
