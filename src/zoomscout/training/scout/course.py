"""Train a scout's network on small crops: of objects, of its own mistakes, and of anywhere."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch
from torch.nn import functional

from zoomscout import boxes
from zoomscout.boxes import Floats, Pixels
from zoomscout.detectors.spotter import BLOCK, Weights, peaks_of
from zoomscout.networks.backbones import pretrained_backbone
from zoomscout.networks.design import Blueprint
from zoomscout.networks.devices import mixed_precision, torch_device
from zoomscout.networks.pyramid import COARSEST
from zoomscout.networks.scout import ScoutNetwork
from zoomscout.options import SMALL_BACKBONE
from zoomscout.search.windows import grid
from zoomscout.training.loop import Losses, Progress, descend, optimiser_for
from zoomscout.training.recipes import Schedule
from zoomscout.training.scout.lessons import Lesson
from zoomscout.training.weather import weathered

CROP, STRIDE = 96, 8
ON_OBJECT, ON_MISTAKE, ANYWHERE = 10, 9, 5  # crops a step
MINED_AT, MISTAKES = (0.15, 0.35, 0.6), 400  # shares of the training, and how many each time
MOST_MINED = 25e6  # input pixels each time
SCALES, TURN, RECOLOURED = (0.55, 1.35), 0.15, 0.3
ON_CENTRE, OBJECT_WEIGHT = 6, 4  # input pixels; an object's cell against any other
CELLS = (np.stack(np.meshgrid(*[np.arange(CROP // STRIDE)] * 2), -1) + 0.5) * STRIDE

Spot = tuple[int, Floats]  # a lesson, and a point in it


def trained_scout(
    lessons: Sequence[Lesson],
    scale: float,
    steps: int,
    device: str,
    report: Callable[[float], None],
    deadline: float | None = None,
) -> tuple[Blueprint, Weights]:
    """`deadline` is on the monotonic clock, and takes the place of `steps`."""
    place = torch_device(device)
    with torch.random.fork_rng([place] * (place.type == "cuda")), torch.enable_grad():
        torch.manual_seed(0)
        backbone, _ = pretrained_backbone(SMALL_BACKBONE, COARSEST)
        network = ScoutNetwork(backbone).to(place)
        course = _Course(network, lessons, scale, place)
        schedule = Schedule(optimiser="muon", steps=steps, rate=2e-3, backbone_pace=0.4, decay=0)
        progress, due = Progress(), list(MINED_AT)
        optimiser = optimiser_for([network], schedule)
        for _ in descend(optimiser, course.losses_at, schedule, progress, deadline):
            report(progress.done)
            if due and progress.done >= due[0]:
                del due[0]
                course.mine()
    weights = {name: x.cpu().contiguous().numpy() for name, x in network.state_dict().items()}
    return backbone.blueprint, weights


class _Course:
    """Crops carry no position, so the scout cannot learn where objects happened to be."""

    def __init__(
        self, network: ScoutNetwork, lessons: Sequence[Lesson], scale: float, device: torch.device
    ):
        self.network, self.lessons, self.device = network, lessons, device
        self.random = np.random.default_rng(0)
        self.images = [lesson.photo().scaled(scale) for lesson in lessons]
        self.places = [lesson.found.boxes * scale for lesson in lessons]
        self.objects: list[Spot] = [
            (index, centre)
            for index, lesson in enumerate(lessons)
            for centre in boxes.centres(self.places[index][lesson.sure])
        ]
        self.mistakes: list[Spot] = []

    def losses_at(self, _: int) -> Losses:
        spots = self._drawn(self.objects, ON_OBJECT) + self._drawn(self.mistakes, ON_MISTAKE)
        while len(spots) < ON_OBJECT + ON_MISTAKE + ANYWHERE:
            index = int(self.random.integers(len(self.images)))
            spots.append((index, self.random.uniform(0, self.images[index].shape[1::-1])))
        columns = zip(*(self._example(*spot) for spot in spots), strict=True)
        crops, wanted, weight, sizes = (
            torch.tensor(np.stack(x), device=self.device) for x in columns
        )
        answers = self.network(crops)
        zoom = functional.binary_cross_entropy_with_logits(
            answers[..., 0], wanted.float(), weight.float(), reduction="sum"
        )
        size = functional.l1_loss(answers[..., 1:][wanted], sizes[wanted].float(), reduction="sum")
        return {"zoom": zoom / len(spots), "size": size / len(spots) / 2}

    def mine(self) -> None:
        """Add the strongest peaks that lie on nothing."""
        found: list[tuple[float, Spot]] = []
        parts = [
            (index, block)
            for index, image in enumerate(self.images)
            for block in grid((0, 0, image.shape[1], image.shape[0]), BLOCK // 2, 0)
        ]
        left = MOST_MINED
        for part in self.random.permutation(len(parts)):
            index, (x1, y1, x2, y2) = parts[part]
            pixels = torch.tensor(self.images[index][None, y1:y2, x1:x2], device=self.device)
            with torch.no_grad(), mixed_precision(self.device):
                peaks = peaks_of(self.network(pixels)[0].cpu().numpy(), STRIDE)[:MISTAKES]
            centres = boxes.centres(peaks.boxes) + np.array([x1, y1])
            free = ~_near(centres, self.places[index]).any(-1)
            found += [
                (x, (index, at)) for x, at in zip(peaks.scores[free], centres[free], strict=True)
            ]
            if (left := left - (x2 - x1) * (y2 - y1)) < 0:
                break
        self.mistakes += [spot for _, spot in sorted(found, key=lambda x: -x[0])[:MISTAKES]]

    def _drawn(self, spots: list[Spot], count: int) -> list[Spot]:
        return [spots[n] for n in self.random.integers(len(spots), size=count)] if spots else []

    def _example(self, index: int, centre: Floats) -> tuple[Pixels, np.ndarray, Floats, Floats]:
        """A crop, its cells that are on an object, each cell's weight, and the objects' sizes."""
        random = self.random
        scale, turn = np.exp(random.uniform(*np.log(SCALES))), random.uniform(-TURN, TURN)
        change = scale * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        change[:, 0] *= random.choice([-1, 1])
        shift = CROP * random.uniform(0.25, 0.75, 2) - change @ centre
        # OpenCV counts from the first pixel's centre, and warps no image over 32,767 px.
        corner = np.maximum(centre - 2 * CROP, 0).astype(int)
        around = self.images[index][corner[1] :, corner[0] :][: 4 * CROP, : 4 * CROP]
        warp = np.c_[change, shift + change @ (corner + 0.5) - 0.5]
        warped = cv2.warpAffine(around, warp, (CROP, CROP), borderMode=cv2.BORDER_REPLICATE)
        crop = weathered(np.asarray(warped, np.uint8), random)
        if random.random() < RECOLOURED:
            crop = crop[..., random.permutation(3)]

        places = self.places[index]
        centres, sides = boxes.centres(places) @ change.T + shift, boxes.sides(places) * scale
        shown = (np.abs(centres - CROP / 2) < (CROP + sides) / 2).all(1)
        centres, sides, sure = centres[shown], sides[shown], self.lessons[index].sure[shown]
        on = (np.abs(CELLS[:, :, None] - centres).max(-1) <= ON_CENTRE) & sure
        wanted, near = on.any(-1), _near(CELLS, boxes.around(centres, sides)).any(-1)
        sizes = on @ np.log(sides.clip(min=1)) / on.sum(-1, keepdims=True).clip(min=1)
        return crop, wanted, np.where(wanted, OBJECT_WEIGHT, ~near), sizes


def _near(points: Floats, places: Floats) -> np.ndarray:
    """(..., places): whether a point is so near that a peak there would be no mistake."""
    reach = np.maximum(boxes.sides(places) / 2 + STRIDE / 2, 10)
    return np.asarray((np.abs(points[..., None, :] - boxes.centres(places)) <= reach).all(-1))
