//! The flags that choose the roster, log in and place the runner. Each ID is the destination that
//! salt-ssh gives the flag, which is also its name in a Saltfile and in the master file.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::PossibleValue;
use clap::{Arg, ArgAction, Args, ValueEnum};

use crate::config::{Config, below_root_dir, variable};
use crate::diagnostic::Diagnostic;
use crate::jobs::Project;
use crate::map;
use crate::roster::{self, Backend, Defaults, Secret};
use crate::system::passwd::expand_home;
use crate::transport::{self, Cleanup};
use crate::value::Map;

/// The roster fields that the master file can set for every host, as `ssh_FIELD`.
const MASTER_FIELDS: &str = "user port passwd priv priv_passwd sudo sudo_user timeout \
    identities_only keepalive keepalive_interval keepalive_count_max remote_port_forwards minion_opts";

#[derive(Args, Clone, Debug, Default)]
#[command(args = python_upload())]
pub struct Flags {
    /// The kind of roster [default: flat]
    #[arg(long, value_name = "KIND")]
    roster: Option<Backend>,
    /// Read the roster from here
    #[arg(long, value_name = "PATH")]
    roster_file: Option<String>,
    /// Add a target that has no entry to the flat roster
    #[arg(long = "update-roster")]
    ssh_update_roster: bool,

    /// Log in as this user where the roster names none [default: root]
    #[arg(long = "user", value_name = "NAME")]
    ssh_user: Option<String>,
    /// Log in with this private key where the roster names none
    #[arg(long = "priv", value_name = "PATH")]
    ssh_priv: Option<String>,
    /// The key's passphrase; other users can see it, so prefer SALINA_PRIV_PASSWD
    #[arg(
        long = "priv-passwd",
        value_name = "PASSPHRASE",
        allow_hyphen_values = true
    )]
    ssh_priv_passwd: Option<Secret>,
    /// The login password; other users can see it, so prefer --askpass or SALINA_PASSWD
    #[arg(long = "passwd", value_name = "PASSWORD", allow_hyphen_values = true)]
    ssh_passwd: Option<Secret>,
    /// Ask once for the login password
    #[arg(long = "askpass")]
    ssh_askpass: bool,
    /// Add the key to each host's authorized_keys, so that later runs need no password
    #[arg(long = "key-deploy")]
    ssh_key_deploy: bool,
    /// Offer only the keys that the roster and ssh_config name
    #[arg(long = "identities-only")]
    ssh_identities_only: bool,
    /// Become root with sudo
    #[arg(long = "sudo")]
    ssh_sudo: bool,
    /// Ask once for the password of sudo, doas or su
    #[arg(long)]
    ask_sudo_pass: bool,

    /// Accept and record the keys of new hosts; a changed key is still refused
    #[arg(short, long)]
    ignore_host_keys: bool,
    /// Neither check nor record host keys
    #[arg(long)]
    no_host_keys: bool,
    /// An option as in ssh_config; may be repeated
    #[arg(long = "ssh-option", value_name = "NAME=VALUE")]
    ssh_options: Vec<String>,
    /// Forward ports of the host as ssh -R does, separated by commas
    #[arg(long = "remote-port-forwards", value_name = "PORT:HOST:PORT")]
    ssh_remote_port_forwards: Option<String>,
    /// Send no keepalives
    #[arg(id = "ssh_keepalive", long = "disable-keepalive", action = ArgAction::SetFalse)]
    keepalive: bool,
    /// The time between keepalives [default: 60]
    #[arg(long = "keepalive-interval", value_name = "SECONDS")]
    ssh_keepalive_interval: Option<u32>,
    /// Give up after this many unanswered keepalives [default: 3]
    #[arg(long = "keepalive-count-max", value_name = "COUNT")]
    ssh_keepalive_count_max: Option<u32>,
    /// Try a failed connection again this many times, with growing pauses
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    retries: u32,
    /// Fetch no git remote, and use the copies that earlier runs cached
    #[arg(long)]
    pub offline: bool,

    /// Leave nothing of salina's on the hosts
    #[arg(short = 'w', long = "wipe")]
    ssh_wipe: bool,
    /// Like --wipe, in a folder with a random name
    #[arg(short = 'W', long)]
    rand_thin_dir: bool,
    /// Run each host's ssh_pre_flight script even if the runner is there already
    #[arg(long = "pre-flight")]
    ssh_run_pre_flight: bool,
}

