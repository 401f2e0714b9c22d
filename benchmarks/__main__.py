"""Print the tables of docs/benchmarks.md. Run nothing else on the machine meanwhile."""

import argparse
from pathlib import Path

from benchmarks import footprint, peers, promises, scenes

PARTS = {
    "budget": promises.budgets,
    "shift": promises.shifts,
    "runtime": promises.runtimes,
    "start-up": footprint.start_up,
    "memory": footprint.memory,
}


def main() -> None:
    everything = [*scenes.SAHI_SIDES, *PARTS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with boats, uav and airport")
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    parser.add_argument(
        "--on", choices=scenes.SAHI_SIDES, default="uav", help="the set for the rest"
    )
    arguments = parser.parse_args()
    for part in arguments.only:
        if part in PARTS:
            PARTS[part](scenes.load(arguments.data, arguments.on))
        else:
            peers.compare(scenes.load(arguments.data, part), all_classes=part != "boats")


if __name__ == "__main__":
    main()
