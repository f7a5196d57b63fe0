//! The machine's addresses, routes and name look-ups.

mod interfaces;
mod names;
mod settings;

pub use interfaces::{Address, Interface, addresses, interfaces};
pub use names::{hostname, listed_host, look_up};
pub use settings::{Resolver, default_gateways};

use std::net::IpAddr;

/// A version of the Internet Protocol.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    V4,
    V6,
}

impl Family {
    pub fn holds(self, address: &IpAddr) -> bool {
        address.is_ipv4() == (self == Self::V4)
    }

    /// Those of the addresses that are of this version, as text.
    pub fn select<'a>(self, addresses: impl IntoIterator<Item = &'a IpAddr>) -> Vec<String> {
        let held = addresses.into_iter().filter(|address| self.holds(address));
        held.map(IpAddr::to_string).collect()
    }
}
