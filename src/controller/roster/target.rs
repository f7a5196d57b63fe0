//! One host of the roster: what it is called, how to reach it and whom to become there.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::diagnostic::Diagnostic;
use crate::value::Map;

/// One host, as the roster describes it.
///
/// A roster back end fills it, over `roster_defaults` and the flags. It holds nothing that the host
/// itself has said, so its grains are trusted. Nor does it hold what ssh_config says: `transport`
/// applies that when it connects.
#[derive(Clone, Debug)]
pub struct Target {
    pub id: String,
    /// The name or address to connect to, which may be an alias in ssh_config.
    pub host: String,
    pub grains: Map,
    pub mine_functions: Map,
    pub minion_opts: Map,
    pub cmd_umask: Option<u32>,
    pub set_path: Option<String>,
    pub python: Python,
    /// A faulty entry keeps its fault here, so that it fails only the runs that target it.
    pub access: Result<Access, Diagnostic>,
}

impl Target {
    pub fn is_local(&self) -> bool {
        self.access
            .as_ref()
            .is_ok_and(|access| access.route == Route::Local)
    }

    /// The same host, by a new login and not through one that is open.
    pub fn afresh(&self) -> Self {
        let mut target = self.clone();
        if let Ok(access) = &mut target.access {
            access.ssh_options.insert(0, AFRESH.into());
        }
        target
    }

    /// This machine, as the host of an orchestration's own states.
    pub fn controller(id: String, minion_opts: Map) -> Self {
        Self {
            id,
            host: "localhost".into(),
            grains: Map::new(),
            mine_functions: Map::new(),
            minion_opts,
            cmd_umask: None,
            set_path: None,
            python: Python::Usual,
            access: Ok(Access {
                route: Route::Local,
                ..Access::default()
            }),
        }
    }

    /// The same host, with another bound on each step of getting in.
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        let mut target = self.clone();
        if let Ok(access) = &mut target.access {
            access.timeout = Some(timeout);
        }
        target
    }
}

/// Which Python a host has for plug-ins.
#[derive(Clone, Debug, Default)]
pub enum Python {
    /// `python3`, if it is there.
    #[default]
    Usual,
    At(String),
    None,
    /// None, and the tree's `_modules` run on the controller in its place.
    Controller,
}

/// How to get in. What is `None` is left to ssh_config, and then to the built-in default.
#[derive(Clone, Debug, Default)]
pub struct Access {
    pub route: Route,
    pub user: Option<String>,
    pub port: Option<u16>,
    pub password: Option<Secret>,
    pub key_file: Option<PathBuf>,
    pub key_passphrase: Option<Secret>,
    /// Public keys or SHA256 fingerprints, one of which the host must present.
    pub host_keys: Vec<String>,
    /// Lines in the syntax of ssh_config. The first to set an option wins.
    pub ssh_options: Vec<String>,
    pub timeout: Option<Duration>,
    pub tty: bool,
    pub escalation: Option<Escalation>,
    /// The first folder to try for the runner.
    pub runner_folder: Option<String>,
    pub never_wipe: bool,
    pub pre_hook: Option<String>,
    pub pre_flight: Option<PathBuf>,
    pub pre_flight_arguments: Vec<String>,
}

const AFRESH: &str = "ControlPath none";

impl Access {
    pub fn is_afresh(&self) -> bool {
        self.ssh_options
            .first()
            .is_some_and(|option| option == AFRESH)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Route {
    /// The built-in SSH client.
    #[default]
    Ssh,
    /// The user's `ssh` program.
    OpenSsh,
    /// A program, with its arguments, that runs a command on the host.
    Command(Vec<String>),
    Local,
}

#[derive(Clone, Debug)]
pub struct Escalation {
    pub program: Escalator,
    pub user: Option<String>,
    pub password: Option<Secret>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Escalator {
    Sudo,
    Doas,
    Su,
}

impl Escalator {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sudo => "sudo",
            Self::Doas => "doas",
            Self::Su => "su",
        }
    }
}

/// A password. It has no `Display`, and `Debug` hides it.
#[derive(Clone, PartialEq)]
pub struct Secret(String);

impl Secret {
    /// The environment variables that may hold a password, with the roster field that each fills.
    pub const VARIABLES: [(&str, &str); 3] = [
        ("SALINA_PASSWD", "passwd"),
        ("SALINA_PRIV_PASSWD", "priv_passwd"),
        ("SALINA_SUDO_PASSWD", "sudo_passwd"),
    ];

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<hidden>")
    }
}
