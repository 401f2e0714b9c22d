"""Runs inside SAHI's own environment: one JSON request a line in, one JSON answer a line out."""

import json
import sys
import time

from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction


def main() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    model = AutoDetectionModel.from_pretrained(
        model_type="huggingface",
        model_path=sys.argv[1],
        confidence_threshold=float(sys.argv[2]),
        device="cpu",
    )
    for line in sys.stdin:
        image, side = json.loads(line)
        start = time.perf_counter()
        found = get_sliced_prediction(
            image, model, slice_height=side, slice_width=side, verbose=0
        ).object_prediction_list
        answer = {
            "ms": (time.perf_counter() - start) * 1000,
            "boxes": [[float(edge) for edge in each.bbox.to_xyxy()] for each in found],
            "scores": [float(each.score.value) for each in found],
            "labels": [each.category.name for each in found],
        }
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
