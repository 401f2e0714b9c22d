"""Tell a live stream's address from a path, and keep its secrets out of every output."""

import re
from urllib.parse import quote

ADDRESS = re.compile(r"(rtsps?|rtmps?|https?|srt|udp|tcp)://|/dev/(video\d+$|v4l/)", re.IGNORECASE)
# Cameras take passwords in the query, and some in the path.
SECRET_NAMES = "pas|pw|psw|token|key|secret|auth|sig|jwt|streamid"
NAMED_SECRET = re.compile(rf"([?&;/_](?:p|[\w.-]*(?:{SECRET_NAMES})[\w.-]*)=)[^&]*", re.IGNORECASE)
# Up to the last @ before any query, as people paste passwords that hold one, or a slash.
LOGIN = re.compile(r"^(\w+:/+)((?:(?![?/][\w.-]+=).)*)@")


def is_address(given: object) -> bool:
    return isinstance(given, str) and bool(ADDRESS.match(given))


def redacted(address: str) -> str:
    return NAMED_SECRET.sub(r"\1***", LOGIN.sub(r"\1", address))


def escaped(address: str) -> str:
    """Else part of a password with a # or a slash would be taken for the host."""
    if not (login := LOGIN.match(address)) or re.match(r"[^:/]*(:\d+)?/", login[2]):
        return address  # the @ is in its path
    return f"{login[1]}{quote(login[2], safe=':%')}@{address[login.end() :]}"
