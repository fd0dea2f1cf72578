"""Where a member listens."""

import re
from ipaddress import IPv4Address, IPv6Address

Host = IPv4Address | IPv6Address | str

_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_FORM = re.compile(rf"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<host>{_LABEL}(\.{_LABEL})*)):(?P<port>[0-9]{{1,5}})")
_MAX_LENGTH = 253


def split_address(address: str) -> tuple[Host, int]:
    """Raises ValueError unless it is one machine and a port. Nothing is looked up."""
    parts = _FORM.fullmatch(address.lower()) if len(address) <= _MAX_LENGTH and address.isascii() else None
    if not (parts and 0 < int(parts["port"]) < 2**16):
        raise ValueError(address)
    if parts["host"] and not parts["host"].rpartition(".")[2].isdigit():
        return parts["host"], int(parts["port"])
    host = IPv6Address(parts["v6"]) if parts["v6"] else IPv4Address(parts["host"])
    if host.is_unspecified or host.is_multicast:
        raise ValueError(address)
    return host, int(parts["port"])
