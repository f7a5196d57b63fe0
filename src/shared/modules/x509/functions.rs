//! The `x509` functions.

use std::net::{Ipv4Addr, Ipv6Addr};

use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256};
use x509_cert::Certificate;
use x509_cert::der::oid::ObjectIdentifier as Oid;
use x509_cert::der::oid::db::{rfc5280, rfc5912, rfc8410};
use x509_cert::der::{self, Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::{Extension, pkix};
use x509_cert::name::Name;
use x509_cert::serial_number::SerialNumber;
use x509_cert::time::Time;

use super::certificate::{self, ATTRIBUTES, KEY_USAGES, PURPOSES, name_as_text, name_in};
use super::key::Kind;
use super::pem;
use crate::modules::Function;
use crate::system::{Error, Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, function, map};

pub const FUNCTIONS: &[Function] = &[
    function!("x509.expires", expires: Expires),
    function!("x509.read_certificate", read: Read),
];

const SIGNATURES: [(&str, Oid); 10] = [
    ("sha1WithRSAEncryption", rfc5912::SHA_1_WITH_RSA_ENCRYPTION),
    (
        "sha256WithRSAEncryption",
        rfc5912::SHA_256_WITH_RSA_ENCRYPTION,
    ),
    (
        "sha384WithRSAEncryption",
        rfc5912::SHA_384_WITH_RSA_ENCRYPTION,
    ),
    (
        "sha512WithRSAEncryption",
        rfc5912::SHA_512_WITH_RSA_ENCRYPTION,
    ),
    ("rsassaPss", rfc5912::ID_RSASSA_PSS),
    ("ecdsa-with-SHA256", rfc5912::ECDSA_WITH_SHA_256),
    ("ecdsa-with-SHA384", rfc5912::ECDSA_WITH_SHA_384),
    ("ecdsa-with-SHA512", rfc5912::ECDSA_WITH_SHA_512),
    ("ed25519", rfc8410::ID_ED_25519),
    ("ed448", rfc8410::ID_ED_448),
];

arguments! {
    /// Tells whether a certificate has expired, or will within some days, by the host's clock.
    ///
    /// ```sh
    /// salina '*' x509.expires /etc/pki/www.crt days=30
    /// ```
    struct Expires {
        /// The path of a PEM or DER file, or PEM text. Of a chain, the first is read.
        certificate: String,
        /// How far to look ahead.
        days: i64 = 0,
    }
}

fn expires(_: &Observe, call: Expires) -> Result<bool> {
    let (found, _) = certificate::load(&call.certificate)?;
    Ok(certificate::expires_within(&found, call.days))
}

arguments! {
    /// Returns a certificate's subject, issuer, dates in UTC, key, fingerprints and extensions.
    /// Names, usages, key identifiers and `basicConstraints` are decoded. Any other extension's
    /// `value` is its DER in hexadecimal.
    ///
    /// ```sh
    /// salina '*' x509.read_certificate /etc/pki/www.crt
    /// ```
    struct Read {
        /// The path of a PEM or DER file, or PEM text. Of a chain, the first is read.
        certificate: String,
    }
}

fn read(_: &Observe, call: Read) -> Result<Map> {
    let (found, der) = certificate::load(&call.certificate)?;
    describe(&found, &der).map_err(|cause| {
        Error::Refused(format!(
            "{} is a malformed certificate: {cause}",
            pem::shown(&call.certificate)
        ))
    })
}

fn describe(found: &Certificate, der: &[u8]) -> der::Result<Map> {
    let signed = found.tbs_certificate();
    let key = signed.subject_public_key_info();
    let kind = Kind::of(key);
    let time = |time: Time| time.to_string().replace('T', " ").replace('Z', "");
    let mut about = map! {
        "version" => signed.version() as u32 + 1,
        "key_size" => kind.and_then(Kind::size),
        "key_type" => kind.map(Kind::algo),
        "serial_number" => serial(signed.serial_number()),
        "fingerprints" => map! {
            "sha1" => pairs(&Sha1::digest(der)),
            "sha256" => pairs(&Sha256::digest(der)),
            "md5" => pairs(&Md5::digest(der)),
        },
    };
    for (role, name) in [("subject", signed.subject()), ("issuer", signed.issuer())] {
        let mut hash = Sha1::digest(name.to_der()?)[..4].to_vec();
        hash.reverse();
        about.insert(role, attributes(name));
        about.insert(format!("{role}_hash"), pairs(&hash));
        about.insert(format!("{role}_str"), name_as_text(name));
    }
    let mut extensions = Map::new();
    for one in signed.extensions().into_iter().flatten() {
        let mut parts = map! {"critical" => one.critical};
        parts.extend(extension(one)?);
        extensions.insert(certificate::extension_name(one.extn_id), parts);
    }
    about.extend(map! {
        "not_before" => time(signed.validity().not_before),
        "not_after" => time(signed.validity().not_after),
        "public_key" => pem::encode("PUBLIC KEY", &key.to_der()?),
        "extensions" => extensions,
        "signature_algorithm" => name_in(&SIGNATURES, found.signature_algorithm().oid),
    });
    Ok(about)
}

fn pairs(bytes: &[u8]) -> String {
    Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02X}"))).join(":")
}

