//! The jump hosts on the way to a host, as `ProxyJump`, ssh_config and the roster describe them.

use super::Client;
use super::host::{Host, given_options, lines};
use super::settings::Settings;
use crate::diagnostic::Diagnostic;
use crate::roster::ssh_config::{Line, split_port};
use crate::roster::{Access, Route, Target};
use crate::system::passwd::User;

/// A longer chain can only be a jump host that is configured to be reached through itself.
const MOST_HOPS: usize = 8;

/// `ssh://[user@]host[:port]`, with or without its scheme.
struct Written<'a> {
    user: Option<&'a str>,
    name: &'a str,
    port: Option<&'a str>,
}

impl<'a> Written<'a> {
    fn parse(hop: &'a str) -> Self {
        let hop = hop.trim_start_matches("ssh://");
        let (user, address) = hop
            .rsplit_once('@')
            .map_or((None, hop), |(user, rest)| (Some(user), rest));
        let (name, port) = split_port(address);
        Self { user, name, port }
    }
}

impl Client {
    /// The nearest first.
    pub(super) fn hops(&self, host: &Host) -> Result<Vec<Host>, Diagnostic> {
        let mut hops: Vec<Host> = Vec::new();
        loop {
            let behind = hops.first().unwrap_or(host);
            let Some(line) = behind.proxy().filter(|line| line.is("ProxyJump")) else {
                return Ok(hops);
            };
            if hops.len() == MOST_HOPS {
                let fault = line.fault("the jump hosts lead back to themselves");
                return Err(fault.hint("give the jump host `ProxyJump none`".to_owned()));
            }
            let list = behind.settings.expand(&line.word());
            let (before, last) = list
                .rsplit_once(',')
                .map_or((None, &*list), |(before, last)| (Some(before), last));
            let hop = self.hop(host, &Written::parse(last), before)?;
            hops.insert(0, hop);
        }
    }

    /// Where its own settings are silent, a hop borrows the key of `host` and its way with unknown
    /// keys, but never a password. The limits on trust that are given for `host` hold for it too.
    fn hop(
        &self,
        host: &Host,
        written: &Written,
        before: Option<&str>,
    ) -> Result<Host, Diagnostic> {
        let mut given = self.options.forced_ssh_options.clone();
        given.extend(written.user.map(|user| format!("User {user}")));
        given.extend(written.port.map(|port| format!("Port {port}")));
        given.extend(before.map(|hops| format!("ProxyJump {hops}")));
        let mut given = lines(&given);
        let mut settings = Settings::resolve(
            written.name,
            &User::current_name(),
            given.clone(),
            self.files()?,
        )?;

        let mut access = Access::default();
        // An alias that ssh_config defines means what it means to ssh.
        let entry = self.ssh_entries().find(|entry| entry.id == written.name);
        if let Some(entry) = entry.filter(|_| settings.first("HostName").is_none()) {
            access = entry.access.clone()?;
            if written
                .user
                .is_some_and(|user| user != access.user.as_deref().unwrap_or("root"))
            {
                access.password = None;
            }
            // `roster_defaults` may send every entry through this hop, its own too.
            let leads_here = |line: &Line| {
                line.is("ProxyJump")
                    && line
                        .word()
                        .split(',')
                        .any(|hop| Written::parse(hop).name == written.name)
            };
            given.extend(
                lines(&given_options(&access, &[]))
                    .into_iter()
                    .filter(|line| !leads_here(line)),
            );
            settings = Settings::resolve(&entry.host, "root", given, self.files()?)?;
            settings
                .lines
                .retain(|line| !leads_here(line) || before.is_some());
        }

        let borrowed = host.settings.given().filter(|line| {
            line.limits_trust() || line.is("StrictHostKeyChecking") || line.is("IdentityAgent")
        });
        settings.lines.extend(borrowed.cloned());
        let mut hop = Host::new(settings, &access)?;
        hop.hop_name = Some(written.name.into());
        hop.timeout = access.timeout.unwrap_or(host.timeout);
        if hop.key_file.is_none() && hop.settings.first("IdentityFile").is_none() {
            hop.key_file.clone_from(&host.key_file);
            hop.key_passphrase.clone_from(&host.key_passphrase);
        }
        let has_own_files = host.settings.given().any(|it| it.is("UserKnownHostsFile"));
        if has_own_files && hop.settings.first("UserKnownHostsFile").is_none() {
            hop.known_hosts.splice(..0, host.known_hosts.clone());
        }
        if hop.pinned_keys.is_empty() {
            hop.pinned_keys = self.keys_pinned_for(&hop);
        }
        Ok(hop)
    }

    /// The roster's entries that are not known to be reached some other way.
    fn ssh_entries(&self) -> impl Iterator<Item = &Target> {
        let is_other = |access: &Access| !matches!(access.route, Route::Ssh | Route::OpenSsh);
        self.roster
            .iter()
            .filter(move |entry| !entry.access.as_ref().is_ok_and(is_other))
    }

    /// The `host_key` of each entry with the hop's name or address, and its port.
    fn keys_pinned_for(&self, hop: &Host) -> Vec<String> {
        let pinned = self.pinned_hosts.get_or_init(|| {
            let resolve = |entry: &Target| {
                let access = entry
                    .access
                    .as_ref()
                    .ok()
                    .filter(|it| !it.host_keys.is_empty())?;
                self.resolve(&entry.host, access).ok()
            };
            self.ssh_entries().filter_map(resolve).collect()
        });
        let is_hop =
            |host: &&Host| host.name.eq_ignore_ascii_case(&hop.name) && host.port == hop.port;
        pinned
            .iter()
            .filter(is_hop)
            .flat_map(|host| host.pinned_keys.clone())
            .collect()
    }

    /// The `ssh` program finds its own way to a jump host, and knows nothing of the roster.
    pub(super) fn check_hops_for_ssh(&self, host: &Host) -> Result<(), Diagnostic> {
        // A chain that cannot be followed is for ssh to complain of.
        for hop in self.hops(host).unwrap_or_default() {
            let name = hop.hop_name.unwrap_or_default();
            let cause = if !hop.pinned_keys.is_empty() {
                "the roster pins its `host_key`, and ssh checks keys against known_hosts alone"
            } else if name != hop.settings.alias {
                "it is a roster ID, and ssh would look it up in DNS"
            } else {
                continue;
            };
            return Err(Diagnostic::new(
                format!("cannot use the jump host {name} with `transport: openssh`"),
                cause,
            ));
        }
        Ok(())
    }
}
