"""Which hosts a task's address may lead to."""

import ipaddress
import socket
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address

from hoi_backend.errors import MediaError
from hoi_backend.settings import Settings

Address = IPv4Address | IPv6Address
NAT64 = ipaddress.ip_network("64:ff9b::/96")


@dataclass(frozen=True)
class HostRule:
    """Listed hosts; and unless only those are allowed, public ones and Label Studio's own machine."""

    settings: Settings
    studio_host: str | None

    def check(self, host: str, connected_to: str | None = None) -> None:
        """Before connecting, every address that the name has; afterwards, the one that answered."""
        if any(fnmatchcase(host, pattern) for pattern in self.settings.media_hosts):
            return
        if self.settings.only_media_hosts:
            raise MediaError(f"{host} is not in HOI_MEDIA_HOSTS", "host_not_allowed")
        internal = {a for a in ([_parsed(connected_to)] if connected_to else resolve(host)) if not a.is_global}
        if internal and not all(self._is_studio_machine(address) for address in internal):
            raise MediaError(
                f"{host} is an internal address; add it to HOI_MEDIA_HOSTS to allow it", "host_not_allowed"
            )

    def _is_studio_machine(self, address: Address) -> bool:
        own = resolve(self.studio_host or "localhost")
        return address in own or (address.is_loopback and any(other.is_loopback for other in own))


def resolve(host: str) -> list[Address]:
    return [_parsed(str(place[0])) for *_, place in socket.getaddrinfo(host, None)]


def _parsed(text: str) -> Address:
    """An IPv4 address inside an IPv6 one is judged as itself."""
    address = ipaddress.ip_address(text)
    if isinstance(address, IPv4Address):
        return address
    return IPv4Address(address.packed[-4:]) if address in NAT64 else address.ipv4_mapped or address