/// These shape salt-ssh's upload of Python, which salina does not make. Scripts may keep them.
fn python_upload() -> [Arg; 8] {
    let option = |id, long| Arg::new(id).long(long).hide(true);
    let switch = |id, long| option(id, long).action(ArgAction::SetTrue);
    [
        switch("regen_thin", "regen-thin").short('t').alias("thin"),
        switch("relenv", "relenv"),
        switch("thin_exclude_saltexts", "thin-exclude-saltexts"),
        option("thin_extra_mods", "thin-extra-modules"),
        option("min_extra_mods", "min-extra-modules"),
        option("python2_bin", "python2-bin"),
        option("python3_bin", "python3-bin"),
        option("extra_filerefs", "extra-filerefs").action(ArgAction::Append),
    ]
}

impl Flags {
    pub fn project(&self, config: &Arc<Config>) -> Result<Project, Diagnostic> {
        let mut ssh_options = self.ssh_options.clone();
        ssh_options.extend(config.setting::<Vec<String>>("ssh_options")?);
        if let Some(path) = config.setting::<Option<String>>("known_hosts_file")? {
            let path = config
                .resolve(&path)
                .display()
                .to_string()
                .replace('%', "%%");
            let quoted = path.replace('\\', "\\\\").replace('"', "\\\"");
            ssh_options.push(format!("UserKnownHostsFile \"{quoted}\""));
        }
        let roster = roster::Options {
            backend: self.backend(config)?,
            file: self.roster_file.as_deref().map(|path| config.resolve(path)),
            defaults: Defaults {
                fields: self.default_fields(config),
                ssh_options,
                grains: config.setting("ssh_grains")?,
            },
            update: self.ssh_update_roster || config.opts.is_set("ssh_update_roster"),
        };
        Ok(Project {
            roster_flags: roster_flags(&roster, config),
            config: config.clone(),
            roster,
        })
    }

    fn backend(&self, config: &Config) -> Result<Backend, Diagnostic> {
        match (self.roster, config.setting::<Option<String>>("roster")?) {
            (None, Some(name)) => Backend::from_str(&name, true).map_err(|_| {
                config.complaint(
                    "roster",
                    "it must be flat, dir, sshconfig, sshknownhosts or ansible",
                )
            }),
            (chosen, _) => Ok(chosen.unwrap_or_default()),
        }
    }

    /// The flags beat the environment, which beats the master file.
    fn default_fields(&self, config: &Config) -> Map {
        let from_master = |field| Some((field, config.opts.get(&format!("ssh_{field}"))?));
        let mut fields: Map = MASTER_FIELDS.split(' ').filter_map(from_master).collect();
        for (variable, field) in Secret::VARIABLES {
            fields.extend(env::var(variable).ok().map(|password| (field, password)));
        }
        let mut flags = map! {
            "user" => self.ssh_user.clone(),
            "priv" => self.ssh_priv.clone(),
            "priv_passwd" => self.ssh_priv_passwd.as_ref().map(Secret::reveal),
            "passwd" => self.ssh_passwd.as_ref().map(Secret::reveal),
            "sudo" => self.ssh_sudo.then_some(true),
            "identities_only" => self.ssh_identities_only.then_some(true),
            "remote_port_forwards" => self.ssh_remote_port_forwards.clone(),
            "keepalive" => (!self.keepalive).then_some(false),
            "keepalive_interval" => self.ssh_keepalive_interval,
            "keepalive_count_max" => self.ssh_keepalive_count_max,
        };
        flags.retain(|_, value| !value.is_null());
        fields.extend(flags);
        fields
    }

