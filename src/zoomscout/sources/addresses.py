"""Tell a live stream's address from a path, and keep its secrets out of every output."""

import re

ADDRESS = re.compile(r"(rtsps?|rtmps?|https?|srt|udp|tcp)://|/dev/(video\d+$|v4l/)", re.IGNORECASE)
# Up to the last @, as people paste passwords that hold one, or a slash.
LOGIN = re.compile(r"^(\w+:/+).*@")
# Cameras take passwords in the query, and some in the path.
NAMED_SECRET = re.compile(
    r"([?&;/_](?:p|[^=&?;/_]*(?:pass|pas|pwd|psw|pw|token|key|secret|auth|sig)[^=&?;/]*)=)[^&;]*",
    re.IGNORECASE,
)


def is_address(given: object) -> bool:
    return isinstance(given, str) and bool(ADDRESS.match(given))


def redacted(address: str) -> str:
    return NAMED_SECRET.sub(r"\1***", LOGIN.sub(r"\1", address))
