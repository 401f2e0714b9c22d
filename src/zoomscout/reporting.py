"""The public `report`: results as one page, on which a person checks the finds."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from zoomscout.datasets.dataset import parsing
from zoomscout.errors import ImageError, ZoomscoutError
from zoomscout.options import Report
from zoomscout.results import Result
from zoomscout.review.album import Entry, entry_of
from zoomscout.review.cutting import Allowance
from zoomscout.review.document import Document
from zoomscout.review.headline import headline
from zoomscout.safe_files import drafted, set_aside
from zoomscout.sources.reopening import Reopener
from zoomscout.writers.reading import latest, read_records
from zoomscout.writers.records import Record, key_of, rendering_of, to_record

log = logging.getLogger(__name__)


def report(
    results: str | Path | Iterable[Result | Record],
    out: str | Path,
    *,
    on_progress: Report = lambda phase, done: None,
    on_error: Callable[[ImageError], None] = lambda error: log.warning("Left out %s", error),
) -> Path:
    """Write the review page of a results file, or of results or records; return its path.

    An image that is missing or has changed goes to `on_error`, and is named in the page.
    A file that is already at `out` is renamed.
    """
    out, records = page_path(out), _records(results)
    with parsing("the results"):
        job = headline(records) | {"fingerprint": _fingerprint(records)}
    doubts = _newer_images(records, Path(results)) if isinstance(results, str | Path) else []
    out.parent.mkdir(parents=True, exist_ok=True)
    with drafted(out) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        document = Document(file)
        images, errors = _entries(records, document, on_progress)
        problems = [*errors, *doubts]
        document.finish(job | _located(images, out) | {"problems": problems})
        set_aside(out)
    for error in errors.values():
        on_error(error)
    return out


def page_path(out: str | Path) -> Path:
    """Checked, so that a mistake shows before a long search."""
    path = Path(out)
    if path.suffix.lower() not in (".html", ".htm"):
        raise ZoomscoutError(f"{out}: a report must end in .html")
    if path.exists() and not path.is_file():
        raise ZoomscoutError(f"{out}: exists, and is not a file")
    return path


def _records(results: str | Path | Iterable[Result | Record]) -> list[Record]:
    """A video's frames come together and in order, so that it is decoded once."""
    if isinstance(results, str | Path):
        records = read_records(results)
    else:
        given = [to_record(each) if isinstance(each, Result) else each for each in results]
        with parsing("the results"):
            records = latest(given)
    if not records:
        raise ZoomscoutError("the results list no images")
    first = {record["image"]: place for place, record in reversed(list(enumerate(records)))}
    return sorted(records, key=lambda record: (first[record["image"]], record.get("frame") or 0))


def _fingerprint(records: list[Record]) -> str:
    """Names the decisions in the browser, so that they hold only for these very finds."""
    finds = [(key_of(record), record["detections"]) for record in records]
    return hashlib.sha256(json.dumps(finds, default=str).encode()).hexdigest()[:24]


def _newer_images(records: list[Record], results: Path) -> list[str]:
    """A mere copy is newer too, so these are still shown."""
    written = results.stat().st_mtime
    paths = map(Path, dict.fromkeys(record["image"] for record in records))
    newer = [path for path in paths if path.is_file() and path.stat().st_mtime > written]
    if newer:
        log.warning("%d images, such as %s, are newer than the results.", len(newer), newer[0])
    return [f"{path.name}: newer than the results, so its boxes may not fit" for path in newer]


def _entries(
    records: list[Record], document: Document, on_progress: Report
) -> tuple[list[Entry], dict[str, ImageError]]:
    """The errors are by their line in the page, which gives no folders."""
    allowance = Allowance.of([len(record["detections"]) for record in records])
    entries, errors = [], {}
    with Reopener() as reopen:
        for number, record in enumerate(records):
            try:
                source = reopen(*key_of(record), rendering_of(record))
                entry = entry_of(record, source, allowance, document.embed)
                entries.append(entry | {"number": number, "name": record["image"]})
            except ImageError as error:
                errors[str(error).replace(record["image"], Path(record["image"]).name)] = error
            on_progress("Cutting pictures", (number + 1) / len(records))
    if not entries:
        raise ZoomscoutError(
            f"no image can be shown, as with {next(iter(errors.values()))}; a relative path "
            "counts from the working folder"
        )
    return entries, errors


def _located(entries: list[Entry], out: Path) -> dict[str, Any]:
    """Names within the images' folder, and the way there from the page, which tells no more."""
    paths = [Path(entry["name"]) for entry in entries]
    real = {parent: parent.resolve() for parent in {path.parent for path in paths}}
    folder = os.path.commonpath(list(real.values()))
    names = [(real[path.parent] / path.name).relative_to(folder).as_posix() for path in paths]
    return {
        "folder": Path(os.path.relpath(folder, out.parent.resolve())).as_posix(),
        "images": [entry | {"name": name} for entry, name in zip(entries, names, strict=True)],
    }
