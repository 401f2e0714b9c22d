"""What comes of one photo, frame or block."""

from dataclasses import dataclass

from zoomscout.errors import ImageError
from zoomscout.results import Result
from zoomscout.sources.pieces import Block, Piece


@dataclass(frozen=True)
class Outcome:
    """A block's result is in the block's own pixels, of which `ground` show something.

    `failed` and `catches` are the audit's; see Verdict.
    """

    result: Result
    block: Block | None = None
    ground: int = 0
    failed: bool = False
    catches: int = 0


@dataclass(frozen=True)
class Failure:
    piece: Piece
    error: ImageError
