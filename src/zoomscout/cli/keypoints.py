"""`zoomscout keypoints`."""

from typing import Annotated

from typer import Option

from zoomscout.cli import flags
from zoomscout.cli.terminal import phase_bar, tell
from zoomscout.options import DEFAULT_KEYPOINTS


def keypoints(
    dataset: flags.Dataset,
    split: flags.TrainingSplit = None,
    count: Annotated[int, Option(help="Regions an image.")] = 2250,
    images: Annotated[int, Option(help="How many of the images to try.")] = 200,
) -> None:
    """Choose KDRP's keypoint methods by cross-validation, and print them."""
    from zoomscout.keypoint_choice import choose_keypoints

    with phase_bar() as report:
        choice = choose_keypoints(
            dataset, split=split, count=count, images=images, on_progress=report
        )
    tell(f"The folds chose: {', '.join(choice.by_fold)}.")
    tell(
        f"Recall on {choice.images} images: {choice.recall:.3f} on the folds held out, "
        f"{choice.default_recall:.3f} with {DEFAULT_KEYPOINTS}, and "
        f"{choice.random_recall:.3f} with no keypoints at all."
    )
    tell(f"To train with the best: --proposer kdrp --set keypoints={choice.keypoints}")
    print(choice.keypoints)
