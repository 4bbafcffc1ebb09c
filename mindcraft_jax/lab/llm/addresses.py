"""Reads a server's address as people paste it, and finds the proxy through which it is reached."""

import ipaddress
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit
from urllib.request import getproxies, proxy_bypass

from mindcraft_jax.errors import MindCraftError


class Endpoint(NamedTuple):
    """A server's base URL, and the query that each request must carry, such as Azure's `api-version`."""

    base_url: str
    query: dict[str, str]

    @classmethod
    def parse(cls, address: str) -> "Endpoint":
        """Reads `address`, which may end in `/chat/completions`. Raises an error if it is no URL."""
        with suppress(ValueError):
            url = urlsplit(address.strip())
            if url.scheme in ("http", "https") and url.hostname and url.port != 0:
                path = url.path.rstrip("/").removesuffix("/chat/completions")
                query = dict(parse_qsl(url.query, keep_blank_values=True))
                return cls(f"{url.scheme}://{url.netloc}{path}", query)
        raise MindCraftError(f"The endpoint is a URL such as http://127.0.0.1:8080/v1, not {address!r}.")

    @property
    def host(self) -> str:
        """The host and port, without any password."""
        return urlsplit(self.base_url).netloc.rpartition("@")[2].lower()

    @property
    def name(self) -> str:
        """The host, port and path. The query is left out, since it may hold a key."""
        return self.host + urlsplit(self.base_url).path

    def proxy(self) -> str | None:
        """Returns the URL of the proxy that the environment names for this server, if there is one.

        A server on this machine is always reached directly, since a proxy would look for it on its own.
        """
        url, proxies = urlsplit(self.base_url), getproxies()
        proxy = proxies.get(url.scheme) or proxies.get("all")
        direct = ["127.0.0.0/8", "::1", "0.0.0.0", *proxies.get("no", "").split(",")]
        if not proxy or url.hostname == "localhost" or proxy_bypass(self.host):
            return None
        if any(_is_in_network(str(url.hostname), network.strip()) for network in direct):
            return None
        # Desktops write `socks://` for SOCKS 5, and curl takes a proxy without a scheme as HTTP.
        return proxy.replace("socks://", "socks5://") if "://" in proxy else f"http://{proxy}"


def _is_in_network(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False
