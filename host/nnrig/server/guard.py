"""Turns away, before any body is read, a request that a web page sent or that lacks the token."""

import secrets
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from nnrig.client.protocol import TOKEN_VARIABLE, is_loopback
from nnrig.server.limits import RefusalError


@dataclass(frozen=True)
class Guard:
    token: str | None = None
    hosts: frozenset[str] = frozenset()
    """The server's names beside localhost, in lower case."""
    is_public: bool = False
    """Any IP address may then be its own. A page can rebind a name to it, but not an address."""

    def check(self, headers: Headers) -> None:
        host = headers.get("host", "localhost")
        if not self._is_own(host):
            raise RefusalError(
                403, f"This server is not called {host[:100]!r}. Use its address, or start it with --allow-host."
            )
        origin = headers.get("origin")
        is_foreign = origin is not None and origin.partition("://")[2].lower() != host.lower()
        if is_foreign or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            raise RefusalError(403, "Requests from other sites' pages are refused. Use curl or ModelClient.")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if self.token and not (
            scheme.lower() == "bearer" and secrets.compare_digest(token.strip().encode(), self.token.encode())
        ):
            raise RefusalError(
                401,
                f"The token is {'wrong' if scheme else 'missing'}. Put the server's in {TOKEN_VARIABLE}, or send "
                "`Authorization: Bearer TOKEN`.",
            )

    def _is_own(self, host: str) -> bool:
        """With any port, since tunnels change it."""
        try:
            parts = urlsplit(f"//{host}")
            name = (parts.hostname or "").rstrip(".") if parts.netloc == host and "@" not in host else ""
            return is_loopback(name) or name in self.hosts or bool(self.is_public and ip_address(name))
        except ValueError:
            return False
