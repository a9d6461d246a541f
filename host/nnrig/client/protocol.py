"""What both ends agree on. `server/description.py` has the routes."""

import os
import re
from ipaddress import ip_address

from nnrig.errors import InputError

VERSION = 1
DEFAULT_PORT = 10818
TOKEN_VARIABLE = "NNRIG_TOKEN"

LEASE = "Nnrig-Lease"
MODEL = "Nnrig-Model"
UPLOAD = "Nnrig-Upload"

_SHORTEST_TOKEN = 16


def is_served(target: str) -> bool:
    return target.lower().startswith(("http://", "https://", "unix:"))


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def find_token(given: str | None = None) -> str | None:
    """The given one, or else the environment's."""
    if given is None and not (given := os.environ.get(TOKEN_VARIABLE)):
        return None
    if not re.fullmatch(f"[!-~]{{{_SHORTEST_TOKEN},1024}}", token := given.strip()):
        raise InputError(
            f"A token has {_SHORTEST_TOKEN} to 1,024 ASCII characters and no spaces, and this one does not. "
            "Make one with `openssl rand -hex 16`."
        )
    return token