fn serial(number: &SerialNumber) -> String {
    match number.as_bytes() {
        [0, rest @ ..] if !rest.is_empty() => pairs(rest),
        all => pairs(all),
    }
}

fn attributes(name: &Name) -> Map {
    let first = |(key, oid): &(&'static str, Oid)| {
        let found = name.iter().find(|attribute| attribute.oid == *oid)?;
        Some((*key, certificate::text_of(found)))
    };
    ATTRIBUTES.iter().filter_map(first).collect()
}

fn extension(extension: &Extension) -> der::Result<Map> {
    let der = extension.extn_value.as_bytes();
    let names = |names: Vec<GeneralName>| Value::from_iter(names.iter().map(general_name));
    Ok(match extension.extn_id {
        rfc5280::ID_CE_BASIC_CONSTRAINTS => {
            let found = pkix::BasicConstraints::from_der(der)?;
            map! {"ca" => found.ca, "pathlen" => found.path_len_constraint.map(u32::from)}
        }
        rfc5280::ID_CE_KEY_USAGE => {
            let found = pkix::KeyUsage::from_der(der)?.0;
            KEY_USAGES
                .iter()
                .map(|(name, usage)| (*name, found.contains(*usage)))
                .collect()
        }
        rfc5280::ID_CE_EXT_KEY_USAGE => {
            let found = pkix::ExtendedKeyUsage::from_der(der)?.0.into_iter();
            map! {"value" => Value::from_iter(found.map(|oid| name_in(&PURPOSES, oid)))}
        }
        rfc5280::ID_CE_SUBJECT_KEY_IDENTIFIER => {
            map! {"value" => pairs(pkix::SubjectKeyIdentifier::from_der(der)?.0.as_bytes())}
        }
        rfc5280::ID_CE_AUTHORITY_KEY_IDENTIFIER => {
            let found = pkix::AuthorityKeyIdentifier::from_der(der)?;
            map! {
                "keyid" => found.key_identifier.map(|id| pairs(id.as_bytes())),
                "issuer" => found.authority_cert_issuer.map(names),
                "issuer_sn" => found.authority_cert_serial_number.as_ref().map(serial),
            }
        }
        rfc5280::ID_CE_SUBJECT_ALT_NAME | rfc5280::ID_CE_ISSUER_ALT_NAME => {
            map! {"value" => names(Vec::from_der(der)?)}
        }
        _ => map! {"value" => pairs(der)},
    })
}

fn general_name(name: &GeneralName) -> String {
    match name {
        GeneralName::DnsName(name) => format!("DNS:{name}"),
        GeneralName::Rfc822Name(address) => format!("mail:{address}"),
        GeneralName::UniformResourceIdentifier(uri) => format!("URI:{uri}"),
        GeneralName::DirectoryName(name) => format!("dirName:{}", name_as_text(name)),
        GeneralName::RegisteredId(oid) => format!("RID:{oid}"),
        GeneralName::IpAddress(address) => format!("IP:{}", exploded(address.as_bytes())),
        GeneralName::OtherName(other) => {
            format!("otherName:{};{}", other.type_id, pairs(other.value.value()))
        }
        GeneralName::EdiPartyName(_) => "ediPartyName".into(),
    }
}

fn exploded(address: &[u8]) -> String {
    if let Ok(bytes) = <[u8; 4]>::try_from(address) {
        Ipv4Addr::from(bytes).to_string()
    } else if let Ok(bytes) = <[u8; 16]>::try_from(address) {
        Ipv6Addr::from(bytes)
            .segments()
            .map(|part| format!("{part:04x}"))
            .join(":")
    } else {
        pairs(address)
    }
}
