//! Keys and certificates. A host makes and keeps its private key, and the controller signs.

pub mod certificate;
pub mod functions;
pub mod key;
pub mod pem;
pub mod request;
pub mod states;