    pub fn transport_options(&self, config: &Config) -> transport::Options {
        let is_on = |flag: bool, setting| flag || config.opts.is_set(setting);
        let forced: &[&str] = if is_on(self.no_host_keys, "no_host_keys") {
            &[
                "StrictHostKeyChecking no",
                "UserKnownHostsFile /dev/null",
                "GlobalKnownHostsFile /dev/null",
            ]
        } else if is_on(self.ignore_host_keys, "ignore_host_keys") {
            &["StrictHostKeyChecking accept-new"]
        } else {
            &[]
        };
        let cleanup = if is_on(self.rand_thin_dir, "rand_thin_dir") {
            Cleanup::WipeRandomFolder
        } else if is_on(self.ssh_wipe, "ssh_wipe") {
            Cleanup::Wipe
        } else {
            Cleanup::KeepRunner
        };
        transport::Options {
            forced_ssh_options: forced.iter().map(|option| option.to_string()).collect(),
            ssh_config: self.ssh_config(config),
            default_keys: default_keys(config),
            runner_folder: runner_folder(),
            ask_password: self.ssh_askpass,
            ask_sudo_password: self.ask_sudo_pass,
            deploy_key: is_on(self.ssh_key_deploy, "ssh_key_deploy"),
            always_pre_flight: is_on(self.ssh_run_pre_flight, "ssh_run_pre_flight"),
            retries: self.retries,
            cleanup,
            keeps_logins: false,
        }
    }

    /// A file that serves as the roster also says how to reach the hosts that it names.
    fn ssh_config(&self, config: &Config) -> Option<PathBuf> {
        let is_roster = self.backend(config) == Ok(Backend::Sshconfig);
        let as_roster = self.roster_file.as_deref().filter(|_| is_roster);
        Some(config.resolve(as_roster.or(config.opts.get_str("ssh_config_file"))?))
    }
}

/// The flags that name the roster in use, whatever chose it.
fn roster_flags(roster: &roster::Options, config: &Config) -> Vec<String> {
    let has_usual_file = matches!(roster.backend, Backend::Flat | Backend::Ansible);
    let usual_file = has_usual_file.then_some(&config.roster_file);
    let file = roster.file.as_ref().or(usual_file);
    let backend = roster.backend.to_possible_value();
    let backend = backend.map(|value| format!("--roster={}", value.get_name()));
    let file = file.map(|path| format!("--roster-file={}", path.display()));
    backend.into_iter().chain(file).collect()
}

/// The key that salt-ssh made, which hosts may already trust, and then salina's own.
fn default_keys(config: &Config) -> Vec<PathBuf> {
    let root_dir = config.opts.get_str("root_dir").unwrap_or("/");
    let pki_dir = config
        .opts
        .get_str("pki_dir")
        .unwrap_or("/etc/salt/pki/master");
    let mut keys = vec![below_root_dir(root_dir, pki_dir).join("ssh/salt-ssh.rsa")];
    keys.push(config.state_dir.join("id_ed25519"));
    keys
}

fn runner_folder() -> PathBuf {
    variable("SALINA_RUNNERS").unwrap_or_else(|| {
        let data = variable("XDG_DATA_HOME").unwrap_or_else(|| expand_home("~/.local/share"));
        data.join("salina/runners").join(env!("CARGO_PKG_VERSION"))
    })
}

impl ValueEnum for Backend {
    fn value_variants<'a>() -> &'a [Self] {
        &[
            Self::Flat,
            Self::Dir,
            Self::Sshconfig,
            Self::Sshknownhosts,
            Self::Ansible,
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(match self {
            Self::Flat => "flat",
            Self::Dir => "dir",
            Self::Sshconfig => "sshconfig",
            Self::Sshknownhosts => "sshknownhosts",
            Self::Ansible => "ansible",
        }))
    }
}
