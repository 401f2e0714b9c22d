"""What the top of the page says of the whole job: what was skipped, and what may be missed."""

import math
from typing import Any

from zoomscout.auto.account import summary_of
from zoomscout.writers.records import Record

UNRECORDED = "The results do not say what was skipped, so the misses are unknown."
TABLE = "A CSV file holds neither the looks nor the estimates of recall."


def headline(records: list[Record]) -> dict[str, Any]:
    finds = sum(len(record["detections"]) for record in records)
    figures = {
        "image" + "s" * (len(records) != 1): f"{len(records):,}",
        "find" + "s" * (finds != 1): f"{finds:,}",
        "of the area skipped": "unknown",
        "estimated misses": "unknown",
    }
    if not all("looked_at" in record for record in records):
        return {"figures": figures, "summary": UNRECORDED}
    summary = summary_of(records)
    skipped = f"{1 - summary.share:.0%}"
    figures["of the area skipped"] = "under 1%" if summary.skipped and skipped == "0%" else skipped
    if summary.misses is not None:
        bound = f", at most {math.ceil(summary.most_misses):,}" if summary.most_misses else ""
        figures["estimated misses"] = f"{summary.misses:,.0f}{bound}"
    whole = all("looks" in record for record in records)
    return {"figures": figures, "summary": str(summary) if whole else TABLE}
