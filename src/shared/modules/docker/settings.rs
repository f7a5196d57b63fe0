//! What a container is made from.

use super::compare::Field;
use super::compare::Kind::{Changeable, Filled, Limit, Merged, Plain, Secret};
use super::container::Container;
use super::daemon::Daemon;
use super::endpoints::Networks;
use super::image::Reference;
use super::login::Logins;
use super::ports::{self, PortBindings, Ports};
use super::spelling::{
    Addresses, Binds, Devices, Environment, ExtraHosts, Healthcheck, Labels, Links, Options,
    RestartPolicy, Size, Texts, Tmpfs, Ulimits, Volumes, Words,
};
use crate::declare::Arguments;
use crate::system::Result;
use crate::value::{Map, Value};
use crate::{arguments, map, refuse};

arguments! {
    /// What a container is made from.
    pub struct Settings {
        /// The image, which is pulled if the host lacks it.
        pub image: Reference,
        /// The command, as a list or as text that is split into words.
        command | "cmd": Words,
        /// Replaces the image's entry point. Empty text means none.
        entrypoint: Words,
        /// Variables, as mappings or as `KEY=VALUE`. Results show only their names.
        environment | "env": Environment,
        /// Labels, as mappings or as `KEY=VALUE`.
        labels | "label": Labels,
        /// The user in the container, or `USER:GROUP`.
        user: Option<String>,
        /// More groups for that user.
        group_add: Texts,
        /// The folder in which the command starts.
        working_dir | "workdir": Option<String>,
        /// The container's host name.
        hostname: Option<String>,
        /// Its domain.
        domainname: Option<String>,
        /// Keeps standard input open.
        stdin_open | "interactive": bool = false,
        /// Gives the command a terminal.
        tty: bool = false,
        /// `Test`, `Retries`, and `Interval`, `Timeout` and `StartPeriod` in nanoseconds.
        healthcheck: Healthcheck,
        /// `no`, `always`, `unless-stopped`, `on-failure` or `on-failure:N`.
        restart_policy | "restart": RestartPolicy,
        /// The signal that stops it.
        stop_signal: Option<String>,
        /// Seconds from that signal until it is killed.
        stop_timeout: Option<u32>,
        /// Mounts, as `PATH_OR_VOLUME:TARGET[:MODE]`.
        binds: Binds,
        /// Paths in the container that each get a volume without a name.
        volumes | "volume": Volumes,
        /// Paths that are kept in memory, each with its mount options.
        tmpfs: Tmpfs,
        /// Devices, as `PATH[:TARGET[:PERMISSIONS]]`.
        devices: Devices,
        /// Makes the image's files read-only.
        read_only: bool = false,
        /// Ports to expose, such as `80`, `53/udp` or `4505-4506`.
        ports | "expose": Ports,
        /// Ports to publish, as `[[ADDRESS:]HOST_PORT:]PORT[/udp]`. Ranges work too.
        port_bindings | "publish": PortBindings,
        /// Publishes each exposed port on a free one.
        publish_all_ports | "publish_all": bool = false,
        /// All the networks that it is in, each with its `aliases`, `ipv4_address` and
        /// `ipv6_address`. An empty list means none.
        networks: Option<Networks>,
        /// `bridge`, `host`, `none`, `container:NAME` or a network.
        network_mode: Option<String>,
        /// Other containers, as `NAME:ALIAS`. podman has no links.
        links: Links,
        /// Name servers.
        dns: Addresses,
        /// Search domains.
        dns_search: Texts,
        /// Lines for its `/etc/hosts`, as `NAME:ADDRESS`.
        extra_hosts: ExtraHosts,
        /// Gives it all of root's rights on the host.
        privileged: bool = false,
        /// Capabilities to add.
        cap_add: Texts,
        /// Capabilities to drop.
        cap_drop: Texts,
        /// Such as `no-new-privileges`.
        security_opt | "security_opts": Texts,
        /// `host`, or `container:NAME`, to share its processes.
        pid_mode: Option<String>,
        /// Runs the command under a small init.
        init: bool = false,
        /// Kernel settings, as `KEY=VALUE`.
        sysctls | "sysctl": Options,
        /// Limits, as `NAME=SOFT[:HARD]`.
        ulimits | "ulimit": Ulimits,
        /// The most memory, such as `256m`.
        mem_limit | "memory": Size,
        /// The most memory and swap together, or -1.
        memswap_limit | "memory_swap": Size,
        /// The size of `/dev/shm`.
        shm_size: Size,
        /// The most CPU time, in billionths of a core.
        nano_cpus: Option<u64>,
        /// Its weight when CPU time is short.
        cpu_shares: Option<u32>,
        /// The most processes.
        pids_limit: Option<i64>,
        /// Where its output goes, such as `journald`.
        log_driver: Option<String>,
        /// That driver's options, as `KEY=VALUE`.
        log_opt: Options,
        pub logins: Logins as Included,
    }
    ignores ["detach", "validate_ip_addrs"]
    lacks [
        "blkio_weight", "blkio_weight_device", "cgroup_parent", "cgroupns", "cpu_count", "cpu_group",
        "cpu_percent", "cpu_period", "cpu_quota", "cpu_rt_period", "cpu_rt_runtime", "cpuset", "cpuset_cpus",
        "cpuset_mems", "device_cgroup_rules", "device_read_bps", "device_read_iops",
        "device_requests", "device_write_bps", "device_write_iops", "dns_opt", "dns_option",
        "host_config", "ignore_collisions", "init_path", "ipc", "ipc_mode", "isolation",
        "kernel_memory", "log_config", "lxc_conf", "mac_address", "mem_reservation", "mem_swappiness",
        "mounts", "network_disabled", "networking_config", "oom_kill_disable", "oom_score_adj",
        "platform", "runtime", "skip_translate", "storage_opt", "use_config_proxy", "user_ns_mode",
        "userns_mode", "uts_mode", "volume_driver", "volumes_from",
    ]
}

