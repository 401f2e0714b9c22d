"""The proposers that read pixels, and need no training."""

from zoomscout.networks.design import Inference
from zoomscout.proposals import kdrp, selective
from zoomscout.proposals.base import Proposer
from zoomscout.proposals.keypoints import methods_in

USUAL_COUNTS = {"kdrp": kdrp.COUNT, "random": kdrp.COUNT, "selective": selective.COUNT}


def flat_proposer(name: str, inference: Inference) -> Proposer:
    if name == "selective":
        return selective.selective_search
    methods = methods_in(inference.keypoints) if name == "kdrp" else []
    return kdrp.KDRP(methods, inference.variants, inference.region_seed)
