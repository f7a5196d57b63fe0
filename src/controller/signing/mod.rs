//! The certificate authority: what `x509.certificate_managed` asks of the controller.
//!
//! A host sends a public key and nothing else that is signed. The rest comes from the controller's
//! copy of the state and from the master file's policy.

mod authority;
pub mod check;
mod draft;
mod extensions;
mod names;
mod policy;

use x509_cert::der::Decode;
use x509_cert::{Certificate, SubjectPublicKeyInfo, der};

use crate::declare::{ArgumentError, Arguments, Call};
use crate::matcher::Subject;
use crate::modules::slots::PREFIX as SLOT_PREFIX;
use crate::modules::x509::key::Kind;
use crate::modules::x509::request::{self, Comparison, Question};
use crate::modules::x509::states::certificate::Managed;
use crate::protocol::CallError;
use crate::render::Session;
use crate::value::{Map, Value};
use authority::Authority;
use draft::Draft;
use policy::Policy;

#[cfg(test)]
pub use policy::REFERENCE;
pub use policy::has_policies;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    NoFile(String),
    #[error("{0}")]
    NotAllowed(String),
    #[error(transparent)]
    Argument(#[from] ArgumentError),
    #[error("the certificate cannot be encoded: {0}")]
    Encoding(#[from] der::Error),
}

impl Error {
    fn explain(&self, state: &Map) -> String {
        let policy = state.get("signing_policy").cloned().unwrap_or_default();
        format!("cannot sign under the policy `{policy}`: {self}")
    }
}

type Result<T> = std::result::Result<T, Error>;

fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::Refused(why.into()))
}

/// Answers a runner for the state with these arguments. `None` if the call is no [`Question`].
pub fn answer(
    session: &Session,
    state: &Map,
    call: &Call,
) -> Option<std::result::Result<Value, CallError>> {
    let question = match call.positional.as_slice() {
        [question] if call.named.is_empty() => request::unpack(question)?,
        _ => return None,
    };
    let failed = |why: Error| CallError::Failed(why.explain(state));
    Some(decide(session, state, question).map_err(failed))
}

/// Fails unless the host may use the policy, for all the names that the state asks for.
fn admit(session: &Session, arguments: &Map) -> Result<(Managed, Policy)> {
    let is_signed =
        |name: &Value| <request::Profile as Arguments>::SIGNATURE.declares(&name.to_string());
    if let Some((name, _)) = arguments
        .iter()
        .find(|(name, value)| is_signed(name) && value.to_string().contains(SLOT_PREFIX))
    {
        return refuse(format!("`{name}` is a slot, which the host would fill"));
    }
    let mut arguments = arguments.clone();
    // Only the host reads the others, and may have had slots to fill in them.
    arguments.retain(|name, _| {
        is_signed(name)
            || ["name", "signing_policy", "private_key", "days_remaining"]
                .iter()
                .any(|own| name == *own)
    });
    let state = Managed::parse(Call::named(arguments))?;
    let (id, policy) = (
        Subject::id(session),
        Policy::read(session.config(), &state.signing_policy)?,
    );
    policy.admit(session.config(), &id, &state.profile)?;
    Ok((state, policy))
}

fn decide(session: &Session, arguments: &Map, question: Question) -> Result<Value> {
    let (state, policy) = admit(session, arguments)?;
    let authority = Authority::load(session.config(), &policy)?;
    let draft = Draft::new(&policy, &state.profile, &authority)?;
    match question {
        Question::Compare {
            public_key,
            certificate,
        } => {
            let key = public_key.as_deref().map(sound_key).transpose()?;
            let changes = match certificate {
                Some(der) => draft.compare(
                    &Certificate::from_der(&der)?,
                    key.as_ref(),
                    state.days_remaining,
                )?,
                None => Map::new(),
            };
            Ok(request::pack(&Comparison {
                changes,
                terms: draft.terms()?,
            }))
        }
        Question::Issue { .. } if session.is_test() => refuse("nothing is signed in a preview"),
        Question::Issue { public_key } => {
            let unsigned = draft.encode(&sound_key(&public_key)?)?;
            Ok(request::pack(&authority.sign(
                session,
                &policy,
                draft.scheme,
                &unsigned,
            )?))
        }
    }
}

fn sound_key(der: &[u8]) -> Result<SubjectPublicKeyInfo> {
    let key = SubjectPublicKeyInfo::from_der(der)?;
    match Kind::of(&key) {
        Some(Kind::Rsa(bits @ ..2048)) => refuse(format!(
            "the host's RSA key has {bits} bits, and needs 2048"
        )),
        Some(_) => Ok(key),
        None => refuse("the host's key is of an unknown kind"),
    }
}
