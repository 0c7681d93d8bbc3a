"""Host ports: `tcp/443`, `udp/10.0.0.1:53`."""

import re
from functools import lru_cache
from ipaddress import ip_address
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, StrictStr

_PORT = re.compile(r"(tcp|udp|sctp)/(?:(\[[^\]]+\]|[^:]+):)?(\d{1,5})", re.ASCII)


class Port(NamedTuple):
    """A port that a replica binds on its machine."""

    protocol: str
    number: int
    address: str | None


@lru_cache(maxsize=2**14)
def parse_port(text: str) -> Port:
    """Read a port. The address is None where it names none: absent, `0.0.0.0` or `[::]`."""
    match = _PORT.fullmatch(text.strip().lower())
    if not match or not 0 < int(match[3]) < 2**16:
        raise ValueError(f'{text!r} should be tcp, udp or sctp and a port, as in "tcp/443" or "udp/10.0.0.1:53"')
    try:
        address = ip_address(match[2].strip("[]")) if match[2] else None
    except ValueError:
        raise ValueError(f"{match[2]!r} in {text!r} is not an IP address") from None
    return Port(match[1], int(match[3]), None if address is None or address.is_unspecified else str(address))


def _checked(text: str) -> str:
    parse_port(text)
    return text


HostPort = Annotated[StrictStr, AfterValidator(_checked)]
