//! What a host and the controller say to each other about one certificate.

#![allow(non_snake_case, reason = "the fields are Salt's arguments")]

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::arguments;
use crate::value::Value;

/// The name under which the controller takes a [`Question`].
pub const SIGN: &str = "x509.sign_remote_certificate";

/// It has no place for a name: the controller reads those from its own copy of the state. Keys and
/// certificates are DER.
#[derive(Serialize, Deserialize)]
pub enum Question {
    /// Answered by a [`Comparison`]. An earlier state may have yet to make the key.
    Compare {
        public_key: Option<Vec<u8>>,
        certificate: Option<Vec<u8>>,
    },
    /// Answered by the certificate.
    Issue { public_key: Vec<u8> },
}

#[derive(Serialize, Deserialize)]
pub struct Comparison {
    /// How the host's certificate differs from one that would be issued now, as Salt's changes.
    pub changes: crate::value::Map,
    /// Stands for all that would be signed, bar the host's key and the date.
    pub terms: crate::protocol::Fingerprint,
}

pub fn pack(message: &impl Serialize) -> Value {
    postcard::to_stdvec(message).map_or(Value::Null, Value::Bytes)
}

pub fn unpack<T: DeserializeOwned>(value: &Value) -> Option<T> {
    match value {
        Value::Bytes(bytes) => postcard::from_bytes(bytes).ok(),
        _ => None,
    }
}

arguments! {
    /// What a certificate says. A state and a signing policy both take these, and the policy wins.
    pub struct Profile {
        /// The common name.
        pub CN | "commonName": Option<String>,
        /// The country, in two letters.
        pub C: Option<String>,
        /// The state or province.
        pub ST | "stateOrProvinceName": Option<String>,
        /// The locality.
        pub L | "localityName": Option<String>,
        /// The organisation.
        pub O | "organizationName": Option<String>,
        /// Its unit.
        pub OU | "organizationUnitName": Option<String>,
        /// A list, or text with commas, of `DNS:`, `IP:`, `email:` and `URI:` names.
        pub subjectAltName: Option<Value>,
        /// Such as `critical, CA:false`. Only a policy may say `CA:true`.
        pub basicConstraints: Option<Value>,
        /// Such as `critical, digitalSignature, keyEncipherment`.
        pub keyUsage: Option<Value>,
        /// Such as `serverAuth, clientAuth`, or OIDs.
        pub extendedKeyUsage: Option<Value>,
        /// `hash`.
        pub subjectKeyIdentifier: Option<Value>,
        /// `keyid`, `issuer` or both, each perhaps with `:always`.
        pub authorityKeyIdentifier: Option<Value>,
        /// How long a new certificate lasts: 365 days, unless given.
        pub days_valid: Option<u16>,
        /// `sha256`, `sha384` or `sha512`, for a CA with an RSA key. Other keys have one each.
        pub digest | "algorithm": Option<String>,
    }
    lacks [
        "subject", "STREET", "MAIL", "Email", "emailAddress", "SN", "surname", "GN", "givenName", "UID",
        "SERIALNUMBER", "serialNumber", "serial_number", "not_before", "not_after", "issuerAltName",
        "authorityInfoAccess", "crlDistributionPoints", "certificatePolicies", "policyConstraints",
        "inhibitAnyPolicy", "nameConstraints", "noCheck", "tlsfeature", "nsComment", "nsCertType",
        "copypath", "prepend_cn",
    ]
}
