"""`--zoom auto`: search whole images until a cue has earned trust, then skip and audit."""

import math
from dataclasses import dataclass

import numpy as np

from zoomscout.auto.appearance import Appearance, appearance_of
from zoomscout.auto.drift import Drift
from zoomscout.auto.evidence import Estimate, Evidence
from zoomscout.auto.trials import Examiner, dearest_trial
from zoomscout.cues.hints import REACHES, search_hints
from zoomscout.cues.sweep import Sweep
from zoomscout.cues.tiles import divide_full, search_tiles
from zoomscout.detections import Detections
from zoomscout.search.merge import merge
from zoomscout.search.scan import Scan

TRIAL_SHARE = 0.11  # of the cost of tiling: the most that is spent on scoring the cue
AUDIT_SHARE = 0.04  # of the tiles
CLEAN_RUN = 3  # catches in a row that make an audit clean
CLASS_WAIT = 3  # images searched whole after a class was found and could not be tested
WORTHWHILE, REST = 0.85, 8  # after skipping cost this share of tiling, tile this many images


@dataclass(frozen=True)
class Verdict:
    """`estimate` is the cue's recall, if the image was left to it.

    `failed` says that the cue lost its trust here; `catches` counts trials that it passed.
    """

    found: Detections
    estimate: Estimate | None = None
    failed: bool = False
    catches: int = 0


class Auto:
    """`floor` is the lowest score returned; only boxes from `min_score` up are evidence."""

    def __init__(self, recall: float, min_score: float, floor: float, evidence: Evidence):
        self.recall, self.min_score, self.floor, self.evidence = recall, min_score, floor, evidence
        self._random = np.random.default_rng(0)
        self._drift = Drift()
        self._allowance = self._audit_debt = 0.0
        self._resting = self._waiting = 0
        self._last_skip: tuple[int, Appearance] | None = None  # its reach, and on what

    def search(self, scan: Scan, sweep: Sweep) -> Verdict:
        layout = scan.layout
        scan.overview()
        if not layout.tiles or self._resting:
            self._resting = max(0, self._resting - 1)
            return self._without_trials(scan, sweep)
        appearance = appearance_of(scan)
        reach = self._trusted_reach(self.evidence.like(appearance))
        waiting, self._waiting = self._waiting, max(0, self._waiting - 1)
        if reach is not None and not waiting:
            return self._skip(scan, appearance, reach, sweep)
        if scan.pixels_left() < layout.cost(*layout.tiles):
            return self._without_trials(scan, sweep)
        return self._calibrate(scan, appearance)

    def _trusted_reach(self, evidence: Evidence) -> int | None:
        """The cheapest that the evidence supports, and that has not just missed."""
        for reach in range(len(REACHES)):
            clean = all(trial.caught(reach) for trial in evidence.trials[-CLEAN_RUN:])
            if clean and evidence.supports(reach, self.recall):
                return reach
        return None

    def _without_trials(self, scan: Scan, sweep: Sweep) -> Verdict:
        if scan.pixels_left() < scan.layout.cost(*scan.layout.tiles):
            search_hints(scan, also=[*sweep.survey(scan), *sweep.tiles(scan)])
        else:
            search_tiles(scan)
        return Verdict(scan.merged(self.floor))

    def _calibrate(self, scan: Scan, appearance: Appearance) -> Verdict:
        search_tiles(scan)
        found, layout, cut_short = scan.merged(self.floor), scan.layout, scan.cut_short
        confident = found[found.scores >= self.min_score]
        self._drift.learn(confident)
        # What is not spent carries over only far enough to pay for one trial.
        carried = min(self._allowance, dearest_trial(layout))
        allowance, before = carried + TRIAL_SHARE * layout.tiling_cost, layout.cost(*scan.looks)
        trials = self._examine(scan, appearance, confident, allowance)
        self._allowance = allowance - (layout.cost(*scan.looks) - before)
        scan.cut_short = cut_short  # an unfinished trial takes nothing from the result
        return self._judge(found, trials)

    def _skip(self, scan: Scan, appearance: Appearance, reach: int, sweep: Sweep) -> Verdict:
        layout, self._last_skip = scan.layout, (reach, appearance)
        search_hints(scan, REACHES[reach], sweep.survey(scan))
        trials = self._audit(scan, appearance)
        found = scan.merged(self.floor)
        if layout.cost(*scan.looks) > WORTHWHILE * layout.tiling_cost:
            self._resting = REST
        verdict = self._judge(found, trials)
        if scan.cut_short:
            return verdict
        drifted = self._drift.alarmed_by(found[found.scores >= self.min_score])
        if verdict.failed or drifted or verdict.catches < len(trials):
            whole = self._calibrate(scan, appearance)
            return Verdict(whole.found, None, verdict.failed or whole.failed, whole.catches)
        return Verdict(found, self.evidence.like(appearance).estimate(reach), False, len(trials))

    def _audit(self, scan: Scan, appearance: Appearance) -> Evidence:
        """Tiles drawn from the whole image, so that their objects are a fair sample."""
        tiles = scan.layout.tiles
        self._audit_debt += AUDIT_SHARE * len(tiles)
        count = math.ceil(self._audit_debt)
        self._audit_debt -= count
        drawn = [tiles[index] for index in self._random.choice(len(tiles), count, replace=False)]
        scan.run(drawn, divide_full)
        looks = [scan.looks[tile] for tile in drawn if tile in scan.looks]
        found = merge(looks, scan.layout.size, self.min_score) if looks else Detections()
        return self._examine(scan, appearance, found, TRIAL_SHARE * 2 * scan.layout.tiling_cost)

    def _examine(
        self, scan: Scan, appearance: Appearance, found: Detections, allowance: float
    ) -> Evidence:
        examiner = Examiner(scan, appearance, self.evidence.like(appearance), self.min_score)
        trials = examiner.examine(found, self._random, allowance)
        if examiner.untested:
            self._waiting = CLASS_WAIT
        return trials

    def _judge(self, found: Detections, trials: Evidence) -> Verdict:
        """Add the trials, and see whether the grounds for the last skipping still stand."""
        self.evidence = self.evidence.merge(trials)
        if not self._last_skip:
            return Verdict(found)
        reach, appearance = self._last_skip
        caught = [trial.caught(reach) for trial in trials.like(appearance).trials]
        if all(caught):
            return Verdict(found, catches=len(caught))
        outdated = self.evidence.like(appearance).outdated(reach, self.recall)
        self.evidence = self.evidence.without(outdated)
        failed = bool(outdated) or self.evidence.like(appearance).refutes(reach, self.recall)
        if failed:
            self._last_skip = None
        return Verdict(found, failed=failed)
