"""Which proxy the environment names for a server, by kubectl's rules. Python's own know no CIDR ranges."""

from collections.abc import Mapping
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit


def proxy_for(server: str, environment: Mapping[str, str]) -> str | None:
    def setting(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name, "")

    url = urlsplit(server)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    address = _address(host)
    if not (proxy := setting(f"{url.scheme}_proxy")) or host == "localhost" or (address and address.is_loopback):
        return None
    if any(_exempts(rule.strip().lower(), host, port) for rule in setting("no_proxy").split(",")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(rule: str, host: str, port: int) -> bool:
    """A rule is `*`, a range, or an address or a domain with an optional port."""
    if rule == "*":
        return True
    try:
        if address := _address(host):
            return address in ip_network(rule.removesuffix(f":{port}").strip("[]"), strict=False)
    except ValueError:
        return False
    domain = rule.removesuffix(f":{port}").removeprefix("*")
    return bool(domain) and (host == domain or host.endswith(domain if domain.startswith(".") else f".{domain}"))


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
