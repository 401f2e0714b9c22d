"""A detector that costs nothing. As a script, in SAHI's environment, it times SAHI around it."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import cache, partial

import numpy as np

SIDE, OVERLAP = 640, 0.2  # zoomscout's tiles for a plain callable, on a large image
RUNS, SECONDS = 25, 0.5


@cache
def free_boxes(shape: tuple[int, ...], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Boxes of 20 px at fixed places in a crop of this shape, and their scores."""
    random = np.random.default_rng(0)
    corners = random.random((count, 2)) * np.subtract(shape[1::-1], 20)
    return np.hstack([corners, corners + 20]), random.uniform(0.5, 1, count)


def median_ms(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    """Quick work is repeated, which leaves its imports and first call out."""
    times: list[float] = []
    while len(times) < RUNS and sum(times) < SECONDS:
        start = clock()
        work()
        times.append(clock() - start)
    return 1000 * statistics.median(times)


def main() -> None:
    from PIL import Image
    from sahi.models.base import DetectionModel
    from sahi.predict import get_sliced_prediction
    from sahi.prediction import ObjectPrediction

    class Free(DetectionModel):
        count = 0

        def load_model(self) -> None:
            self.category_mapping = {"0": "thing"}

        def perform_inference(self, image: np.ndarray) -> None:
            self._original_predictions = free_boxes(image.shape, self.count)

        def _create_object_prediction_list_from_original_predictions(
            self, shift_amount_list, full_shape_list
        ) -> None:
            shift = np.reshape(shift_amount_list, 2).tolist()
            shape = np.reshape(full_shape_list, 2).tolist()
            rows = zip(*(column.tolist() for column in self._original_predictions), strict=True)
            self._object_prediction_list_per_image = [
                [
                    ObjectPrediction(
                        box, 0, "thing", score=score, shift_amount=shift, full_shape=shape
                    )
                    for box, score in rows
                ]
            ]

    answers, sys.stdout = sys.stdout, sys.stderr
    Image.MAX_IMAGE_PIXELS, model = None, Free(device="cpu")
    slicing = {"slice_height": SIDE, "slice_width": SIDE, "verbose": 0}
    search = partial(get_sliced_prediction, detection_model=model, **slicing)
    model.count = 10
    search(np.zeros((1000, 1000, 3), np.uint8))  # warm-up
    for path, decoded, model.count in json.loads(sys.argv[1]):
        image = np.asarray(Image.open(path)) if decoded else path
        print(median_ms(partial(search, image)), file=answers)


if __name__ == "__main__":
    main()
