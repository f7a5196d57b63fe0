//! Whether the key that a host presents is to be believed.

use std::net::ToSocketAddrs;
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use russh::keys::ssh_key::certificate::CertType;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Certificate, HashAlg, PublicKey, PublicKeyBase64, PublicKeyOrCertificate};
use sha2::{Digest, Sha256};

use super::host::Host;
use super::known_keys::Known;
use super::settings::{DEFAULT_PORT, is_off};
use super::{Client, algorithms, revoked};
use crate::diagnostic::Diagnostic;
use crate::memo::lock;
use crate::roster::Access;
use crate::roster::known_hosts::{Record, Role};
use crate::roster::ssh_config::matches_list;
use crate::transport::{Error, random_bytes};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyAction {
    List,
    Accept,
    Remove,
}

/// A host's key, and how it stands after a [`KeyAction`].
pub struct HostKey {
    pub name: String,
    pub key_type: String,
    pub fingerprint: String,
    pub standing: &'static str,
}

impl HostKey {
    fn of(host: &Host, key_type: &str, key: &[u8], standing: &'static str) -> Self {
        let role = if host.hop_name.is_some() {
            " (jump host)"
        } else {
            ""
        };
        Self {
            name: host.key_name() + role,
            key_type: key_type.into(),
            fingerprint: fingerprint(key),
            standing,
        }
    }
}

/// What the records say of the key that a host presents.
enum Standing {
    /// With the reason, as `salina keys` words it.
    Trusted(&'static str),
    Unknown,
    /// No flag and no answer can make it acceptable.
    Refused(Error),
}

impl Client {
    /// The types of the keys on record for a host, and whether an authority may vouch for it.
    pub(super) fn expected_keys(&self, host: &Host) -> Result<(Vec<String>, bool), Error> {
        if !host.pinned_keys.is_empty() {
            let types = host
                .pinned_keys
                .iter()
                .filter_map(|pin| pin.split(' ').next());
            return Ok((types.map(String::from).collect(), false));
        }
        let known = self
            .known_keys
            .find(&host.all_known_hosts(), &host.key_name())?;
        let portless = self
            .known_keys
            .find(&host.all_known_hosts(), &host.principal())?;
        let has_authority = known
            .iter()
            .chain(&portless)
            .any(|it| it.record.role == Role::Authority);
        let has_own = with_role(&known, Role::HostKey).next().is_some();
        let known = if has_own { known } else { portless };
        let types = with_role(&known, Role::HostKey).map(|it| it.record.key_type.clone());
        Ok((types.collect(), has_authority))
    }

    /// Passes a key that is on record, and records a new one if the user agrees or has agreed.
    pub(super) fn verify(
        &self,
        host: &Host,
        presented: &PublicKeyOrCertificate,
    ) -> Result<(), Error> {
        let key = presented.public_key();
        let is_unknown = || match self.standing(host, presented)? {
            Standing::Refused(refusal) => Err(refusal),
            standing => Ok(matches!(standing, Standing::Unknown)),
        };
        if !is_unknown()? {
            return Ok(());
        }
        // Another roster entry may be asking about this same host.
        let _turn = lock(&self.new_key_turn);
        if !is_unknown()? {
            return Ok(());
        }
        let name = host.key_name();
        let question = format!(
            "The host key of {name} is not known: {}. Trust it?",
            shown(&key)
        );
        if !self.asks_or_assumes(host, &question) {
            let key = shown(&key);
            return Err(Error::UnknownKey { name, key });
        }
        match self.record(host, &key) {
            // If the key could not be recorded, the next run would accept any other key too.
            Err(problem) if !is_off(&policy(host)) && !host.known_hosts.is_empty() => {
                let hint = "pin the key with `host_key`, or name another `UserKnownHostsFile`";
                return Err(problem.hint(hint.to_owned()).into());
            }
            Err(problem) => log::warn!("the host key of {name} is not recorded: {problem}"),
            Ok(()) => {}
        }
        Ok(())
    }

    pub fn has_consent(&self, host: &Host, question: &str) -> bool {
        let _turn = lock(&self.new_key_turn);
        self.asks_or_assumes(host, question)
    }

    fn asks_or_assumes(&self, host: &Host, question: &str) -> bool {
        match policy(host).as_str() {
            _ if accepts_new_keys(host) => true,
            "ask" if host.may_ask() => self.prompter.confirm(question) == Some(true),
            _ => false,
        }
    }

