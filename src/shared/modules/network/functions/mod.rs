//! The `network` functions.

mod arithmetic;
mod host;
mod sockets;

use crate::function;
use crate::modules::Function;

pub const FUNCTIONS: &[Function] = &[
    function!(pure "network.calc_net", arithmetic::calc_net: arithmetic::CalcNet),
    function!(pure "network.convert_cidr", arithmetic::convert_cidr: arithmetic::Network),
    function!(pure "network.ip_in_subnet", arithmetic::ip_in_subnet: arithmetic::IpInSubnet),
    function!(pure "network.is_private", arithmetic::is_private: arithmetic::Address),
    function!(pure "network.is_loopback", arithmetic::is_loopback: arithmetic::Address),
    function!(pure "network.reverse_ip", arithmetic::reverse_ip: arithmetic::Address),
    function!(pure "netaddress.list_cidr_ips", arithmetic::list_cidr_ips: arithmetic::Network),
    function!(pure "netaddress.cidr_netmask", arithmetic::cidr_netmask: arithmetic::Network),
    function!(pure "netaddress.cidr_broadcast", arithmetic::cidr_broadcast: arithmetic::Network),
    function!("network.interfaces", host::interfaces: host::Everything),
    function!("network.get_hostname", host::get_hostname: host::Everything),
    function!("network.get_fqdn", host::get_fqdn: host::Everything),
    function!("network.interface", host::interface: host::OneInterface),
    function!("network.interface_ip", host::interface_ip: host::OneInterface),
    function!("network.hw_addr", host::hw_addr: host::OneInterface),
    function!("network.hwaddr", host::hw_addr: host::OneInterface),
    function!("network.ip_addrs", host::ip_addrs: host::IpAddrs),
    function!("network.ipaddrs", host::ip_addrs: host::IpAddrs),
    function!("network.ip_addrs6", host::ip_addrs6: host::IpAddrs),
    function!("network.ipaddrs6", host::ip_addrs6: host::IpAddrs),
    function!("network.subnets", host::subnets: host::Subnets),
    function!("network.subnets6", host::subnets6: host::Subnets),
    function!("network.in_subnet", host::in_subnet: host::InSubnet),
    function!("network.ping", host::ping: host::Ping),
    function!("network.connect", host::connect: host::Connect),
    function!("network.netstat", sockets::netstat: sockets::Netstat),
];
