//! Vault's access policies. The controller talks to Vault, so no host gets a token.

pub mod states;

pub const FETCH: &str = "vault.policy_fetch";
pub const WRITE: &str = "vault.policy_write";
