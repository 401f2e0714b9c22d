"""A run of `detect`, with its resuming and all that it writes."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from zoomscout.cli.job import Job
from zoomscout.cli.terminal import tell
from zoomscout.detectors.cache import cache_folder
from zoomscout.errors import ImageError, ZoomscoutError
from zoomscout.finder import Finder
from zoomscout.jobs.outcome import Outcome
from zoomscout.jobs.progress import Progress
from zoomscout.reporting import page_path, report
from zoomscout.results import Result
from zoomscout.sources.addresses import is_address
from zoomscout.sources.files import OnError
from zoomscout.sources.photo import as_raster
from zoomscout.writers import pictures
from zoomscout.writers.crops import Crops
from zoomscout.writers.geojson import require_georeference
from zoomscout.writers.records import Record, to_record
from zoomscout.writers.voc import VocLabels
from zoomscout.writers.yolo import YoloLabels


@dataclass(frozen=True)
class Outputs:
    out: Path | None
    draw: Path | None
    crops: Path | None
    yolo: Path | None
    voc: Path | None
    report: Path | None


class DetectJob:
    """Making one checks the paths, which is quicker to fail than loading a model."""

    def __init__(self, inputs: list[str], outputs: Outputs):
        self._outputs = outputs
        # Labels may go beside the very images that they are for.
        folders = [folder for folder in (outputs.draw, outputs.crops) if folder]
        self._job = job = Job(inputs, outputs.out, folders, videos=True)
        self._live, self._blocks = is_address(job.inputs[0]), Counter[str | None]()
        self._records: list[Record] = []
        if outputs.report and page_path(outputs.report) and self._live:
            raise ZoomscoutError("a live stream's frames are not kept for a report: use --crops")
        if job.file and job.file.needs_georeference:
            for name in job.names:
                with suppress(ImageError):  # it will be named in its turn
                    raster = as_raster(name)
                    require_georeference(name, raster.georeference if raster else None)

    def run(self, finder: Finder, resume: bool) -> None:
        job, outputs = self._job, self._outputs
        if outputs.draw:
            job.draw_into(outputs.draw, pictures.draw)
        writers = (outputs.crops, Crops), (outputs.yolo, YoloLabels), (outputs.voc, VocLabels)
        job.folders += [kind(folder, job.names, finder.names) for folder, kind in writers if folder]
        finder.on_outcome = self._show
        with ExitStack() as stack:
            stack.callback(lambda: tell(finder.summary) if finder.summary.images else None)
            folder = self._progress_folder()
            progress = stack.enter_context(Progress(folder, not resume)) if folder else None
            job.run(lambda skip: self._results(finder, skip, progress), finder.picture_of)
            if outputs.report and self._records:
                report(self._records, outputs.report)
        job.skips.exit()

    def _results(
        self, finder: Finder, skip: OnError, progress: Progress | None
    ) -> Iterator[Result]:
        file = self._job.file
        for result in finder.stream(self._job.inputs, skip, progress):
            if file and progress:
                file.resume = bool(progress.resumed)
            if self._outputs.report:
                self._records.append(to_record(result))
            yield result

    def _progress_folder(self) -> Path | None:
        if out := self._outputs.out:
            return out.with_name(f".{out.name}.progress")
        stream = hashlib.sha256(os.fsencode(self._job.names[0])).hexdigest()[:16]
        return cache_folder() / "streams" / stream if self._live else None

    def _show(self, outcome: Outcome) -> None:
        result, block = outcome.result, outcome.block
        if block:
            self._blocks[result.image] += not result.coverage.revised
            self._job.status(f"Block {self._blocks[result.image]} of {block.count}")
        else:
            self._job.status("" if result.frame is None else f"Frame {result.frame}")
