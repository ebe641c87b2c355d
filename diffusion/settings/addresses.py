"""Which addresses may carry source code without TLS."""

import ipaddress
from urllib.parse import urlsplit

DEFAULT_PORT = 8421


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_private(url: str) -> bool:
    """Tell whether a URL is HTTPS, or HTTP that stays on this machine, as an SSH tunnel's does."""
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.port == 0 or "@" in parts.netloc:
            return False
    except ValueError:
        return False
    return parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname))
