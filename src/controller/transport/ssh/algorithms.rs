//! The algorithms offered to a host: OpenSSH's defaults, as changed by the user's lists.

use russh::keys::Algorithm;
use russh::{AlgorithmKind, Preferred, cipher, kex, mac};

use super::settings::Settings;
use crate::roster::ssh_config::{Line, matches_list};

struct Family {
    option: &'static str,
    usual: &'static str,
    /// Offered only on request.
    old: &'static str,
}

const KEY_EXCHANGES: Family = Family {
    option: "KexAlgorithms",
    usual: "mlkem768x25519-sha256,curve25519-sha256,curve25519-sha256@libssh.org,\
        ecdh-sha2-nistp256,ecdh-sha2-nistp384,ecdh-sha2-nistp521,\
        diffie-hellman-group-exchange-sha256,diffie-hellman-group16-sha512,\
        diffie-hellman-group18-sha512,diffie-hellman-group14-sha256",
    old: "diffie-hellman-group14-sha1,diffie-hellman-group-exchange-sha1,diffie-hellman-group1-sha1",
};

const HOST_KEYS: Family = Family {
    option: "HostKeyAlgorithms",
    usual: "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,\
        rsa-sha2-512,rsa-sha2-256,ssh-ed25519-cert-v01@openssh.com,\
        ecdsa-sha2-nistp256-cert-v01@openssh.com,ecdsa-sha2-nistp384-cert-v01@openssh.com,\
        ecdsa-sha2-nistp521-cert-v01@openssh.com,rsa-sha2-512-cert-v01@openssh.com,\
        rsa-sha2-256-cert-v01@openssh.com",
    old: "ssh-rsa,ssh-dss,ssh-rsa-cert-v01@openssh.com,ssh-dss-cert-v01@openssh.com",
};

/// These sign only through the agent.
const SECURITY_KEYS: Family = Family {
    option: "PubkeyAcceptedAlgorithms",
    usual: "sk-ssh-ed25519@openssh.com,sk-ecdsa-sha2-nistp256@openssh.com,\
        sk-ssh-ed25519-cert-v01@openssh.com,sk-ecdsa-sha2-nistp256-cert-v01@openssh.com",
    old: "",
};

const AUTHORITIES: Family = Family {
    option: "CASignatureAlgorithms",
    usual: "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,\
        sk-ssh-ed25519@openssh.com,sk-ecdsa-sha2-nistp256@openssh.com,rsa-sha2-512,rsa-sha2-256",
    old: "ssh-rsa",
};

const CIPHERS: Family = Family {
    option: "Ciphers",
    usual: "chacha20-poly1305@openssh.com,aes256-gcm@openssh.com,aes128-gcm@openssh.com,\
        aes256-ctr,aes192-ctr,aes128-ctr",
    old: "aes256-cbc,aes192-cbc,aes128-cbc,3des-cbc",
};

const MACS: Family = Family {
    option: "MACs",
    usual: "hmac-sha2-256-etm@openssh.com,hmac-sha2-512-etm@openssh.com,hmac-sha2-256,\
        hmac-sha2-512,hmac-sha1-etm@openssh.com",
    old: "hmac-sha1",
};

const CERTIFICATE: &str = "-cert-v01@openssh.com";

impl Family {
    fn offered(&self, settings: &Settings) -> Vec<&'static str> {
        self.changed_by(settings.first(self.option))
    }

    /// A list replaces the usual names, or with `+`, `^` or `-` follows, leads or thins them.
    fn changed_by(&self, line: Option<&Line>) -> Vec<&'static str> {
        let usual = self.usual.split(',');
        let Some(line) = line else {
            return usual.collect();
        };
        let list = line.word();
        let mut named = Vec::new();
        for pattern in list.trim_start_matches(['+', '-', '^']).split(',') {
            let known = usual.clone().chain(self.old.split(','));
            let found: Vec<_> = known.filter(|name| matches_list([pattern], name)).collect();
            if found.is_empty() && list.starts_with(['+', '^']) && !line.is_from_system() {
                log::warn!(
                    "`{pattern}`, of `{}` in {}, is not supported",
                    line.keyword,
                    line.origin
                );
            }
            named.extend(found);
        }
        let chosen: indexmap::IndexSet<_> = match list.chars().next() {
            Some('+') => usual.chain(named).collect(),
            Some('^') => named.into_iter().chain(usual).collect(),
            Some('-') => usual.filter(|name| !named.contains(name)).collect(),
            _ => named.into_iter().collect(),
        };
        chosen.into_iter().collect()
    }
}

