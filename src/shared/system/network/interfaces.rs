//! Network interfaces and their addresses, straight from the kernel.

use std::net::IpAddr;

use ipnet::IpNet;
use nix::ifaddrs::{InterfaceAddress, getifaddrs};
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::SockaddrStorage;

use crate::system::{IoContext, Result};

#[derive(Debug, Default)]
pub struct Interface {
    pub name: String,
    pub is_up: bool,
    pub hardware_address: Option<String>,
    pub addresses: Vec<Address>,
}

#[derive(Debug)]
pub struct Address {
    /// The address itself, with the length of its network's prefix.
    pub network: IpNet,
    pub broadcast: Option<IpAddr>,
    /// The interface's name, or an alias such as `eth0:1`.
    pub label: String,
    /// Whether an earlier IPv4 address of the interface is in the same network.
    pub is_secondary: bool,
}

pub fn interfaces() -> Result<Vec<Interface>> {
    let mut interfaces: Vec<Interface> = Vec::new();
    for entry in getifaddrs().doing("list", "the network interfaces")? {
        let name = entry.interface_name.split(':').next().unwrap_or_default();
        let known = interfaces.iter().position(|known| known.name == name);
        let index = known.unwrap_or_else(|| {
            interfaces.push(Interface {
                name: name.into(),
                is_up: entry.flags.contains(InterfaceFlags::IFF_UP),
                ..Interface::default()
            });
            interfaces.len() - 1
        });
        interfaces[index].add(&entry);
    }
    Ok(interfaces)
}

/// The addresses of these interfaces, sorted, each once.
pub fn addresses<'a>(interfaces: impl IntoIterator<Item = &'a Interface>) -> Vec<IpAddr> {
    let mut all: Vec<_> = interfaces.into_iter().flat_map(Interface::ips).collect();
    all.sort();
    all.dedup();
    all
}

impl Interface {
    pub fn ips(&self) -> Vec<IpAddr> {
        self.addresses.iter().map(|a| a.network.addr()).collect()
    }

    fn add(&mut self, entry: &InterfaceAddress) {
        let link = entry.address.as_ref().and_then(|a| a.as_link_addr());
        if let Some(bytes) = link.and_then(|link| link.addr()) {
            self.hardware_address = Some(bytes.map(|byte| format!("{byte:02x}")).join(":"));
        }
        let Some((address, netmask)) = ip_of(entry.address).zip(ip_of(entry.netmask)) else {
            return;
        };
        let Ok(network) = IpNet::with_netmask(address, netmask) else {
            return;
        };
        let shares_network = |earlier: &Address| earlier.network.trunc() == network.trunc();
        self.addresses.push(Address {
            network,
            // Where none is set, the C library repeats the address or gives zeros.
            broadcast: ip_of(entry.broadcast).filter(|b| *b != address && !b.is_unspecified()),
            label: entry.interface_name.clone(),
            is_secondary: address.is_ipv4() && self.addresses.iter().any(shares_network),
        });
    }
}

fn ip_of(socket: Option<SockaddrStorage>) -> Option<IpAddr> {
    let socket = socket?;
    let four = socket.as_sockaddr_in().map(|four| four.ip().into());
    four.or_else(|| Some(socket.as_sockaddr_in6()?.ip().into()))
}