    pub async fn host_keys(
        &self,
        alias: &str,
        access: &Access,
        action: KeyAction,
    ) -> Result<Vec<HostKey>, Error> {
        let host = self.resolve(alias, access)?;
        if action == KeyAction::Remove {
            let mut removed = Vec::new();
            for file in &host.known_hosts {
                removed.extend(self.known_keys.remove(file, &host.key_name())?);
            }
            let row = |it: &Record| HostKey::of(&host, &it.key_type, &it.key, "removed");
            return Ok(removed.iter().map(row).collect());
        }
        let (hops, mut keys) = (self.hops(&host)?, Vec::new());
        for (at, hop) in hops.iter().enumerate() {
            if self.has_record(hop)? {
                continue;
            }
            let (key, is_trusted) = self.host_key(hop, &hops[..at], action).await?;
            keys.push(key);
            // Going on would take a login to a host that nobody has vouched for.
            if !is_trusted {
                return Ok(keys);
            }
        }
        keys.push(self.host_key(&host, &hops, action).await?.0);
        Ok(keys)
    }

    fn has_record(&self, host: &Host) -> Result<bool, Error> {
        let known = self
            .known_keys
            .find(&host.all_known_hosts(), &host.key_name())?;
        Ok(!host.pinned_keys.is_empty() || with_role(&known, Role::HostKey).next().is_some())
    }

    /// The key that a host presents, and whether a login would go ahead with it now.
    async fn host_key(
        &self,
        host: &Host,
        hops: &[Host],
        action: KeyAction,
    ) -> Result<(HostKey, bool), Error> {
        let session = self.shake_hands(host, hops).await?;
        let presented = session.host_key()?;
        let key = presented.public_key();
        let _turn = lock(&self.new_key_turn);
        let (standing, is_trusted) = match (self.standing(host, presented)?, action) {
            (Standing::Refused(refusal), KeyAction::Accept) => return Err(refusal),
            (Standing::Unknown, KeyAction::Accept) => {
                self.record(host, &key)?;
                ("accepted", true)
            }
            (Standing::Unknown, _) => ("unknown", accepts_new_keys(host)),
            (Standing::Trusted(reason), _) => (reason, true),
            (Standing::Refused(Error::RevokedKey { .. }), _) => ("revoked", false),
            (Standing::Refused(_), _) => ("changed", false),
        };
        let row = HostKey::of(
            host,
            key.algorithm().as_str(),
            &key.public_key_bytes(),
            standing,
        );
        Ok((row, is_trusted))
    }

    fn standing(&self, host: &Host, presented: &PublicKeyOrCertificate) -> Result<Standing, Error> {
        let files = host.all_known_hosts();
        let known = self.known_keys.find(&files, &host.key_name())?;
        let key = presented.public_key().public_key_bytes();
        let certificate = presented.certificate();
        let signer =
            certificate.map(|it| PublicKey::from(it.signature_key().clone()).public_key_bytes());

        let name_and_key = || (host.key_name(), shown(&presented.public_key()));
        let changed_from = |other: &Known| {
            let ((name, key), place) = (name_and_key(), other.place.clone());
            let remedy = match host.hop_name {
                Some(_) => "remove that line",
                None => "run `salina keys remove TARGET`",
            };
            Standing::Refused(Error::ChangedKey {
                name,
                key,
                place,
                remedy,
            })
        };

        // As in ssh, a key or an authority that is recorded without a port holds for every port.
        let portless = self.known_keys.find(&files, &host.principal())?;
        let by_address = self.known_by_address(host)?;

        let mut records = known.iter().chain(&portless).chain(&by_address);
        let is_presented = |listed: &Vec<u8>| *listed == key || Some(listed) == signer.as_ref();
        let revoked =
            records.find(|it| it.record.role == Role::Revoked && is_presented(&it.record.key));
        let mut revoked = revoked.map(|it| it.place.clone());
        for list in host.revocation_lists() {
            revoked = revoked.or(revoked::find(&list, presented)?);
        }
        if let Some(place) = revoked {
            let (name, key) = name_and_key();
            return Ok(Standing::Refused(Error::RevokedKey { name, key, place }));
        }
        check_size(host, presented.public_key().key_data())?;
        let at_address = Vec::from_iter(with_role(&by_address, Role::HostKey));
        if let Some(other) = at_address.first()
            && at_address.iter().all(|it| it.record.key != key)
        {
            return Ok(changed_from(other));
        }
        if !host.pinned_keys.is_empty() {
            let pins = host.pinned_keys.iter().map(|pin| pinned_fingerprint(pin));
            if pins
                .collect::<Result<Vec<_>, _>>()?
                .contains(&fingerprint(&key))
            {
                return Ok(Standing::Trusted("pinned"));
            }
            let (name, key) = name_and_key();
            return Ok(Standing::Refused(Error::UnpinnedKey { name, key }));
        }
        let mut authorities =
            with_role(&known, Role::Authority).chain(with_role(&portless, Role::Authority));
        let has_authority = authorities.any(|it| Some(&it.record.key) == signer.as_ref());
        if has_authority && certificate.is_some_and(|it| vouches_for(it, host)) {
            return Ok(Standing::Trusted("certified"));
        }
        if with_role(&known, Role::HostKey).any(|it| it.record.key == key) {
            return Ok(Standing::Trusted("known"));
        }
        // A key of another type counts too, or an impostor would only have to offer a new type.
        if let Some(other) = with_role(&known, Role::HostKey).next() {
            return Ok(changed_from(other));
        }
        let is_known = with_role(&portless, Role::HostKey).any(|it| it.record.key == key);
        Ok(if is_known {
            Standing::Trusted("known")
        } else {
            Standing::Unknown
        })
    }

