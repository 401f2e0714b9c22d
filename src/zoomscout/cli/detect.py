"""`zoomscout detect`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from zoomscout.cli import flags
from zoomscout.cli.terminal import complain, progress_bar, tell
from zoomscout.options import DEFAULT_MIN_SCORE, DEFAULT_MODEL, DEFAULT_RECALL


def detect(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Photos, or folders of them.")],
    model: Annotated[str, Option(help="A Hugging Face name or folder.")] = DEFAULT_MODEL,
    classes: flags.Classes = None,
    min_score: flags.MinScore = DEFAULT_MIN_SCORE,
    floor: Annotated[
        float | None, Option(help="Also write boxes down to this score, as AP needs.")
    ] = None,
    zoom: flags.ZoomMode = "auto",
    recall: flags.Recall = DEFAULT_RECALL,
    budget: flags.Budget = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help=".jsonl, .json (COCO) or .csv. [default: standard output]"),
    ] = None,
    draw: Annotated[Path | None, Option(metavar="DIR", help="Draw each result here.")] = None,
    device: flags.Device = "auto",
) -> None:
    """Find objects in photos."""
    from zoomscout.finder import Finder
    from zoomscout.sources.files import list_images
    from zoomscout.writers import formats, pictures, records
    from zoomscout.writers.results_file import ResultsFile

    images = list_images(inputs, leave_out=draw)
    drawings = pictures.picture_paths(images, draw) if draw else {}
    results_file = ResultsFile(out) if out else None
    finder = Finder(
        model,
        classes=classes,
        min_score=min_score,
        floor=floor,
        zoom=zoom,
        recall=recall,
        budget=budget,
        device=device,
    )
    broken = []

    def skip(error: Exception) -> None:
        broken.append(str(error))
        complain(f"skipped {error}")
        advance()

    def sum_up() -> None:
        if finder.summary.images:
            tell(finder.summary)

    with ExitStack() as stack:
        stack.callback(sum_up)
        if results_file:
            stack.enter_context(results_file)
        advance = stack.enter_context(progress_bar(len(images)))
        for result in finder.stream(images, on_error=skip):
            if results_file:
                results_file.write(result)
            else:
                sys.stdout.writelines(formats.json_lines([records.to_record(result)]))
                sys.stdout.flush()
            if result.image in drawings:
                picture = pictures.draw(result.image, result)
                pictures.save_picture(picture, drawings[result.image], result.image)
            if not result.coverage.revised:
                advance()
    if broken:
        raise Exit(1)
