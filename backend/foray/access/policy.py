"""Whether a server asks for tokens."""

import ipaddress
from urllib.parse import urlsplit

from foray.settings import Settings


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def needs_tokens(settings: Settings, host: str) -> bool:
    """Yes, unless they are turned off and only this machine can reach a server on `host`."""
    proxied = bool(settings.public_url) and not is_loopback(urlsplit(settings.public_url).hostname)
    return settings.require_tokens or proxied or not is_loopback(host)
