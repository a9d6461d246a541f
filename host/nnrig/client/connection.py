"""Sends requests to a server, and turns its refusals into nnrig's errors."""

import time
from typing import Any
from urllib.parse import urlsplit

import httpx

from nnrig.client.protocol import TOKEN_VARIABLE, find_token, is_loopback, is_served
from nnrig.errors import InputError, NnrigError, TargetError, UnsupportedError

_CONNECT_SECONDS = 10
_RETRY_SECONDS = 0.1
_ERRORS: dict[int, type[NnrigError]] = {
    **dict.fromkeys((400, 401, 403, 404, 406, 413, 415), InputError),
    422: UnsupportedError,
}


def full_uri(uri: str) -> str:
    """With the `http://` and the `/v1` that users may leave out."""
    uri = uri.strip()
    if uri.lower().startswith("unix:"):
        return f"unix:{uri[5:]}"
    whole = uri if "://" in uri else f"http://{uri}"
    try:
        parts = urlsplit(whole)
        is_sound = is_served(whole) and httpx.URL(whole).host and parts.port != 0 and not parts.query + parts.fragment
    except (ValueError, httpx.InvalidURL):
        is_sound = False
    if not is_sound:
        raise InputError(f"{uri!r} is no server's address. Write http://HOST:PORT, or unix:PATH for a socket.")
    if "@" in parts.netloc:
        raise InputError(f"An address ends up in reports, so it may hold no password. Set {TOKEN_VARIABLE} instead.")
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/v1')}/v1"


class Connection:
    """Several threads may use one."""

    def __init__(self, uri: str, token: str | None = None) -> None:
        self.uri = full_uri(uri)
        socket = self.uri.removeprefix("unix:") if self.uri.startswith("unix:") else None
        self._base = self.uri if socket is None else "http://localhost/v1"
        token, url = find_token(token), httpx.URL(self._base)
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {token}"} if token else None,
            transport=None if socket is None else httpx.HTTPTransport(uds=socket, verify=False),
            trust_env=not is_loopback(url.host),  # a proxy's loopback is not ours
            verify=url.scheme == "https",  # plain HTTP has no use for the certificates, which are slow to load
        )

    def close(self) -> None:
        self._client.close()

    def request(self, method: str, route: str, timeout: float, wait: float = 0, **parts: Any) -> httpx.Response:
        """For `wait` seconds, a busy server is asked again: it has then done nothing."""
        deadline = time.monotonic() + wait
        while (reply := self._send(method, route, timeout, parts)).status_code == 429 and time.monotonic() < deadline:
            time.sleep(_RETRY_SECONDS)
        if not reply.is_success:
            self.content_of(reply)
            raise self._foreign(reply)
        return reply

    def json(self, method: str, route: str, timeout: float, wait: float = 0, **parts: Any) -> dict[str, Any]:
        return self.content_of(self.request(method, route, timeout, wait, **parts))

    def content_of(self, reply: httpx.Response) -> dict[str, Any]:
        """Other ModelRunners call their JSON text/html, and fail with status 200."""
        try:
            content = reply.json()
        except (ValueError, RecursionError):
            raise self._foreign(reply) from None
        if not isinstance(content, dict):
            raise self._foreign(reply)
        if content.get("error"):
            raise _ERRORS.get(reply.status_code, TargetError)(f"{self.uri}: {content['error']}")
        return content

    def _foreign(self, reply: httpx.Response) -> TargetError:
        step = "Try again later" if reply.status_code == 503 else "Check that `nnrig serve` listens there"
        return TargetError(f"{self.uri} answered {reply.status_code} with {reply.text[:80]!r}. {step}.")

    def _send(self, method: str, route: str, timeout: float, parts: dict[str, Any]) -> httpx.Response:
        limits = httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS))
        try:
            return self._client.request(method, self._base + route, timeout=limits, **parts)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise TargetError(
                f"Nothing answers at {self.uri} ({error}). Check the address, and that `nnrig serve` runs there."
            ) from None
        except httpx.TimeoutException:
            raise TargetError(
                f"{self.uri} did not answer within {timeout:g} s. Its device may be leased, or slow: allow more time."
            ) from None
        except httpx.InvalidURL as error:
            raise InputError(f"The request is too long ({error}). Ask for fewer outputs at once.") from None
        except httpx.RequestError as error:
            raise TargetError(f"The connection to {self.uri} broke ({error}). Check the server.") from None
