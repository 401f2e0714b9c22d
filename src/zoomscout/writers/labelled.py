"""What the YOLO and VOC writers share: a folder of images, each with a label file of its name."""

import io
import os
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from zoomscout.results import Result
from zoomscout.safe_files import drafted
from zoomscout.search.scan import Source
from zoomscout.sources.files import IMAGE_SUFFIXES, SIGNATURE, files_under
from zoomscout.writers.ledger import Ledger


class LabelledImages:
    """Photos and rasters are linked into the subfolder `images`, and frames are saved there."""

    def __init__(self, folder: Path, kind: str, inputs: Sequence[str], images: str):
        self.ledger, self._images = Ledger(folder, kind, inputs), images
        self._folder = Path(os.path.abspath(folder / images))  # noqa: PTH100 - links keep names
        present = files_under(self._folder, IMAGE_SUFFIXES) if self._folder.is_dir() else []
        self._present = Counter(self._stem_inside(path).casefold() for path in present)

    def place(self, result: Result) -> tuple[str, str]:
        """Its stem and suffix in `images`. A photo that is there already keeps its name."""
        image = Path(os.path.abspath(result.image or ""))  # noqa: PTH100
        suffix = image.suffix if result.frame is None else ".jpg"
        inside = self._stem_inside(image) if result.frame is None else ""

        def is_free(stem: str) -> bool:
            """No other image would share the label file."""
            return self._present[stem.casefold()] == (stem == inside)

        return self.ledger.owner_of(result, inside, is_free), suffix

    def write(self, result: Result, source: Source, label: str, content: bytes) -> None:
        """`label` is the path of the label file, from the data set's folder."""
        stem, suffix = self.place(result)
        files = [(label, content)]
        if result.frame is None:
            _link(Path(str(result.image)), self._folder / (stem + suffix))
        else:
            files.insert(0, (f"{self._images}/{stem}{suffix}", _jpeg(result, source)))
        self.ledger.replace(stem, files)

    def _stem_inside(self, image: Path) -> str:
        if not image.is_relative_to(self._folder):
            return ""
        return image.relative_to(self._folder).with_suffix("").as_posix()


def _link(image: Path, link: Path) -> None:
    if os.path.lexists(link) or not image.is_file():
        return
    link.parent.mkdir(parents=True, exist_ok=True)
    try:
        link.symlink_to(image.resolve())
    except OSError:  # memory cards, and most Windows accounts, cannot link
        with drafted(link) as draft:
            shutil.copyfile(image, draft)


def _jpeg(result: Result, source: Source) -> bytes:
    size, file = (result.width, result.height), io.BytesIO()
    frame = Image.fromarray(source.read((0, 0, *size), size))
    # Signed as ours, so that a search of the folder around it does not take it for a photo.
    frame.save(file, "JPEG", quality=95, subsampling=0, comment=SIGNATURE + b"00000000")
    return file.getvalue()
