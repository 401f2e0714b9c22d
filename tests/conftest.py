import os
from pathlib import Path

# Two workers on a core each get more done than two that share both. Torch counts them on import.
if (WORKER := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
    CORES = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, CORES[int(WORKER[2:]) % len(CORES) :: 2])

import pytest
from filelock import FileLock
from hypothesis import settings

import zoomscout
from tests.helpers import few_images

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


# They go first, so that neither worker is left with a long file at the end.
SLOWEST = "training", "detectors", "scouts", "scenes", "docs", "auto", "fine_grained", "command"


def pytest_collection_modifyitems(items):
    places = {f"test_{name}": place for place, name in enumerate(SLOWEST)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs the data sets in {folder}")
    return folder


@pytest.fixture(scope="session")
def shared_temp(tmp_path_factory):
    """One folder for all the workers of a run."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if WORKER else own


@pytest.fixture(scope="session", autouse=True)
def export_cache(shared_temp):
    """A cache of the tests' own, so that each run exports with the code as it stands."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZOOMSCOUT_CACHE", str(shared_temp / "cache"))
        yield


@pytest.fixture(scope="session")
def person_detector():
    return zoomscout.load_detector(classes=["person"], device="cpu")


@pytest.fixture(scope="session")
def model(data, shared_temp):
    """The default recipe, overfitted to four images."""
    out = shared_temp / "overfitted"
    with FileLock(f"{out}.lock"):
        if not out.exists():
            zoomscout.train(few_images(data), out, recipe="fast", holdout=0, steps=200, images=1)
    return out
