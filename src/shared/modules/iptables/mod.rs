//! Firewall rules, through `iptables` and `ip6tables`.

mod firewall;
mod rule;
pub mod states;