pub const NOT_BLANK: [(&str, &str); 2] = [
    ("user", "to run as the image's user"),
    ("network_mode", "to use the default network"),
];

impl Settings {
    pub fn validate(&self) -> Result<()> {
        let lists_networks = self.networks.as_ref().is_some_and(|it| !it.0.is_empty());
        if lists_networks && self.networks().is_none() {
            refuse!("`networks` cannot go with this `network_mode`");
        }
        if self.publish_all_ports && self.port_bindings.0.is_truthy() {
            refuse!("`port_bindings` cannot go with `publish_all_ports`");
        }
        Ok(())
    }

    /// Of two spellings only one would count.
    pub fn refuse_repeats(given: &Map) -> Result<()> {
        for parameter in <Self as Arguments>::SIGNATURE.parameters {
            let name = parameter.name();
            let repeated = parameter.aliases.iter().find(|alias| given.is_set(alias));
            if let Some(alias) = repeated.filter(|_| given.is_set(name)) {
                refuse!("`{alias}` is another name for `{name}`: give only one of them");
            }
        }
        Ok(())
    }

    pub fn warnings(&self) -> Vec<String> {
        ports::misread(&self.ports, &self.port_bindings)
    }

    fn network_mode(&self) -> Option<&str> {
        let has_none = self.networks.as_ref().is_some_and(|it| it.0.is_empty());
        self.network_mode.as_deref().or(has_none.then_some("none"))
    }

    /// The networks to be in, unless the mode leaves no choice.
    pub fn networks(&self) -> Option<Networks> {
        let usual = match self.network_mode() {
            None | Some("default") => "bridge",
            Some("host" | "none" | "pasta" | "slirp4netns") => return None,
            Some(mode) if mode.contains(':') => return None,
            Some(network) => network,
        };
        let listed = self.networks.clone().filter(|it| !it.0.is_empty());
        Some(listed.unwrap_or_else(|| Networks::only(usual)))
    }

