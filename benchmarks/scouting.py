"""Scouts: taught on `train` without its labels, and scored on `val`."""

import tempfile
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean

import numpy as np

import zoomscout
from benchmarks import scenes as sets
from benchmarks.plots import plot_against_time
from benchmarks.sahi_peer import Worker, best_settings
from benchmarks.scenes import Scenes
from benchmarks.systems import Band, Ours, Slicer, System, print_table, side_by_side
from benchmarks.trainings import trained
from zoomscout import Detector, Finder, boxes, load_detector
from zoomscout.cues.covering import led_to
from zoomscout.search.sheets import glance
from zoomscout.search.windows import Window
from zoomscout.sources.photo import open_photo
from zoomscout.training.scout.calibration import School
from zoomscout.training.scout.lessons import Lesson, confirmed, distinct

SHIFTS = -0.25, 0.25  # of the height
SHARES = 0.01, 0.05, 0.1, 0.25, 0.5, 1
ROUGHLY = 0.2  # IoU
TANK_MINUTES = 19  # which leaves one for starting and saving


def against_peers(name: str, data: Path, work: Path) -> None:
    whole = sets.load(data, name)
    val, detector = whole.only("val"), load_detector(classes=[whole.label])
    scout = _scout(name, data, work, again=True)
    Finder(detector, scout=scout)(whole.paths[0])  # warm-up
    ours = partial(Ours, detector, classes=val.label)
    systems: dict[str, System] = {"InferenceSlicer": Slicer(detector, val.label)}
    systems |= {mode: ours(zoom=mode) for mode in ("none", "tiles", "hints", "auto")}
    systems["scout"] = ours(scout=scout)
    if name == "boats":
        systems["fixed band"] = Band(detector, whole.only("train"))
    with closing(Worker()) as worker:
        settings, near_best = best_settings(worker, val)
        sahi = {each: settings[each] for each in near_best}
        side_by_side([*sahi.values(), *systems.values()], val.paths)
    times = {each: mean(system.ms) for each, system in (sahi | systems).items()}
    scores = {each: system.score(val) for each, system in (sahi | systems).items()}
    fastest = min(near_best, key=times.get)
    rows = [
        [
            each,
            f"{times[each]:,.0f}",
            *(f"{times[other] / times[each]:.1f}" for other in (fastest, "tiles")),
            f"{score.ap50():.1f}",
            *(f"{value:.2f}" for value in score.precision_recall()),
            score.against(scores["tiles"]),
        ]
        for each, score in scores.items()
    ]
    header = "System|ms|x SAHI|x `tiles`|AP50|Precision|Recall|AP50 less `tiles`'"
    print_table(f"{name}/val, {len(val.paths)} images", header, rows)
    searched = systems["scout"]
    print(f"\nSearched whole: {searched.skipped.count(False)}. {searched.finder.summary}")
    print(f"Against SAHI: {scores['scout'].against(scores[fastest])}.")
    print(_kept(val, detector, systems["tiles"], searched))
    plot_against_time(name, times, {each: x.ap50() for each, x in scores.items()}, work)


def self_taught(data: Path, _: Path) -> None:
    """As the command does it: the job's length is known."""
    scenes = sets.load(data, "boats")
    detector = load_detector(classes=[scenes.label])
    tiles, auto = (Ours(detector, classes=scenes.label, zoom=x) for x in ("tiles", "auto"))
    auto.expect(scenes.paths)
    side_by_side([tiles, auto], scenes.paths)
    row = [f"{sum(x.ms) / 1000:.0f}" for x in (tiles, auto)]
    row += [f"{sum(tiles.ms[-40:]) / sum(auto.ms[-40:]):.1f}"]
    row += [f"{tiles.score(scenes).ap50():.1f}", auto.score(scenes).against(tiles.score(scenes))]
    header = "`tiles`, s|`auto`, s|x `tiles` on the last 40|`tiles` AP50|`auto` less that"
    print_table(f"Plain `auto` on {len(scenes.paths)} boats frames", header, [row])
    slowest = int(np.argmax(auto.ms))
    print(f"\nTaught: {bool(auto.finder.scout)}. Frame {slowest + 1} took {max(auto.ms):,.0f} ms.")


