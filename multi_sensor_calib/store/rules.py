"""Whether a result may be in force on this vehicle, and until when."""

import time

from ..model.config import Config
from ..model.errors import InputError, ServiceError
from ..model.history import Record
from ..model.keys import Pair
from ..model.lens import Intrinsics
from ..model.result import Result
from ..model.rig import Rig
from ..model.stamps import DAY_NS
from .configuration import NO_RIG, Configuration


class Rules:
    """Judges results by a snapshot of the configuration and the clock."""

    def __init__(self, configuration: Configuration) -> None:
        self._now_ns = time.time_ns()
        self._observed_rig = configuration.observed_rig
        self._rig = NO_RIG
        self._configs: dict[Pair, Config] = {}
        self._configuration_error = ""
        try:
            self._rig, self._configs = configuration.rig(), configuration.configs()
        except (ServiceError, InputError) as error:
            self._configuration_error = str(error)

    def rejection_reason(self, result: Result, checks_intrinsics: bool = True) -> str:
        """Return why the result cannot be in force with this configuration, or an empty string if it can."""
        if not result.passed:
            return "the calibration failed"
        if self._configuration_error:
            return self._configuration_error
        vehicle_id = self._config_or_rig(result).vehicle_id
        if result.vehicle_id != vehicle_id:
            return f"it is for the vehicle_id {result.vehicle_id!r}, and the configuration's is {vehicle_id!r}"
        return self._intrinsics_conflict(result) if checks_intrinsics else ""

    def _intrinsics_conflict(self, result: Result) -> str:
        """Return why the result's intrinsics are not known to be the camera's, if they are not."""
        sources = {"the rig gives": self._rig, "the SDAU reports": self._observed_rig}
        known = {source: lens for source, rig in sources.items() if (lens := _known_intrinsics(result, rig))}
        differing = [source for source, lens in known.items() if _intrinsics_differ(result.intrinsics, lens)]
        if result.has_new_intrinsics and (differing or not known):
            return (
                f"camera {result.child_id!r} does not report its new intrinsics yet: apply it with set_camera_info, or "
                "give them to the driver and the rig"
            )
        if differing:
            return f"it was made with other intrinsics than {differing[0]} for camera {result.child_id!r}"
        return ""

    def record_in_force(self, result_id: int, result: Result) -> Record:
        return self._record(result_id, result, in_force=True)

    def record(self, result_id: int, result: Result, in_force: Record | None) -> Record:
        """Return a result with its status, given the record that is in force for the same pair."""
        if in_force and in_force.result_id == result_id:
            return in_force
        note = self.rejection_reason(result)
        if not note:
            note = f"result {in_force.result_id} is in force" if in_force else "it is not applied"
        return self._record(result_id, result, in_force=False, note=note)

    def _record(self, result_id: int, result: Result, in_force: bool, note: str = "") -> Record:
        expires_ns = result.stamp_ns + self._config_or_rig(result).time_to_live * DAY_NS
        return Record(result_id, result, in_force, self._now_ns >= expires_ns, expires_ns, note)

    def _config_or_rig(self, result: Result) -> Config | Rig:
        return self._configs.get(result.pair, self._rig)


def _known_intrinsics(result: Result, rig: Rig) -> Intrinsics | None:
    camera = rig.cameras.get(result.child_id) if result.pair.child.is_camera else None
    return camera.intrinsics if camera and camera.intrinsics and camera.intrinsics.is_calibrated else None


def _intrinsics_differ(used: Intrinsics | None, known: Intrinsics) -> bool:
    """Return whether a result's intrinsics are neither the camera's nor those of its undistorted images."""
    return used is not None and not used.matches(known) and not used.matches(known.as_plumb_bob())
