"""The manual's examples run, its links lead somewhere, and its map of the code is true."""

import ast
import os
import re
import shlex
import shutil
from functools import cache

import numpy as np
import pytest
import typer
from PIL import Image

import zoomscout
from tests.helpers import ROOT, command
from tests.media import write_raster, write_video
from zoomscout.cli import app
from zoomscout.jobs import searcher
from zoomscout.options import DEFAULT_MODEL

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EACH_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
# These take minutes, or need a camera or weights from elsewhere. Other tests run their like.
ONLY_PARSED = r"^zoomscout (train|teach|compare)|--scout|://|\.pt\b|torchvision:|google/|birds/"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def loaded_once(model, classes, device):
    if model != DEFAULT_MODEL:
        return zoomscout.load_detector(model, classes, device)
    return default_detector()


@cache
def default_detector():
    """For all classes: the search leaves out those that are not wanted."""
    return zoomscout.load_detector()


@pytest.fixture
def examples(data, model, tmp_path, monkeypatch):
    """A working folder with the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    voc = zoomscout.read_dataset(data / "voc2007", "test")
    sample = next(each for each in voc.samples if each.labels[0].name == "boat")
    for name in (
        "harbour.jpg",
        "photo.jpg",
        "photos/a.jpg",
        "new-scenes/a.jpg",
        "DATASET/JPEGImages/a.jpg",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(sample.path, name)
    os.mkdir("DATASET/Annotations")  # noqa: PTH102
    labels = (data / "voc2007" / "Annotations" / f"{sample.path.stem}.xml").read_text()
    (tmp_path / "DATASET/Annotations/a.xml").write_text(labels.replace(sample.path.name, "a.jpg"))
    (tmp_path / "found.jsonl").write_text('{"image": "photos/a.jpg", "detections": []}\n')
    pixels = np.asarray(Image.open(sample.path).resize((320, 240)))
    for name in "harbour.mp4", "flight.mp4":
        write_video(name, [pixels] * 2)
    write_raster("orthomosaic.tif", (320, 240), fill=np.moveaxis(pixels, -1, 0))
    for name in "model", "tanks":
        (tmp_path / name).symlink_to(model)
    monkeypatch.setattr(searcher, "load_detector", loaded_once)


@EACH_PAGE
def test_the_examples_run(page, examples):
    names, parser = {"zoomscout": zoomscout}, typer.main.get_command(app)
    for source in blocks(page, "python"):
        exec(compile(source, page.name, "exec"), names)
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *words = shlex.split(line, comments=True) or [""]
        if program == "zoomscout" and re.search(ONLY_PARSED, line):
            parser.commands[words[0]].make_context(words[0], words[1:])
        elif program == "zoomscout":
            done = command(*words)
            assert done.returncode == 0, done.stderr


@EACH_PAGE
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in titles]


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in dir(zoomscout) if not re.search(rf"`{name}\b", text)] == []


def test_imports_point_down_the_map():
    table = (ROOT / "docs" / "architecture.md").read_text()
    rows = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    level = {name: depth for depth, row in enumerate(rows) for name in re.findall(r"\w+", row)}
    source, upward = ROOT / "src" / "zoomscout", set()
    for path in source.rglob("*.py"):
        own = path.relative_to(source).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path}: a relative import"
                for alias in node.names:
                    name = f"{getattr(node, 'module', '')}.{alias.name}".strip(".")
                    other = re.match(r"zoomscout\.(?!__version__)(\w+)", name)
                    if other and other[1] != own and level[other[1]] <= level[own]:
                        upward.add((path.name, other[1]))
    assert not upward
