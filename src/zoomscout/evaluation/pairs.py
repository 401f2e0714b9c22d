"""The detections and labels of a whole data set as columns, and which of them overlap."""

from collections.abc import Sequence

import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Floats, Indices, Mask
from zoomscout.datasets.dataset import Sample
from zoomscout.detections import Detections, concatenate


class Pairs:
    """Pair k is detection `row[k]` and label `label[k]`, of one image and class, that `overlap`.

    `found` is best first; equal scores keep the order of the images and of their boxes.
    `found_in` and `labelled_in` give each detection's and each label's image.
    """

    def __init__(self, samples: Sequence[Sample], results: Sequence[Detections], least: float):
        if len(samples) != len(results):
            raise ValueError(f"{len(samples)} labelled images need as many results")
        found, images = concatenate(results), np.arange(len(samples))
        order = np.argsort(-found.scores, kind="stable")
        self.found, self.found_in = found[order], images.repeat(list(map(len, results)))[order]
        self.labels = [label for sample in samples for label in sample.labels]
        self.labelled_in = images.repeat([len(sample.labels) for sample in samples])
        self.truth = boxes.as_boxes([label.box for label in self.labels])
        self.names = np.array([label.name for label in self.labels], np.str_)
        self.crowd = np.array([label.crowd for label in self.labels], bool)
        self.ignored = self.crowd | np.array([label.difficult for label in self.labels], bool)

        row, label = self._touching()
        alike = self.found.labels[row] == self.names[label]
        alike &= self.found_in[row] == self.labelled_in[label]
        row, label = row[alike], label[alike]
        overlap = _overlap(self.found.boxes[row], self.truth[label], self.crowd[label])
        close = overlap >= least
        self.row, self.label, self.overlap = row[close], label[close], overlap[close]

    def greedy(self, order: Indices) -> Indices:
        """Of the pairs in `order`, those whose detection and label no earlier one has taken.

        A crowd is never taken. Each round settles every pair that comes first for both.
        """
        taken_rows, taken_labels = np.zeros(len(self.found), bool), np.zeros(len(self.labels), bool)
        chosen = [order[:0]]
        while len(order):
            row, label = self.row[order], self.label[order]
            settled = is_first(row) & (is_first(label) | self.crowd[label])
            chosen.append(order[settled])
            taken_rows[row[settled]] = True
            taken_labels[label[settled]] = ~self.crowd[label[settled]]
            order = order[~(taken_rows[row] | taken_labels[label])]
        return np.concatenate(chosen)

    def _touching(self) -> tuple[Indices, Indices]:
        """With the images laid side by side, one search serves them all."""
        step = np.array([2.0, 0, 2, 0]) * (np.abs(self.truth).max(initial=0) + 1)
        found = self.found.boxes.clip(-step[0] / 2, step[0] / 2) + self.found_in[:, None] * step
        return boxes.touching_pairs(found, self.truth + self.labelled_in[:, None] * step)


def is_first(values: Indices) -> Mask:
    """Whether each value appears there for the first time."""
    first = np.zeros(len(values), bool)
    first[np.unique(values, return_index=True)[1]] = True
    return first


def _overlap(found: Floats, truth: Floats, crowd: Mask) -> Floats:
    inside = boxes.shared_area(found, truth) / np.maximum(boxes.area(found), 1e-12)
    return np.where(crowd, inside, boxes.iou(found, truth))