def elsewhere(data: Path, work: Path) -> None:
    boats, uav = (sets.load(data, name).only("val") for name in ("boats", "uav"))
    boats = replace(boats, samples=boats.samples[::2])
    cases = {f"`boats`, shifted {by:+.0%}": (boats, partial(sets.shifted, by=by)) for by in SHIFTS}
    cases["`uav`, fogged"] = replace(uav, samples=uav.samples[::2]), sets.fogged
    rows = []
    for title, (scenes, change) in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            scenes = replace(scenes, samples=[change(x, Path(folder)) for x in scenes.samples])
            rows.append([title, *_beside_tiles(scenes, _scout(scenes.name, data, work))])
    with tempfile.TemporaryDirectory() as folder:
        people = sets.people_mosaics(data / "voc2007", Path(folder))
        rows.append(["VOC people, in mosaics", *_beside_tiles(people, _scout("uav", data, work))])
    header = "Scenes|Searched whole|x `tiles`|`tiles` AP50|Scout less that"
    print_table("A scout on other scenes", header, rows)


def by_share(data: Path, work: Path) -> None:
    val = sets.load(data, "uav").only("val")
    detector, scout, rows = load_detector(classes=[val.label]), _scout("uav", data, work), []
    for share in SHARES:
        with tempfile.TemporaryDirectory() as folder:
            scenes = replace(val, samples=sets.crowded(val.samples, share, Path(folder)))
            tiles = Ours(detector, zoom="tiles")
            scouted = Ours(detector, scout=scout)
            side_by_side([tiles, scouted], scenes.paths)
        objects = mean(len(sample.labels) for sample in scenes.samples)
        rows.append([f"{share:.0%}", f"{objects:.0f}", f"{sum(tiles.ms) / sum(scouted.ms):.1f}"])
    print_table("Speed by the share that holds objects", "Share|People|x `tiles`", rows)


def own_model(data: Path, work: Path) -> None:
    model, val = work / "tanks", sets.load(data, "tanks").only("val")
    cost = trained(data / "tanks" / "train", model, "--minutes", str(TANK_MINUTES))
    detector = load_detector(model)
    Finder(detector)(sets.load(data, "tanks").paths[0])  # warm-up
    systems = {mode: Ours(detector, zoom=mode) for mode in ("tiles", "auto")}
    side_by_side(list(systems.values()), val.paths)
    tiles, rows = systems["tiles"].score(val), []
    for mode, system in systems.items():
        score = tiles if mode == "tiles" else system.score(val)
        speed = f"{mean(system.ms):,.0f}", f"{sum(systems['tiles'].ms) / sum(system.ms):.1f}"
        shares = (f"{value:.2f}" for value in score.precision_recall())
        rows.append([mode, *speed, f"{score.ap50():.1f}", *shares, score.against(tiles)])
    title = f"tanks/val, after {cost['minutes']:.1f} minutes and {cost['gb']:.1f} GB"
    print_table(title, "Zoom|ms|x `tiles`|AP50|Precision|Recall|AP50 less `tiles`'", rows)
    print(f"\n{systems['auto'].finder.summary}")


def _scout(name: str, data: Path, work: Path, again: bool = False) -> Path:
    path = work / f"{name}.safetensors"
    if again or not path.exists():
        path.unlink(missing_ok=True)
        label = sets.load(data, name).label
        print(f"\n{zoomscout.teach(data / name / 'train', path, classes=label, labels=False)}")
    return path


def _beside_tiles(scenes: Scenes, scout: Path) -> list[str]:
    detector = load_detector(classes=[scenes.label])
    tiles, scouted = Ours(detector, zoom="tiles"), Ours(detector, scout=scout)
    side_by_side([tiles, scouted], scenes.paths)
    reference = tiles.score(scenes)
    return [
        f"{scouted.skipped.count(False)} of {len(scenes.paths)}",
        f"{sum(tiles.ms) / sum(scouted.ms):.1f}",
        f"{reference.ap50():.1f}",
        scouted.score(scenes).against(reference),
    ]


def _kept(val: Scenes, detector: Detector, tiles: System, scouted: System) -> str:
    """The recall that a scout states: of what tiles find and a second look confirms."""
    school, lessons, shown, labelled = School(detector, [val.label], 0.5, 1, "cpu"), [], [], []
    for path in val.paths:
        found, scan = tiles.found[path], school.scan(open_photo(path))
        lessons.append(confirmed(Lesson(path, (), found, np.zeros(len(found), bool)), scan, 0.5))
    for place, trial in distinct(lessons):
        close = scouted.found[val.paths[place]].coverage.regions.astype(int).tolist()
        layout = school.scan(lessons[place].photo()).layout
        windows = [glance(layout), *(Window(tuple(each), layout.tile_scale) for each in close)]
        shown.append(led_to(boxes.as_boxes(trial.box), windows, layout).any())
        labelled.append((boxes.iou(val.samples[place].boxes, np.array(trial.box)) >= ROUGHLY).any())
    real = np.compress(labelled, shown)
    return (
        f"It was led to {sum(shown)} of {len(shown)} different confirmed objects, and to "
        f"{real.sum()} of the {len(real)} among them that have a label."
    )
