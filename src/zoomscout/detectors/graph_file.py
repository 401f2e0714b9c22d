"""An ONNX or OpenVINO file, and what it and the files beside it say of the model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import yaml

from zoomscout.detectors.openvino_runtime import import_openvino
from zoomscout.errors import ZoomscoutError, first_line

READERS = {".onnx": "onnx", ".xml": "ir"}
PREPROCESSOR = "preprocessor_config.json"


@dataclass(frozen=True)
class Preprocessor:
    """The fields of a Hugging Face image processor that matter here. The defaults are a YOLO's."""

    do_rescale: bool = True
    rescale_factor: float = 1 / 255
    do_normalize: bool = False
    image_mean: tuple[float, float, float] = (0, 0, 0)
    image_std: tuple[float, float, float] = (1, 1, 1)
    size: dict[str, int | None] | int = 640


def graph_in(path: Path) -> Path | None:
    """The file, or a folder's only graph. A folder with safetensors weights is of another kind."""
    if not path.is_dir():
        return path if path.suffix.lower() in READERS else None
    graphs = [*path.glob("*.onnx"), *(x for x in path.glob("*.xml") if len(files_of(x)) > 1)]
    if not graphs or any(path.glob("*.safetensors")):
        return None
    if len(graphs) > 1:
        raise ZoomscoutError(f"{path}: holds {len(graphs)} models; name one, such as {min(graphs)}")
    return graphs[0]


def read_graph(path: Path) -> Any:
    # Left to choose, OpenVINO tries a damaged file on every reader, and each logs its own error.
    readers = import_openvino().frontend.FrontEndManager()
    reader = readers.load_by_framework(READERS[path.suffix.lower()])
    try:
        return reader.convert(reader.load(str(path)))
    except Exception as error:  # their errors share no other base
        raise ZoomscoutError(f"{path}: OpenVINO cannot load it ({cause_of(error)})") from error


def cause_of(error: Exception) -> str:
    """OpenVINO's errors begin with the places in its source that they passed through."""
    lines = [line.strip() for line in str(error).splitlines() if "src/" not in line]
    return " ".join(filter(None, lines))[:200]


def notes_on(path: Path, model: Any) -> dict[str, Any]:
    """The file's own metadata, or else that of the first file beside it that has some."""
    if model.has_rt_info(["framework", "names"]):
        own = model.get_rt_info(["framework"]).astype(dict)
        return {key: value.astype(str) for key, value in own.items()}
    names = "metadata.yaml", f"{path.stem}.yaml", "config.json"  # Ultralytics, YOLOv5, the hub
    for file in (file for name in names if (file := _beside(path, name))):
        try:
            text = file.read_text(encoding="utf-8-sig")
            return dict(
                msgspec.json.decode(text) if file.suffix == ".json" else yaml.safe_load(text)
            )
        except (ValueError, TypeError, msgspec.DecodeError, yaml.YAMLError) as error:
            raise ZoomscoutError(f"{file}: cut short or damaged ({first_line(error)})") from error
    return {}


def read_preprocessor(path: Path) -> Preprocessor:
    if not (file := _beside(path, PREPROCESSOR)):
        raise ZoomscoutError(f"{path}: needs its {PREPROCESSOR} beside it, to scale its input")
    try:
        return msgspec.json.decode(file.read_bytes(), type=Preprocessor)
    except msgspec.DecodeError as error:
        raise ZoomscoutError(f"{file}: cut short or damaged ({first_line(error)})") from error


def files_of(path: Path) -> list[Path]:
    """The graph, and any file that holds its weights."""
    apart = path.with_suffix(".bin"), Path(f"{path}.data"), Path(f"{path}_data")
    return [path, *filter(Path.is_file, apart)]


def _beside(path: Path, name: str) -> Path | None:
    # On the hub, graphs lie in a folder of their own, below the settings.
    folder = path.parent
    folders = [folder, folder.parent] if folder.name in ("onnx", "openvino") else [folder]
    return next((each / name for each in folders if (each / name).is_file()), None)