/// Key types that are on record come first, or a host with several keys would seem to have changed.
pub fn preferred(settings: &Settings, known_types: &[String], has_authority: bool) -> Preferred {
    let names = HOST_KEYS.offered(settings).into_iter();
    let plain = names.clone().filter(|name| !name.ends_with(CERTIFICATE));
    let keys = known_first(plain, known_types);
    let certified = names.filter_map(|name| name.strip_suffix(CERTIFICATE));
    let certified = certified.filter(|_| has_authority || keys.is_empty());
    let certified = known_first(certified, known_types);
    let mut exchanges = typed::<kex::Name>(&KEY_EXCHANGES, settings);
    exchanges.extend([
        kex::EXTENSION_SUPPORT_AS_CLIENT,
        kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT,
    ]);
    Preferred {
        kex: exchanges.into(),
        host_key_certificates: certified.into(),
        key: keys.into(),
        cipher: typed::<cipher::Name>(&CIPHERS, settings).into(),
        mac: typed::<mac::Name>(&MACS, settings).into(),
        ..Preferred::DEFAULT
    }
}

fn known_first<'a>(names: impl Iterator<Item = &'a str>, known_types: &[String]) -> Vec<Algorithm> {
    let mut keys: Vec<_> = names.filter_map(|name| Algorithm::new(name).ok()).collect();
    keys.sort_by_key(|algorithm| {
        let key_type = if matches!(algorithm, Algorithm::Rsa { .. }) {
            "ssh-rsa"
        } else {
            algorithm.as_str()
        };
        !known_types.iter().any(|known| known == key_type)
    });
    keys
}

fn typed<Name: TryFrom<&'static str>>(family: &Family, settings: &Settings) -> Vec<Name> {
    let names = family.offered(settings).into_iter();
    names.filter_map(|name| Name::try_from(name).ok()).collect()
}

/// Whether the user's own key, or its certificate, may sign with `algorithm`.
pub fn may_sign(settings: &Settings, algorithm: &Algorithm, is_certificate: bool) -> bool {
    let line = settings.first(SECURITY_KEYS.option);
    let line = line.or(settings.first("PubkeyAcceptedKeyTypes"));
    let mut name = algorithm.as_str().to_owned();
    if is_certificate {
        name = format!("{}{CERTIFICATE}", name.trim_end_matches("@openssh.com"));
    }
    let family = if name.starts_with("sk-") {
        SECURITY_KEYS
    } else {
        HOST_KEYS
    };
    family.changed_by(line).contains(&name.as_str())
}

/// The algorithms with which an authority may have signed a host's certificate.
pub fn for_authorities(settings: &Settings) -> Vec<&'static str> {
    AUTHORITIES.offered(settings)
}

/// What a failed negotiation was about, and what would mend it. `theirs` is the host's offer.
pub fn describe(kind: &AlgorithmKind, theirs: &[String]) -> (&'static str, String) {
    let (subject, family) = match kind {
        AlgorithmKind::Kex => ("a key exchange", KEY_EXCHANGES),
        AlgorithmKind::Key => ("a host key type", HOST_KEYS),
        AlgorithmKind::Cipher => ("a cipher", CIPHERS),
        AlgorithmKind::Mac => ("a MAC", MACS),
        AlgorithmKind::Compression => return ("compression", "use `transport: openssh`".into()),
    };
    let mut known = family.usual.split(',').chain(family.old.split(','));
    let hint = match known.find(|name| theirs.iter().any(|offered| offered == name)) {
        Some(name) => format!(
            "allow `{}=+{name}` in `ssh_options`, or use `transport: openssh`",
            family.option
        ),
        None => {
            "the built-in client has none of the host's; set `transport: openssh` in the roster"
                .into()
        }
    };
    (subject, hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_replaces_follows_leads_or_thins() {
        let family = Family {
            option: "",
            usual: "a1,a2,b",
            old: "old",
        };
        let with = |list: &str| family.changed_by(Line::given(&format!("X {list}")).as_ref());
        assert_eq!(with("b,unheard-of,old"), ["b", "old"]);
        assert_eq!(with("+old"), ["a1", "a2", "b", "old"]);
        assert_eq!(with("^b"), ["b", "a1", "a2"]);
        assert_eq!(with("-a*"), ["b"]);
    }

    #[test]
    fn the_hint_offers_only_what_the_client_has() {
        let hint = |offer: &str| describe(&AlgorithmKind::Kex, &[offer.into()]).1;
        assert!(
            hint("diffie-hellman-group1-sha1")
                .contains("KexAlgorithms=+diffie-hellman-group1-sha1")
        );
        let lacking = hint("sntrup761x25519-sha512@openssh.com");
        assert!(lacking.contains("transport: openssh") && !lacking.contains("KexAlgorithms"));
    }

    #[test]
    fn the_client_has_every_name_that_is_listed() {
        let names = |family: Family| family.usual.split(',').chain(family.old.split(','));
        assert!(names(KEY_EXCHANGES).all(|name| kex::Name::try_from(name).is_ok()));
        assert!(names(CIPHERS).all(|name| cipher::Name::try_from(name).is_ok()));
        assert!(names(MACS).all(|name| mac::Name::try_from(name).is_ok()));
        let mut keys = names(HOST_KEYS).map(|name| name.trim_end_matches(CERTIFICATE));
        assert!(keys.all(|name| Algorithm::new(name).is_ok()));
    }
}
