//! Logging in with a key, from a file or from the agent.

use std::path::Path;
use std::sync::Arc;

use russh::client::{AuthResult, Handle};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{self, Certificate, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey};

use super::{Login, Outcome};
use crate::transport::Error;
use crate::transport::ssh::forward::Events;
use crate::transport::ssh::host::Host;
use crate::transport::ssh::key_file::{KeyFile, beside};
use crate::transport::ssh::trust::{check_size, shown};
use crate::transport::ssh::{algorithms, within};

impl Login<'_> {
    pub(super) fn has_offered(&self, identity: &AgentIdentity) -> bool {
        matches!(identity, AgentIdentity::PublicKey { .. })
            && self.offered.contains(&bare(identity))
    }

    pub(super) async fn key_file(&mut self, path: &Path) -> Outcome {
        let (outcome, problem) = match self.client.key_files.get(path) {
            Ok(file) => match self.offer_file(&file).await? {
                Ok(outcome) => (outcome, "it was refused".into()),
                Err(problem) => (None, problem.into()),
            },
            Err(problem) => {
                // Another key may get in, and then no error would show that this one is of no use.
                if self.host.key_file.as_deref() == Some(path) && !self.client.options.deploy_key {
                    log::warn!("cannot use the key {}: {problem}", path.display());
                }
                (None, problem.to_string())
            }
        };
        self.notes
            .push(format!("the key {}: {problem}", path.display()));
        Ok(outcome)
    }

    /// Offers the key's certificates and then the key. The inner error says why it cannot sign.
    async fn offer_file(
        &mut self,
        file: &KeyFile,
    ) -> Result<Result<Option<AuthResult>, &'static str>, Error> {
        let mut private = file.usable();
        let mut in_agent = false;
        if private.is_none() {
            let identities = self.agent_identities().await;
            in_agent = identities.iter().any(|it| {
                file.public
                    .as_ref()
                    .is_some_and(|key| key.key_data() == bare(it).key_data())
            });
        }
        let passphrase = self.host.key_passphrase.as_ref();
        let public = match &file.public {
            Some(public) => PublicKey::from(public.key_data().clone()),
            None => match file.unlock(passphrase, self.prompter()) {
                Ok(key) => private.insert(key).public_key().clone(),
                Err(problem) => return Ok(Err(problem)),
            },
        };
        let certificates = self
            .certificates(file, &public)
            .into_iter()
            .map(AgentIdentity::from);
        let mut outcome = None;
        for identity in certificates.chain([public.into()]) {
            outcome = if in_agent {
                self.agent_key(&identity).await?
            } else {
                let Some(hash) = self.hash_for(&identity).await? else {
                    if matches!(identity, AgentIdentity::Certificate { .. }) {
                        continue;
                    }
                    return Ok(Err(
                        "`PubkeyAcceptedAlgorithms` or `RequiredRSASize` rules it out",
                    ));
                };
                // The user is asked for a passphrase only if the host would take the key.
                if private.is_none()
                    && passphrase.is_none()
                    && let Ok(refusal) = within(self.host, async {
                        Ok(offer(self.handle, self.host, &identity, hash, &mut Unsigned).await)
                    })
                    .await?
                {
                    outcome = Some(refusal);
                    continue;
                }
                match file.unlock(passphrase, self.prompter()) {
                    Ok(key) => Some(self.sign_with(key, identity, hash).await?),
                    Err(problem) => return Ok(Err(problem)),
                }
            };
            if matches!(
                outcome,
                Some(
                    AuthResult::Success
                        | AuthResult::Failure {
                            partial_success: true,
                            ..
                        }
                )
            ) {
                break;
            }
        }
        Ok(Ok(outcome))
    }

    /// A plain key is sent already signed, which saves the round trip of asking first.
    async fn sign_with(
        &mut self,
        key: Arc<PrivateKey>,
        identity: AgentIdentity,
        hash: Option<HashAlg>,
    ) -> Result<AuthResult, Error> {
        let (key, user) = (PrivateKeyWithHashAlg::new(key, hash), &self.host.user);
        self.offered.push(bare(&identity));
        let handle = &mut *self.handle;
        match identity {
            AgentIdentity::PublicKey { .. } => {
                within(self.host, handle.authenticate_publickey_direct(user, key)).await
            }
            AgentIdentity::Certificate { certificate, .. } => {
                let request = handle.authenticate_openssh_cert(user, key, certificate);
                within(self.host, request).await
            }
        }
    }

    fn certificates(&self, file: &KeyFile, key: &PublicKey) -> Vec<Certificate> {
        let settings = &self.host.settings;
        let named = settings
            .all("CertificateFile")
            .map(|line| settings.path(&line.word()));
        let paths = named.chain([beside(&file.path, "-cert.pub")]);
        let certificates = paths.filter_map(|path| keys::load_openssh_certificate(path).ok());
        certificates
            .filter(|it| it.public_key() == key.key_data())
            .collect()
    }

    /// An agent that is absent or does not answer simply has no keys.
    pub(super) async fn agent_identities(&mut self) -> Vec<AgentIdentity> {
        if let (None, Some(socket)) = (&self.agent, self.host.agent_socket()) {
            let binding = self.handle.agent_session_binding();
            let listing = async {
                let mut agent = AgentClient::connect_uds(&socket).await?;
                if let Some(binding) = binding {
                    // Keys that are limited to some hosts need this, and older agents refuse it.
                    let _ = agent.bind_session(binding, false).await;
                }
                let identities = agent.request_identities().await?;
                Ok((agent, identities))
            };
            self.agent = within(self.host, listing).await.ok();
            if self.agent.is_none() {
                let note = format!("the agent at {} does not answer", socket.display());
                self.notes.push(note);
            }
        }
        self.agent
            .iter()
            .flat_map(|(_, identities)| identities.clone())
            .collect()
    }

    pub(super) async fn agent_key(&mut self, identity: &AgentIdentity) -> Outcome {
        let (Some(hash), Some((agent, _))) = (self.hash_for(identity).await?, &mut self.agent)
        else {
            return Ok(None);
        };
        self.offered.push(bare(identity));
        let signed = within(self.host, async {
            Ok(offer(self.handle, self.host, identity, hash, agent).await)
        })
        .await?;
        let problem = if signed.is_ok() {
            "it was refused"
        } else {
            "the agent would not sign with it"
        };
        self.notes.push(format!(
            "the agent's key {}: {problem}",
            shown(&bare(identity))
        ));
        Ok(signed.ok())
    }

    /// The hash to sign with, which only RSA has a choice of. `None` if the key may not be used.
    async fn hash_for(&self, identity: &AgentIdentity) -> Result<Option<Option<HashAlg>>, Error> {
        let is_certificate = matches!(identity, AgentIdentity::Certificate { .. });
        let allows = |algorithm: &keys::Algorithm| {
            algorithms::may_sign(&self.host.settings, algorithm, is_certificate)
        };
        let algorithm = identity.public_key().algorithm();
        if !algorithm.clone().is_rsa() {
            return Ok(allows(&algorithm).then_some(None));
        }
        if check_size(self.host, bare(identity).key_data()).is_err() {
            return Ok(None);
        }
        // A host that announces nothing is old, and most likely knows only SHA-1.
        let best = within(self.host, self.handle.best_supported_rsa_hash())
            .await?
            .flatten();
        let mut choices = [best, Some(HashAlg::Sha256), Some(HashAlg::Sha512), None].into_iter();
        Ok(choices.find(|hash| allows(&keys::Algorithm::Rsa { hash: *hash })))
    }
}

/// Asks whether the host would take `identity`, and has `signer` sign if it would.
async fn offer<S: russh::Signer>(
    handle: &mut Handle<Events>,
    host: &Host,
    identity: &AgentIdentity,
    hash: Option<HashAlg>,
    signer: &mut S,
) -> Result<AuthResult, S::Error> {
    match identity.clone() {
        AgentIdentity::PublicKey { key, .. } => {
            handle
                .authenticate_publickey_with(&host.user, key, hash, signer)
                .await
        }
        AgentIdentity::Certificate { certificate, .. } => {
            handle
                .authenticate_certificate_with(&host.user, certificate, hash, signer)
                .await
        }
    }
}

/// Fails when asked to sign, which shows that the host would take the key.
struct Unsigned;

impl russh::Signer for Unsigned {
    type Error = russh::SendError;

    async fn auth_sign(
        &mut self,
        _: &AgentIdentity,
        _: Option<HashAlg>,
        _: Vec<u8>,
    ) -> Result<Vec<u8>, Self::Error> {
        Err(russh::SendError {})
    }
}

/// The key without its comment, so that copies of it compare equal.
fn bare(identity: &AgentIdentity) -> PublicKey {
    identity.public_key().key_data().clone().into()
}
