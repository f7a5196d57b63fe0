"""Addresses. What describes the machine is answered by salina's `network` functions."""

from __future__ import annotations

import ipaddress
from typing import Any, Callable

from salina import imports, link, own


def by_salina(name: str) -> Callable[..., Any]:
    def answer(*positional: Any, **named: Any) -> Any:
        try:
            return own.call(f"network.{name}", *positional, **named)
        except link.Unfit:
            return getattr(imports.behind(__name__), name)(*positional, **named)

    return answer


interfaces, interface, interface_ip, hw_addr = map(by_salina, ("interfaces", "interface", "interface_ip", "hw_addr"))
ip_addrs, ip_addrs6, subnets, subnets6 = map(by_salina, ("ip_addrs", "ip_addrs6", "subnets", "subnets6"))


def version_of(text: Any, read: Callable[[Any], Any] = ipaddress.ip_address) -> int | None:
    try:
        return int(read(text).version)
    except ValueError:
        return None


def is_ip(ip: Any) -> bool:
    return version_of(ip) is not None


def is_ipv4(ip: Any) -> bool:
    return version_of(ip) == 4


def is_ipv6(ip: Any) -> bool:
    return version_of(ip) == 6


def is_subnet(cidr: str) -> bool:
    return "/" in cidr and version_of(cidr, ipaddress.ip_network) is not None


def in_subnet(cidr: str, addr: Any = None) -> bool:
    if version_of(cidr, ipaddress.ip_network) is None:
        return False
    addresses = ip_addrs() + ip_addrs6() if addr is None else addr if isinstance(addr, (list, tuple)) else [addr]
    return any(ipaddress.ip_address(address) in ipaddress.ip_network(cidr) for address in addresses)


def cidr_to_ipv4_netmask(cidr_bits: Any) -> str:
    is_valid = str(cidr_bits).isdigit() and 1 <= int(cidr_bits) <= 32
    return str(ipaddress.IPv4Network((0, int(cidr_bits))).netmask) if is_valid else ""


def get_net_size(mask: str) -> int:
    return ipaddress.IPv4Network(f"0.0.0.0/{mask}").prefixlen


def get_fqhostname() -> str:
    return str(own.call("network.get_fqdn"))
