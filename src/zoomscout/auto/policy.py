"""`--zoom auto`: search whole images until a cue has earned trust, then skip and audit."""

import math
from dataclasses import dataclass

import numpy as np

from zoomscout.auto.appearance import Appearance, appearance_of
from zoomscout.auto.candidates import Cue
from zoomscout.auto.drift import Drift
from zoomscout.auto.evidence import RECENT, SURPRISE, Estimate, Evidence, chance_of
from zoomscout.auto.trials import Examiner, dearest_trial
from zoomscout.cues.hints import search_hints
from zoomscout.cues.sweep import Sweep
from zoomscout.cues.tiles import divide_full, search_tiles
from zoomscout.detections import Detections
from zoomscout.search.merge import merge
from zoomscout.search.scan import Scan

TRIAL_SHARE = 0.11  # of the cost of tiling: the most that is spent on scoring the cue
SUSPICIOUS = 0.1  # the chance of an audit's misses, under which its image is searched whole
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
    unseen: float = 0.0  # for a frame; see Coverage


@dataclass(frozen=True)
class Case:
    """A cue, on images of one appearance."""

    cue: Cue
    appearance: Appearance

    def among(self, evidence: Evidence) -> Evidence:
        return evidence.like(self.appearance, self.cue.name)


class Auto:
    """`floor` is the lowest score returned; only boxes from `min_score` up are evidence.

    `cues` are tried in their order, so the cheapest goes first.
    """

    def __init__(
        self, cues: list[Cue], recall: float, min_score: float, floor: float, evidence: Evidence
    ):
        self.recall, self.min_score, self.floor, self.evidence = recall, min_score, floor, evidence
        self.cues = cues
        self._random = np.random.default_rng(0)
        self._drift = Drift()
        self._allowance = self._audit_debt = 0.0
        self._resting = self._waiting = self._own_trials = 0
        self._raster: tuple[str | None, Appearance] = None, ()
        self._last_skip: tuple[int, Case] | None = None  # its reach, and on what

    def adopt(self, cue: Cue, evidence: Evidence, drift: Drift) -> None:
        """A cheaper cue, with its trials and what their images usually held."""
        self.cues.insert(0, cue)
        if all(trial.cue != cue.name for trial in self.evidence.trials):  # else it is outdated
            self.evidence = self.evidence.merge(evidence)
        self._drift, self._resting = drift, 0

    def search(
        self, scan: Scan, sweep: Sweep, whole: bool = False, raster: str | None = None
    ) -> Verdict:
        """`whole` forbids skipping. `raster` names the one that this is a block of."""
        layout = scan.layout
        if not layout.tiles or self._resting:
            self._resting = max(0, self._resting - 1)
            return self._without_trials(scan, sweep)
        cases = self._cases(scan, raster)
        waiting, self._waiting = self._waiting, max(0, self._waiting - 1)
        for case in () if waiting or whole else cases:
            if (reach := self._trusted_reach(case)) is not None:
                return self._skip(scan, case, reach, sweep, cases)
        if not _can_tile(scan):
            return self._without_trials(scan, sweep)
        return self._calibrate(scan, cases)

    def _cases(self, scan: Scan, raster: str | None) -> list[Case]:
        """A raster's blocks are of one day and sensor, so they count as alike.

        Else empty ground of its own colour, which holds nothing to try, could never be skipped.
        """
        (known, appearance), own = self._raster, appearance_of(scan)
        options = [appearance, own] if raster and raster == known else [own]
        if raster != known:
            self._raster = raster, own
        cases = [[Case(cue, cue.kind_of(each)) for cue in self.cues] for each in options]
        trusted = (n for n, x in enumerate(cases) if {*map(self._trusted_reach, x)} - {None})
        chosen = next(trusted, 0) if len(options) > 1 else 0
        self._raster = raster, options[chosen]
        return cases[chosen]

    def _trusted_reach(self, case: Case) -> int | None:
        """The cheapest that the evidence supports, and that has not just missed.

        A raster's blocks come in no order, so there the last miss says no more than any other.
        """
        evidence = case.among(self.evidence)
        for reach in range(case.cue.reaches):
            clean = self._raster[0] or evidence.is_clean(reach)
            if clean and evidence.supports(reach, self.recall):
                return reach
        return None

    def _without_trials(self, scan: Scan, sweep: Sweep) -> Verdict:
        if _can_tile(scan):
            search_tiles(scan)
        else:
            search_hints(scan, also=[*sweep.survey(scan), *sweep.tiles(scan)])
        return Verdict(scan.merged(self.floor))

    def _calibrate(self, scan: Scan, cases: list[Case]) -> Verdict:
        search_tiles(scan)
        found, layout, cut_short = scan.merged(self.floor), scan.layout, scan.cut_short
        confident = found[found.scores >= self.min_score]
        self._drift.learn(confident)
        # What is not spent carries over only far enough to pay for one trial.
        carried = min(self._allowance, dearest_trial(layout))
        limit, trials = scan.spent + carried + TRIAL_SHARE * layout.tiling_cost, Evidence()
        for case in cases:
            trials = trials.merge(self._examine(scan, case, confident, limit - scan.spent))
        self._allowance = limit - scan.spent
        scan.cut_short = cut_short  # an unfinished trial takes nothing from the result
        return self._judge(found, trials)

    def _skip(self, scan: Scan, case: Case, reach: int, sweep: Sweep, cases: list[Case]) -> Verdict:
        self._last_skip = reach, case
        case.cue.search(scan, reach, sweep)
        trials = self._audit(scan, case)
        found = scan.merged(self.floor)
        if scan.spent > WORTHWHILE * scan.layout.tiling_cost:
            self._resting = 0 if self._raster[0] else REST
        verdict = self._judge(found, trials)
        if scan.cut_short:
            return verdict
        # What a raster holds varies with the ground, so fewer finds are no sign.
        confident = found[found.scores >= self.min_score]
        drifted = not self._raster[0] and self._drift.alarmed_by(confident)
        misses = sum(not trial.caught(reach) for trial in trials.trials)
        chance = chance_of(misses, len(trials), self.recall)
        if verdict.failed or drifted or chance < (SURPRISE if self._raster[0] else SUSPICIOUS):
            whole = self._calibrate(scan, cases)
            return Verdict(whole.found, None, verdict.failed or whole.failed, whole.catches)
        return Verdict(found, case.among(self.evidence).estimate(reach), False, verdict.catches)

    def _audit(self, scan: Scan, case: Case) -> Evidence:
        """Tiles drawn from the whole image, so that their objects are a fair sample."""
        tiles = scan.layout.tiles
        # Evidence from other images is checked sooner where each tile gives several trials.
        untried = self._own_trials < RECENT and len(scan.merged(self.min_score)) >= len(tiles)
        self._audit_debt += (TRIAL_SHARE if untried else case.cue.audit_share) * len(tiles)
        count = math.ceil(self._audit_debt)
        self._audit_debt -= count
        drawn = [tiles[index] for index in self._random.choice(len(tiles), count, replace=False)]
        scan.run(drawn, divide_full)
        looks = [scan.looks[tile] for tile in drawn if tile in scan.looks]
        found = merge(looks, scan.layout.size, self.min_score) if looks else Detections()
        return self._examine(scan, case, found, TRIAL_SHARE * 2 * scan.layout.tiling_cost)

    def _examine(self, scan: Scan, case: Case, found: Detections, allowance: float) -> Evidence:
        known = case.among(self.evidence)
        examiner = Examiner(scan, case.cue, case.appearance, known, self.min_score)
        trials = examiner.examine(found, self._random, allowance)
        if examiner.untested and case.cue is self.cues[0]:
            self._waiting = CLASS_WAIT
        return trials

    def _judge(self, found: Detections, trials: Evidence) -> Verdict:
        """Add the trials, and see whether the grounds for the last skipping still stand."""
        self.evidence = self.evidence.merge(trials)
        self._own_trials += len(trials)
        if not self._last_skip:
            return Verdict(found)
        reach, case = self._last_skip
        caught = [trial.caught(reach) for trial in case.among(trials).trials]
        if all(caught):
            return Verdict(found, catches=len(caught))
        shortest = RECENT if self._raster[0] else 1
        outdated = case.among(self.evidence).outdated(reach, self.recall, shortest)
        self.evidence = self.evidence.without(outdated)
        failed = bool(outdated) or case.among(self.evidence).refutes(reach, self.recall)
        if failed:
            self._last_skip = None
        return Verdict(found, failed=failed)


def _can_tile(scan: Scan) -> bool:
    scan.overview()  # which shows the pace
    return scan.pixels_left() >= scan.layout.cost(*scan.layout.tiles)