    /// `CheckHostIP`: the records for the addresses of a host that is reached directly.
    fn known_by_address(&self, host: &Host) -> Result<Vec<Known>, Error> {
        let mut known = Vec::new();
        if host.settings.flag("CheckHostIP") != Some(true) || host.proxy().is_some() {
            return Ok(known);
        }
        let addresses = (host.name.as_str(), host.port).to_socket_addrs();
        for address in addresses.map_err(|error| super::unreachable(host, error))? {
            let name = match address.port() {
                DEFAULT_PORT => address.ip().to_string(),
                port => format!("[{}]:{port}", address.ip()),
            };
            known.extend(self.known_keys.find(&host.all_known_hosts(), &name)?);
        }
        Ok(known)
    }

    fn record(&self, host: &Host, key: &PublicKey) -> Result<(), Diagnostic> {
        let nowhere =
            || Diagnostic::new("cannot record a host key", "`UserKnownHostsFile` is `none`");
        let file = host.known_hosts.first().ok_or_else(nowhere)?;
        let salt = random_bytes::<20>()?;
        let salt = (host.settings.flag("HashKnownHosts") == Some(true)).then_some(&salt[..]);
        let line = Record::line(
            &host.key_name(),
            salt,
            key.algorithm().as_str(),
            &key.public_key_bytes(),
        );
        self.known_keys.append(file, &line)
    }
}

fn policy(host: &Host) -> String {
    let word = host.settings.word("StrictHostKeyChecking");
    word.unwrap_or("ask".into()).to_lowercase()
}

fn accepts_new_keys(host: &Host) -> bool {
    matches!(&*policy(host), "no" | "false" | "off" | "accept-new")
}

fn with_role(known: &[Known], role: Role) -> impl Iterator<Item = &Known> {
    known.iter().filter(move |it| it.record.role == role)
}

/// The caller has checked that the signer is an authority for this host. A certificate that names
/// no principal vouches for no host.
fn vouches_for(certificate: &Certificate, host: &Host) -> bool {
    let now = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs();
    let signer = certificate.signature_key().fingerprint(HashAlg::Sha256);
    let algorithm = certificate.signature().algorithm();
    certificate.cert_type() == CertType::Host
        && certificate.critical_options().is_empty()
        && matches_list(certificate.valid_principals(), &host.principal())
        && algorithms::for_authorities(&host.settings).contains(&algorithm.as_str())
        && check_size(host, certificate.signature_key()).is_ok()
        && certificate.validate_at(now, [&signer]).is_ok()
}

/// Fails for an RSA key that is smaller than `RequiredRSASize`.
pub(super) fn check_size(host: &Host, key: &KeyData) -> Result<(), Diagnostic> {
    let required = host.smallest_rsa_key()?;
    match key.rsa().map(|key| key.key_size()) {
        Some(bits) if bits < required => Err(Diagnostic::cannot(
            "trust the key of",
            host.key_name(),
            format!("it is an RSA key of {bits} bits, and `RequiredRSASize` is {required}"),
        )),
        _ => Ok(()),
    }
}

fn pinned_fingerprint(pin: &str) -> Result<String, Diagnostic> {
    if pin.starts_with("SHA256:") {
        return Ok(pin.trim().trim_end_matches('=').into());
    }
    let key = PublicKey::from_openssh(pin.trim()).map_err(|_| {
        Diagnostic::new(
            "cannot use the roster's `host_key`",
            "it is neither a public key nor a SHA256 fingerprint",
        )
        .hint("`salina keys list TARGET` shows the fingerprint".to_owned())
    })?;
    Ok(fingerprint(&key.public_key_bytes()))
}

fn fingerprint(key: &[u8]) -> String {
    format!("SHA256:{}", STANDARD_NO_PAD.encode(Sha256::digest(key)))
}

pub fn shown(key: &PublicKey) -> String {
    format!("{} {}", key.algorithm(), key.fingerprint(HashAlg::Sha256))
}
