"""Print the tables of docs/benchmarks.md. Run nothing else on the machine meanwhile."""

import argparse
from functools import partial
from pathlib import Path

import platformdirs

from benchmarks import (
    fine_grained,
    footage,
    footprint,
    long_jobs,
    overhead,
    own_detector,
    peers,
    promises,
    scenes,
    scouting,
    voc,
)

PARTS = {
    "budget": promises.budgets,
    "shift": promises.shifts,
    "runtime": promises.runtimes,
    "start-up": footprint.start_up,
    "memory": footprint.memory,
}
TRAINING = {
    "scout-boats": partial(scouting.against_peers, "boats"),
    "scout-uav": partial(scouting.against_peers, "uav"),
    "self-taught": scouting.self_taught,
    "scout-elsewhere": scouting.elsewhere,
    "scout-shares": scouting.by_share,
    "tanks": scouting.own_model,
    "video": footage.video,
    "live": footage.live,
    "live-kdrp": footage.live_kdrp,
    "raster": long_jobs.raster,
    "dask": long_jobs.cluster,
    "resume": long_jobs.resume,
    "own-detector": own_detector.yolo,
    "overhead": overhead.around_a_detector,
    "by-pixels": overhead.by_pixels,
    "by-boxes": overhead.by_boxes,
    "by-images": overhead.by_images,
    "by-files": overhead.by_files,
    "voc": voc.table,
    "voc-times": voc.times,
    "voc-ablations": voc.ablations,
    "voc-published": voc.published,
    "voc-quick": voc.quick,
    "coco": voc.coco,
    "cub": fine_grained.cub,
    "cub-counts": fine_grained.cub_counts,
    "cub-times": fine_grained.cub_times,
    "kdrp-times": fine_grained.proposer_times,
    "uec": fine_grained.uec,
}


def main() -> None:
    everything = [*scenes.SAHI_SIDES, *PARTS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--only", nargs="+", choices=[*everything, *TRAINING], default=everything)
    parser.add_argument(
        "--on", choices=scenes.SAHI_SIDES, default="uav", help="the set for the rest"
    )
    parser.add_argument(
        "--work",
        type=Path,
        default=platformdirs.user_cache_path("zoomscout-benchmarks"),
        help="where trained models and their features are kept",
    )
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for part in arguments.only:
        if part in TRAINING:
            TRAINING[part](arguments.data, arguments.work)
        elif part in PARTS:
            PARTS[part](scenes.load(arguments.data, arguments.on))
        else:
            peers.compare(scenes.load(arguments.data, part), all_classes=part != "boats")


if __name__ == "__main__":
    main()
