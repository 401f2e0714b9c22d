"""The errors that a user can put right."""


class ZoomscoutError(Exception):
    """Bad input or a missing resource. The message is one line and names the cause."""


class ImageError(ZoomscoutError):
    """One image cannot be read; the rest of a job can go on."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in one of ours."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
