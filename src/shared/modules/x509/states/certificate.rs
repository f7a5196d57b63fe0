//! `x509.certificate_managed`.

use std::path::Path;

use serde::de::DeserializeOwned;
use x509_cert::der::Encode;

use super::PemFile;
use crate::declare::Call;
use crate::modules::Plan;
use crate::modules::x509::request::{self, Comparison, Profile, Question, SIGN};
use crate::modules::x509::{certificate, key, pem};
use crate::protocol::CallError;
use crate::system::{Error, Observe, Result, files};
use crate::{arguments, refuse};

arguments! {
    /// Keeps a certificate for a key on the host. The controller signs it, under one of the master
    /// file's `x509_signing_policies`. It is issued again when it nears its end, or when the key, the
    /// CA, the subject or an extension differs. Without a policy in the master file, Salt's own module
    /// runs, if the controller has Salt.
    ///
    /// ```yaml
    /// /etc/pki/www.crt:
    ///   x509.certificate_managed:
    ///     - signing_policy: www
    ///     - private_key: /etc/pki/www.key
    ///     - CN: www.example.com
    ///     - subjectAltName: DNS:www.example.com
    /// ```
    pub struct Managed {
        file: PemFile as Included,
        /// The policy's name.
        pub signing_policy: String as SigningPolicy,
        /// The key's path on the host, or PEM text. Only its public half is sent.
        private_key: String,
        /// Renews when no more days than these are left. The default is a third of `days_valid`, and at most 90.
        pub days_remaining: Option<u16>,
        /// Certificates to put after it in the file: paths on the host, or PEM text.
        append_certs: Vec<String>,
        pub profile: Profile as Included,
    }
    ignores ["ca_server"]
    lacks [
        "signing_private_key", "signing_private_key_passphrase", "signing_cert", "public_key", "csr",
        "private_key_passphrase", "pkcs12_passphrase", "pkcs12_friendlyname", "managed_private_key",
    ]
}

pub(super) fn validate(state: &Managed) -> Result<()> {
    state.file.validate()
}

pub(super) fn managed(machine: &Observe, state: Managed) -> Result<Plan> {
    let Managed {
        file,
        private_key,
        append_certs,
        ..
    } = state;
    let name = &file.name;
    let content = files::read_optional(&name.0)?;
    let text = String::from_utf8_lossy(content.as_deref().unwrap_or_default());
    if text.contains(&format!("{}-----", key::PKCS8)) {
        refuse!(
            "{name} holds a private key, which would be lost: give the certificate a file of its own"
        );
    }
    let mut found = certificate::all_in(content.as_deref().unwrap_or_default()).into_iter();
    let current = found.next();

    // An earlier state may yet make these files.
    let is_there = |argument: &String| pem::is_inline(argument) || Path::new(argument).exists();
    let question = Question::Compare {
        public_key: is_there(&private_key)
            .then(|| public_key(&private_key))
            .transpose()?,
        certificate: current.clone(),
    };
    let Comparison { mut changes, terms } = ask(machine, &question)?;
    let kept = current.clone().filter(|_| changes.is_empty());
    if content.is_none() {
        changes.insert("created", name);
    } else if current.is_none() {
        changes.insert("replaced", name);
    } else if !append_certs.iter().all(is_there) || chain(&append_certs)? != found.as_slice() {
        changes.insert("additional_certs", true);
    } else if pem::blocks(text.as_bytes(), pem::CERTIFICATE).first() != current.as_ref() {
        changes.insert("encoding", "pem");
    }
    if changes.is_empty() {
        return file.keep(machine, "certificate");
    }

    let terms = (terms, private_key.clone(), append_certs.clone());
    file.write("certificate", changes, &terms, move |machine| {
        let chain = chain(&append_certs)?;
        let own = match kept {
            Some(kept) => kept,
            None => ask(
                machine,
                &Question::Issue {
                    public_key: public_key(&private_key)?,
                },
            )?,
        };
        let all = [own].into_iter().chain(chain);
        Ok(all.map(|der| pem::encode(pem::CERTIFICATE, &der)).collect())
    })
}

fn public_key(private_key: &str) -> Result<Vec<u8>> {
    match key::public_half(&pem::read(private_key)?).and_then(|key| key.to_der().ok()) {
        Some(der) => Ok(der),
        None => refuse!("{} is not {}", pem::shown(private_key), key::READABLE),
    }
}

fn chain(arguments: &[String]) -> Result<Vec<Vec<u8>>> {
    let mut chain = Vec::new();
    for argument in arguments {
        let found = certificate::all_in(&pem::read(argument)?);
        if found.is_empty() {
            refuse!("`append_certs`: {} is no certificate", pem::shown(argument));
        }
        chain.extend(found);
    }
    Ok(chain)
}

fn ask<T: DeserializeOwned>(machine: &Observe, question: &Question) -> Result<T> {
    let controller = machine.controller()?;
    if !controller.offers(SIGN) {
        let why = "the controller signs only for a state that stands in the tree, not for one that a host calls";
        return Err(CallError::Lacks(why.into()).into());
    }
    let answer = controller.call(SIGN, Call::positional([request::pack(question)]))?;
    request::unpack(&answer)
        .ok_or_else(|| Error::Refused("the controller's answer is malformed".into()))
}
