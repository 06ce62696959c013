"""Classify URLs, without any request."""

import ipaddress
from urllib.parse import urlsplit


def origin_of(url: str) -> str:
    """Return a URL's scheme, host and port, which are safe to print. The rest may be secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_plaintext(url: str) -> bool:
    return not url.lower().startswith("https://")


def is_exposed(url: str) -> bool:
    """Return whether a request would leave this machine unencrypted."""
    return is_plaintext(url) and not is_loopback(url)