    pub fn fields(&self, daemon: &Daemon) -> Result<Vec<Field>> {
        let mut exposed = self.ports.0.as_map().cloned().unwrap_or_default();
        let published = self.port_bindings.0.as_map().into_iter().flatten();
        exposed.extend(published.map(|(port, _)| (port, map! {})));
        let entrypoint = match &self.entrypoint.0 {
            Value::List(words) if words.is_empty() => vec![""].into(),
            words => words.clone(),
        };
        let network_mode = by_id(daemon, self.network_mode())?;
        let pid_mode = by_id(daemon, self.pid_mode.as_deref())?;
        Ok(vec![
            Field::new("Config.Cmd", Secret, &self.command.0),
            Field::new("Config.Entrypoint", Plain, entrypoint),
            Field::new("Config.Env", Secret, &self.environment.0),
            Field::new("Config.Labels", Merged, &self.labels.0),
            Field::new("Config.User", Plain, self.user.as_ref()),
            Field::new("Config.WorkingDir", Plain, self.working_dir.as_ref()),
            Field::new("Config.Hostname", Plain, self.hostname.as_ref()),
            Field::new("Config.Domainname", Plain, self.domainname.as_ref()),
            Field::new("Config.OpenStdin", Plain, self.stdin_open),
            Field::new("Config.Tty", Plain, self.tty),
            Field::new("Config.Healthcheck", Merged, &self.healthcheck.0),
            Field::new("Config.StopSignal", Plain, self.stop_signal.as_ref()),
            Field::new("Config.StopTimeout", Plain, self.stop_timeout),
            Field::new("Config.Volumes", Filled, &self.volumes.0),
            Field::new("Config.ExposedPorts", Merged, exposed),
            Field::new("HostConfig.GroupAdd", Plain, &self.group_add.0),
            Field::new(
                "HostConfig.RestartPolicy",
                Changeable,
                &self.restart_policy.0,
            ),
            Field::new("HostConfig.Binds", Plain, &self.binds.0),
            Field::new("HostConfig.Tmpfs", Plain, &self.tmpfs.0),
            Field::new("HostConfig.Devices", Plain, &self.devices.0),
            Field::new("HostConfig.ReadonlyRootfs", Plain, self.read_only),
            Field::new("HostConfig.PortBindings", Plain, &self.port_bindings.0),
            Field::new("HostConfig.PublishAllPorts", Plain, self.publish_all_ports),
            Field::new("HostConfig.NetworkMode", Plain, network_mode),
            // A link is lost when the container at its other end is replaced.
            Field::new("HostConfig.Links", Changeable, &self.links.0),
            Field::new("HostConfig.Dns", Plain, &self.dns.0),
            Field::new("HostConfig.DnsSearch", Plain, &self.dns_search.0),
            Field::new("HostConfig.ExtraHosts", Plain, &self.extra_hosts.0),
            Field::new("HostConfig.Privileged", Plain, self.privileged),
            Field::new("HostConfig.CapAdd", Plain, &self.cap_add.0),
            Field::new("HostConfig.CapDrop", Plain, &self.cap_drop.0),
            Field::new("HostConfig.SecurityOpt", Plain, &self.security_opt.0),
            Field::new("HostConfig.PidMode", Plain, pid_mode),
            Field::new("HostConfig.Init", Plain, self.init),
            Field::new("HostConfig.Sysctls", Plain, &self.sysctls.0),
            Field::new("HostConfig.Ulimits", Filled, &self.ulimits.0),
            Field::new("HostConfig.Memory", Limit, &self.mem_limit.0),
            Field::new("HostConfig.MemorySwap", Filled, &self.memswap_limit.0),
            Field::new("HostConfig.ShmSize", Filled, &self.shm_size.0),
            Field::new("HostConfig.NanoCpus", Limit, self.nano_cpus),
            Field::new("HostConfig.CpuShares", Plain, self.cpu_shares),
            Field::new("HostConfig.PidsLimit", Filled, self.pids_limit),
            Field::new(
                "HostConfig.LogConfig.Type",
                Filled,
                self.log_driver.as_ref(),
            ),
            Field::new("HostConfig.LogConfig.Config", Filled, &self.log_opt.0),
        ])
    }
}

/// Puts the ID into `container:NAME`, so that whoever shares with a container is replaced after it.
fn by_id(daemon: &Daemon, mode: Option<&str>) -> Result<Option<String>> {
    if let Some(name) = mode.and_then(|mode| mode.strip_prefix("container:"))
        && let Some(other) = Container::find(daemon, name)?
    {
        return Ok(Some(format!("container:{}", other.id())));
    }
    Ok(mode.map(Into::into))
}
