"""The folder that `zoomscout train` writes. Reading its card needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from zoomscout.detectors.selection import Selection
from zoomscout.errors import ZoomscoutError, first_line
from zoomscout.networks.design import Blueprint, Design, Inference

FORMAT = 1
CARD, WEIGHTS, BACKBONE = "zoomscout.json", "model.safetensors", "backbone.safetensors"
SCOUT, UNFINISHED = "scout.safetensors", "unfinished"


@dataclass(frozen=True)
class Card:
    """`tile_scale` is the scale at which the largest training images were seen."""

    format: int
    classes: tuple[str, ...]
    design: Design
    inference: Inference
    tile_scale: Annotated[float, msgspec.Meta(gt=0)]
    blueprint: Blueprint

    @property
    def selection(self) -> Selection:
        stored = Selection().unless(self.inference.min_score, self.inference.top)
        return replace(stored, of_all_classes=bool(stored.top))


def split_changes(model: str) -> tuple[str, list[str]]:
    """The two parts of `NAME@name=value,...`. A folder's own name may hold an @."""
    name, _, changes = model.rpartition("@")
    return (name, changes.split(",")) if name and not Path(model).exists() else (model, [])


def trained_folder(model: str) -> tuple[Path, dict[str, str]] | None:
    """The folder and the changes to its settings; None for any other kind of model."""
    name, changes = split_changes(model)
    folder = Path(name).expanduser()
    if (folder / CARD).is_file():
        return folder, parse_changes(changes)
    if (folder / UNFINISHED).is_dir():
        raise ZoomscoutError(f"{folder}: its training is unfinished; run that command again")
    return None


def read_card(folder: Path, changes: Mapping[str, Any]) -> Card:
    path = folder / CARD
    try:
        document = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=dict[str, Any])
        if isinstance(stored := document.get("format"), int) and stored > FORMAT:
            raise ZoomscoutError(
                f"{folder}: a model of format {stored}; upgrade zoomscout, which reads {FORMAT}"
            )
        card = msgspec.convert(document, Card)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ZoomscoutError(f"{path}: cut short or damaged ({first_line(error)})") from error
    (inference,) = changed([card.inference], changes)
    return replace(card, inference=inference)


def write_card(card: Card, folder: Path) -> None:
    """This marks the model as finished, so it comes last and at once."""
    draft = folder / f".{CARD}"
    draft.write_bytes(msgspec.json.format(msgspec.json.encode(card)) + b"\n")
    draft.replace(folder / CARD)


def parse_changes(texts: list[str]) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts]
    if bad := [name for name, sign, _ in pairs if not sign]:
        raise ZoomscoutError(f"a setting is given as name=value, not {bad[0]!r}")
    return {name.strip().replace("-", "_"): value.strip() for name, _, value in pairs}


def changed(parts: list[Any], changes: Mapping[str, Any]) -> list[Any]:
    """The dataclasses in `parts`, each with those of the changes that name its fields."""
    known = [field.name for part in parts for field in fields(part)]
    if unknown := [name for name in changes if name not in known]:
        raise ZoomscoutError(f"no setting {unknown[0]!r}; there are: {', '.join(known)}")
    try:
        return [
            msgspec.convert(msgspec.to_builtins(part) | dict(changes), type(part), strict=False)
            for part in parts
        ]
    except msgspec.ValidationError as error:
        raise ZoomscoutError(f"bad setting: {error}") from error
