"""One camera against one LiDAR: search, refine, and say what stands in the way of a pass."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...model.bounds import NORMAL_95
from ...model.lens import Intrinsics
from ...model.pose import distance, retract
from ...model.result import Profile
from ...model.rig import Settings
from ..estimate import Estimate
from . import advice
from .features.image_edges import COARSE
from .reading import Reader
from .refine.final import Refined, refine
from .score.pairing import Candidate, Pairing
from .search.finding import Finding
from .search.staged import search
from .search.stages import all_stages, at_hint, usual_mounts
from .wrong_lens import contradiction, nearby_lens, other_lenses

METHOD = "scene"
# At a hint few wrong poses are seen, so the lead over them must be larger.
HINT_SIGNIFICANCE, HINT_LEAD = 9.0, 2.0
HINT_REACH_M = 0.6
FRAMES_PER_OTHER_LENS, STARTS_PER_OTHER_LENS = 4, 24
LENS_SIGNIFICANCE = 11.0  # the right lens gives 12 to 25; in a narrow overlap, a wrong one reaches 8 by chance
LENS_GAIN = 1.08  # a focal length 2% off costs about a tenth of the score
PROFILE_MARGIN, PROFILE_EDGES = np.radians(3), 3000
PROFILE_DEG, PROFILE_M = np.linspace(-2, 2, 13), np.linspace(-0.6, 0.6, 13)


@dataclass(frozen=True, eq=False)
class CameraTask:
    """`announce` is called with what is being done, and may raise to cancel."""

    camera_id: str
    hint: np.ndarray | None
    settings: Settings
    announce: Callable[[str], None]

    def at_hint(self, reader: Reader) -> Estimate | None:
        """The estimate, if the camera is plainly at or near its hint."""
        pairing = reader.pairing(self.camera_id)
        if isinstance(pairing, str) or self.hint is None:
            return None
        finding = search(pairing, at_hint(pairing, self.hint), self.hint, self.announce)
        if finding is None or finding.significance < HINT_SIGNIFICANCE or finding.lead < HINT_LEAD:
            return None
        if distance(finding.best.pose, self.hint)[1] > HINT_REACH_M:  # on a ridge, which may hold a higher peak
            return None
        return self._concluded(reader, pairing, finding)

    def anywhere(self, reader: Reader) -> Estimate:
        self.announce("reading images")
        pairing = reader.pairing(self.camera_id)
        if isinstance(pairing, str):
            return Estimate(METHOD, objection=pairing, final=True)
        blank = advice.blankness(pairing)
        finding = None if blank else search(pairing, all_stages(pairing, self.hint), self.hint, self.announce)
        if finding is None:
            return Estimate(METHOD, objection=blank or advice.no_match(pairing), frames_used=pairing.frame_names)
        return self._concluded(reader, pairing, finding)

    def _concluded(self, reader: Reader, pairing: Pairing, finding: Finding) -> Estimate:
        self.announce("refining")
        try:
            refined = refine(pairing, finding, self.hint, self.settings.sync_tolerance)
            wrong_lens = self._lens_objection(reader, pairing, finding, refined)
        except np.linalg.LinAlgError:  # a handful of edges, which hold no pose
            return Estimate(METHOD, objection=advice.no_match(pairing), frames_used=pairing.frame_names)
        # Unless the scans say when their points were measured, the offset is from an instant that nobody can name.
        shown = refined.offset_sigma is not None and pairing.motion.is_certain(refined.candidate.timing)
        return Estimate(
            METHOD,
            refined.candidate.pose,
            refined.covariance,
            objection=wrong_lens or ("" if finding.clear else advice.no_match(pairing)),
            advice=advice.weakness(pairing, refined, self.settings),
            final=bool(wrong_lens),
            assumptions=advice.assumptions(pairing, refined, self.settings),
            time_offset_s=float(refined.candidate.timing.offset) if shown else None,
            time_offset_bound_s=NORMAL_95 * (refined.offset_sigma or 0) if shown else None,
            frames_used=pairing.frame_names,
            profiles=_profiles(pairing, refined.candidate),
        )

    def _lens_objection(self, reader: Reader, pairing: Pairing, finding: Finding, refined: Refined) -> str:
        given = pairing.images.lens
        if finding.clear:
            nearby = nearby_lens(pairing, refined.candidate)
            found = nearby and self._with_lens(
                reader, given, nearby, refined.candidate.pose, LENS_GAIN * finding.best.score
            )
            return found or contradiction(given, given, refined)
        return next(filter(None, (self._with_lens(reader, given, lens, self.hint) for lens in other_lenses(given))), "")

    def _with_lens(
        self, reader: Reader, given: Intrinsics, lens: Intrinsics, near: np.ndarray | None, least_score: float = 0
    ) -> str:
        """The objection to the given intrinsics, if the camera is surely found with this other lens."""
        pairing = reader.pairing(self.camera_id, lens, None if near is not None else FRAMES_PER_OTHER_LENS)
        if isinstance(pairing, str):
            return ""
        plan = usual_mounts(pairing, STARTS_PER_OTHER_LENS) if near is None else at_hint(pairing, near)
        finding = search(pairing, plan, near, lambda _: self.announce("trying other intrinsics"))
        if finding is None or not finding.sure or finding.best.score < least_score:
            return ""
        if near is None and (finding.lead < HINT_LEAD or finding.significance < LENS_SIGNIFICANCE):
            return ""
        return contradiction(given, lens, refine(pairing, finding, near, self.settings.sync_tolerance))


def _profiles(pairing: Pairing, candidate: Candidate) -> tuple[Profile, ...]:
    offsets = [PROFILE_DEG] * 3 + [PROFILE_M] * 3
    steps = [
        axis * offset
        for axis, some in zip(np.diag([np.pi / 180] * 3 + [1] * 3), offsets, strict=True)
        for offset in some
    ]
    match = pairing.match(COARSE, candidate.timing).near(candidate.pose, PROFILE_MARGIN).thinned(PROFILE_EDGES)
    scores = np.array([peak.score for peak in match.climb([retract(candidate.pose, step) for step in steps], 0)])
    shares = (scores / max(scores.max(), 1e-9)).reshape(6, -1).round(3)
    return tuple(
        Profile(tuple(some.round(3).tolist()), tuple(row.tolist())) for some, row in zip(offsets, shares, strict=True)
    )
