"""SAHI, InferenceSlicer and each of our modes on the same images."""

from contextlib import closing
from statistics import mean

from benchmarks.sahi_peer import Worker, best_settings
from benchmarks.scenes import Scenes
from benchmarks.systems import Ours, Slicer, System, print_table, side_by_side
from zoomscout import Finder, load_detector

MODES = ("none", "tiles", "hints", "auto")


def compare(scenes: Scenes, all_classes: bool) -> None:
    detector = load_detector(classes=[scenes.label])
    Finder(detector, zoom="hints")(scenes.paths[0])  # warm-up
    systems: dict[str, System] = {"InferenceSlicer": Slicer(detector, scenes.label)}
    systems |= {
        mode: Ours(detector, classes=scenes.label, zoom=mode, teach=False) for mode in MODES
    }
    if all_classes:
        unfiltered = load_detector()
        systems |= {
            f"{mode}, all classes": Ours(unfiltered, zoom=mode, teach=False) for mode in MODES[1:]
        }
    with closing(Worker()) as worker:
        settings, near_best = best_settings(worker, scenes)
        scores = {name: sahi.score(scenes) for name, sahi in settings.items()}
        best = max(scores.values(), key=lambda score: score.ap50())
        side_by_side([*(settings[name] for name in near_best), *systems.values()], scenes.paths)
    scores |= {name: system.score(scenes) for name, system in systems.items()}

    sahi_ms = min(mean(settings[name].ms) for name in near_best)
    val, rows = scenes.rows_of("val"), []
    for name, system in (settings | systems).items():
        score, tiles = scores[name], "tiles, all classes" if "," in name else "tiles"
        speed = ["", "", ""]
        if system.ms:
            ms = mean(system.ms)
            speed = [f"{ms:,.0f}", f"{sahi_ms / ms:.1f}", f"{mean(systems[tiles].ms) / ms:.2f}"]
        accuracy = [f"{score.ap50():.1f}", f"{score.ap50(val):.1f}" if val else ""]
        accuracy += [f"{value:.2f}" for value in score.precision_recall()]
        gap = score.against(best if name in settings or name == "tiles" else scores[tiles])
        rows.append([name, *speed, *accuracy, gap])
    header = "System|ms|x SAHI|x `tiles`|AP50|on val|Precision|Recall|Difference in AP50"
    print_table(f"{scenes.name}, {len(scenes.paths)} images", header, rows)

    auto, tiles, half = systems["auto"], systems["tiles"], len(scenes.paths) // 2
    print(
        f"\n`auto` skipped in {sum(auto.skipped)} images, and ran at "
        f"{mean(tiles.ms[half:]) / mean(auto.ms[half:]):.2f}x `tiles` over the last half. "
        f"Its summary: {auto.finder.summary}"
    )
