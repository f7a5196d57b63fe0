//! Reading a certificate, and Salt's names for its parts.

use x509_cert::Certificate;
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::der::oid::ObjectIdentifier as Oid;
use x509_cert::der::oid::db::{rfc3280, rfc4519, rfc5280};
use x509_cert::der::{Decode, Tag, Tagged};
use x509_cert::ext::pkix::KeyUsages;
use x509_cert::name::{Name, RelativeDistinguishedName};

use super::pem;
use crate::refuse;
use crate::system::Result;

/// The attributes of a name, in the order in which they are written.
pub const ATTRIBUTES: [(&str, Oid); 12] = [
    ("C", rfc4519::C),
    ("ST", rfc4519::ST),
    ("L", rfc4519::L),
    ("STREET", rfc4519::STREET),
    ("O", rfc4519::O),
    ("OU", rfc4519::OU),
    ("CN", rfc4519::CN),
    ("MAIL", rfc3280::EMAIL_ADDRESS),
    ("SN", rfc4519::SN),
    ("GN", rfc4519::GIVEN_NAME),
    ("UID", rfc4519::UID),
    ("SERIALNUMBER", rfc4519::SERIAL_NUMBER),
];

const EXTENSIONS: [(&str, Oid); 11] = [
    ("basicConstraints", rfc5280::ID_CE_BASIC_CONSTRAINTS),
    ("keyUsage", rfc5280::ID_CE_KEY_USAGE),
    ("extendedKeyUsage", rfc5280::ID_CE_EXT_KEY_USAGE),
    (
        "subjectKeyIdentifier",
        rfc5280::ID_CE_SUBJECT_KEY_IDENTIFIER,
    ),
    (
        "authorityKeyIdentifier",
        rfc5280::ID_CE_AUTHORITY_KEY_IDENTIFIER,
    ),
    ("subjectAltName", rfc5280::ID_CE_SUBJECT_ALT_NAME),
    ("issuerAltName", rfc5280::ID_CE_ISSUER_ALT_NAME),
    ("authorityInfoAccess", rfc5280::ID_PE_AUTHORITY_INFO_ACCESS),
    (
        "crlDistributionPoints",
        rfc5280::ID_CE_CRL_DISTRIBUTION_POINTS,
    ),
    ("certificatePolicies", rfc5280::ID_CE_CERTIFICATE_POLICIES),
    ("nameConstraints", rfc5280::ID_CE_NAME_CONSTRAINTS),
];

pub const KEY_USAGES: [(&str, KeyUsages); 9] = [
    ("cRLSign", KeyUsages::CRLSign),
    ("dataEncipherment", KeyUsages::DataEncipherment),
    ("decipherOnly", KeyUsages::DecipherOnly),
    ("digitalSignature", KeyUsages::DigitalSignature),
    ("encipherOnly", KeyUsages::EncipherOnly),
    ("keyAgreement", KeyUsages::KeyAgreement),
    ("keyCertSign", KeyUsages::KeyCertSign),
    ("keyEncipherment", KeyUsages::KeyEncipherment),
    ("nonRepudiation", KeyUsages::NonRepudiation),
];

pub const PURPOSES: [(&str, Oid); 6] = [
    ("serverAuth", rfc5280::ID_KP_SERVER_AUTH),
    ("clientAuth", rfc5280::ID_KP_CLIENT_AUTH),
    ("codeSigning", rfc5280::ID_KP_CODE_SIGNING),
    ("emailProtection", rfc5280::ID_KP_EMAIL_PROTECTION),
    ("timeStamping", rfc5280::ID_KP_TIME_STAMPING),
    ("OCSPSigning", rfc5280::ID_KP_OCSP_SIGNING),
];

/// The name in the table, or else the dotted digits.
pub fn name_in(table: &[(&str, Oid)], oid: Oid) -> String {
    let known = table.iter().find(|(_, known)| *known == oid);
    known.map_or_else(|| oid.to_string(), |(name, _)| (*name).into())
}

pub fn extension_name(oid: Oid) -> String {
    name_in(&EXTENSIONS, oid)
}

/// The DER of each certificate in PEM, or of the one that `content` is. Nothing else that a file
/// holds is returned, so the result may leave the host.
pub fn all_in(content: &[u8]) -> Vec<Vec<u8>> {
    let mut all = pem::blocks(content, pem::CERTIFICATE);
    if all.is_empty() {
        all.push(content.into());
    }
    all.retain(|der| Certificate::from_der(der).is_ok());
    all
}

/// The first certificate in a file or in PEM text, with its DER.
pub fn load(argument: &str) -> Result<(Certificate, Vec<u8>)> {
    let content = pem::read(argument)?;
    // A damaged first block must not let the issuer's certificate pass for it.
    let first = pem::blocks(&content, pem::CERTIFICATE).into_iter().next();
    let der = first.unwrap_or(content);
    match Certificate::from_der(&der) {
        Ok(certificate) => Ok((certificate, der)),
        Err(_) => refuse!("{} is no certificate in PEM or DER", pem::shown(argument)),
    }
}

pub fn expires_within(certificate: &Certificate, days: i64) -> bool {
    let end = certificate.tbs_certificate().validity().not_after;
    let left = end.to_unix_duration().as_secs() as i64 - jiff::Timestamp::now().as_second();
    left <= days.saturating_mul(24 * 60 * 60)
}

pub fn text_of(attribute: &AttributeTypeAndValue) -> String {
    let bytes = attribute.value.value();
    if attribute.value.tag() != Tag::BmpString {
        return String::from_utf8_lossy(bytes).into();
    }
    let units = bytes
        .as_chunks()
        .0
        .iter()
        .map(|pair| u16::from_be_bytes(*pair));
    String::from_utf16_lossy(&Vec::from_iter(units))
}

/// As RFC 4514 has it. The library's own form would bring its list of all OIDs into the runner.
pub fn name_as_text(name: &Name) -> String {
    let attribute = |attribute: &AttributeTypeAndValue| {
        let key = match attribute.oid {
            rfc4519::DC => "DC".into(),
            rfc4519::UID => "UID".into(),
            other => name_in(&ATTRIBUTES[..7], other),
        };
        let (text, mut escaped) = (text_of(attribute), String::new());
        for (at, letter) in text.char_indices() {
            let is_edge =
                (at == 0 && "# ".contains(letter)) || (letter == ' ' && at + 1 == text.len());
            escaped.extend((is_edge || "\\\"+,;<>".contains(letter)).then_some('\\'));
            escaped.push(letter);
        }
        format!("{key}={escaped}")
    };
    let part =
        |part: &RelativeDistinguishedName| Vec::from_iter(part.iter().map(attribute)).join("+");
    let mut parts = Vec::from_iter(name.iter_rdn().map(part));
    parts.reverse();
    parts.join(",")
}
