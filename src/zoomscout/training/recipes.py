"""The named recipes: sets of values for one code path."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from msgspec import Meta

from zoomscout.detectors.model_folder import changed
from zoomscout.errors import ZoomscoutError
from zoomscout.networks.design import Count, Design, Inference, Lessons, Share
from zoomscout.options import SMALL_BACKBONE
from zoomscout.proposals.flat import USUAL_COUNTS
from zoomscout.proposals.keypoints import methods_in

KDRP_NMS, KDRP_FOLDS = 0.3, 5

Positive = Annotated[float, Meta(gt=0)]


@dataclass(frozen=True)
class Schedule:
    """A stage takes `steps`, or `epochs` if that is more. Defaults are the paper's for VOC."""

    joint: bool = False
    optimiser: Literal["sgd", "muon"] = "sgd"
    steps: Annotated[int, Meta(ge=1)] = 80_000
    epochs: Annotated[float, Meta(ge=0, le=10_000)] = 0
    images: Count = 1
    rate: Positive = 1e-3
    detector_rate: Positive | None = None
    backbone_pace: Share = 1
    drop_every: Annotated[float, Meta(gt=0, le=1)] = 0.75
    decay: Share = 5e-4
    clip: Positive = 20
    anchors: Count | None = None
    zooms: Count = 20
    folds: Annotated[int, Meta(ge=0, le=20)] = 0


@dataclass(frozen=True)
class Recipe:
    design: Design
    lessons: Lessons
    schedule: Schedule
    inference: Inference


PAPER = Recipe(Design(), Lessons(), Schedule(), Inference())
PAPER_COCO = replace(
    PAPER,
    lessons=Lessons(regions=256, background_iou=0),
    schedule=Schedule(steps=720_000, detector_rate=5e-4, drop_every=300 / 720, clip=40),
)
FAST = Recipe(
    Design(
        backbone="facebook/dinov2-small",
        frozen=True,
        side=448,
        long_side=448,
        maps=3,
        neck=256,
        shared=True,
        pooling="average",
        thin=48,
        context=0.2,
        hidden=512,
        dropout=0.1,
    ),
    Lessons(mining_runs=2, balanced=True, iou_scores=True, background_iou=0, difficult=True),
    Schedule(
        joint=True,
        optimiser="muon",
        steps=400,
        epochs=3,
        images=6,
        rate=2e-3,
        decay=0.1,
        clip=5,
        anchors=20,
    ),
    Inference(proposal_nms=0.7, second_pass=100, floor=0.01, vote=0.5),
)
ACCURATE = replace(
    FAST,
    design=replace(FAST.design, backbone="facebook/dinov2-base"),
    schedule=replace(FAST.schedule, anchors=41),
)
SUBJECT = replace(FAST, design=replace(FAST.design, side=392, long_side=392, subject=True))
SCENES = Recipe(
    replace(
        FAST.design,
        backbone=SMALL_BACKBONE,
        frozen=False,
        neck=96,
        thin=16,
        context=0.3,
        hidden=256,
        dropout=0,
        scenes=True,
    ),
    replace(FAST.lessons, regions=160, mining_runs=1, own_search=0.2, difficult=False),
    replace(FAST.schedule, steps=3000, epochs=0, images=3, backbone_pace=0.4, anchors=None),
    Inference(
        count=400,
        threshold=0.05,
        proposal_floor=0.01,
        proposal_nms=0.6,
        best_of_class=400,
        floor=0.02,
        nms=0.4,
        vote=0.6,
    ),
)
RECIPES = {
    "paper": PAPER,
    "paper-coco": PAPER_COCO,
    "fast": FAST,
    "accurate": ACCURATE,
    "subject": SUBJECT,
    "scenes": SCENES,
}


def recipe_for(name: str, changes: Mapping[str, Any], on_gpu: bool) -> Recipe:
    """`auto` is `accurate` on a GPU, where the larger backbone costs little, and else `fast`.

    For a flat proposer and one object a photo, it is `subject`.
    """
    if (
        name == "auto"
        and changes.get("proposer") in USUAL_COUNTS
        and changes.get("top") in (1, "1")
    ):
        name = "subject"
    if name == "auto":
        name = "accurate" if on_gpu else "fast"
    if name not in RECIPES:
        raise ZoomscoutError(f"the recipe must be auto, {', '.join(RECIPES)}, not {name!r}")
    implied: dict[str, Any] = {}
    if (proposer := changes.get("proposer")) in USUAL_COUNTS:
        implied |= {"count": USUAL_COUNTS[proposer], "nms": KDRP_NMS}
        if not changes.keys() & {"top", "min_score"}:
            implied["folds"] = KDRP_FOLDS
    if "frozen" in changes and not changed([Design()], {"frozen": changes["frozen"]})[0].frozen:
        implied["subject"] = False
    if "steps" in changes:
        implied["epochs"] = 0
    if "epochs" in changes:
        implied["steps"] = 1
    if "side" in changes and not name.startswith("paper"):
        implied["long_side"] = changes["side"]
    recipe = Recipe(*changed(list(vars(RECIPES[name]).values()), implied | dict(changes)))
    methods_in(recipe.inference.keypoints)
    if recipe.design.subject and not recipe.design.frozen:
        raise ZoomscoutError("subject=true needs a frozen backbone")
    design = recipe.design
    if design.scenes and (design.frozen or not design.neck or design.proposer in USUAL_COUNTS):
        raise ZoomscoutError("large scenes need aznet or rpn, a neck, and a backbone that learns")
    if recipe.schedule.folds == 1:
        raise ZoomscoutError("folds must be 0, for no cross-validation, or 2 or more")
    return recipe
