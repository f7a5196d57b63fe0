//! Where a login leads, once the roster and ssh_config have had their say.

use super::Transport;
use crate::config::store::name_for;
use crate::roster::{Route, Target};

impl Transport {
    /// A digest of the machine and the account, since a command may hold a secret.
    /// Nothing for a host whose settings are faulty.
    pub fn destination(&self, target: &Target) -> Option<String> {
        let access = target.access.as_ref().ok()?;
        let mut parts = match &access.route {
            Route::Local => vec!["local".into()],
            Route::Command(words) => words.clone(),
            Route::Ssh | Route::OpenSsh => {
                let host = self.ssh.resolve(&target.host, access).ok()?;
                let proxies = ["ProxyJump", "ProxyCommand"].into_iter();
                let proxies = proxies.filter_map(|keyword| host.settings.first(keyword));
                let mut parts = vec![host.name.clone(), host.port.to_string(), host.user.clone()];
                parts.extend(proxies.map(|line| line.value.clone()));
                parts
            }
        };
        if let Some(escalation) = &access.escalation {
            parts.push(escalation.user.clone().unwrap_or("root".into()));
        }
        Some(name_for(&parts.join("\0")))
    }
}
