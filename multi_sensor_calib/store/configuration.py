"""The rig, and the configuration of each pair: what rig.yaml implies, unless the pair was set or deleted."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..formats.documents import MAX_YAML_BYTES
from ..formats.rig_file import parse_rig, read_rig, rig_text
from ..model.config import Config
from ..model.errors import InputError, ServiceError, require
from ..model.keys import Pair
from ..model.lens import Intrinsics
from ..model.overlay import overlaid
from ..model.rig import Rig
from ..model.stamps import now_ns
from . import format_1
from .files import write_atomically, writing
from .journal import Journal, key_of

NO_RIG = Rig({}, {})


@dataclass(frozen=True, eq=False)
class ConfigEdit:
    """A stored change to one pair's configuration: it was set to this, or deleted."""

    config: Config
    deleted: bool


class Configuration:
    """The store's rig and configurations.

    `observed_rig` is the one that the running SDAU reports. It fills in what rig.yaml leaves out, and is not stored.
    """

    def __init__(self, folder: Path) -> None:
        self.observed_rig = NO_RIG
        self._observed_ns = 0
        self._folder = folder
        self._file = folder / "rig.yaml"
        self._edits = Journal(folder / "configs", ConfigEdit, format_1.config_edit)
        self._stored: Rig | None = None
        self._version: tuple[int, ...] | None = None
        self._problem = ""

    def observe(self, rig: Rig) -> None:
        """Take note of the rig that the SDAU reports."""
        self.observed_rig = rig
        self._observed_ns = time.time_ns()

    def stored_rig(self) -> Rig:
        """Return the rig in rig.yaml or, while that file has a mistake, the last one that this process could read."""
        version = self._file_version()
        if version != self._version:
            self._version = version
            self._problem = ""
            try:
                self._stored = read_rig(self._file) if version else NO_RIG
            except InputError as error:
                self._problem = f"the store's rig cannot be used, and is left as it is: {error}"
        if self._stored is None:
            raise ServiceError("storage", self._problem)
        return self._stored

    def rig(self) -> Rig:
        """Return the stored rig, completed from the observed one."""
        stored = self.stored_rig()
        if stored is NO_RIG:
            return self.observed_rig
        sensors = stored.sensors
        for key, observed in self.observed_rig.sensors.items():
            sensors[key] = overlaid(observed, sensors[key]) if key in sensors else observed
        return replace(
            stored.with_sensors(sensors),
            vehicle_id=stored.vehicle_id or self.observed_rig.vehicle_id,
            mount_tolerance=stored.mount_tolerance or self.observed_rig.mount_tolerance,
        )

    def set_rig(self, rig: Rig) -> None:
        """Store a rig. The rig.yaml that it replaces is kept, byte for byte, in old_rigs/."""
        require(rig.sensors, "the rig has no sensors")
        with writing(self._folder):
            self._replace_rig(_checked_text(rig))

    def keep_observed_rig(self) -> None:
        """Write the rig that the SDAU reports to old_rigs/, before a driver's intrinsics are replaced."""
        with writing(self._folder):
            self._keep(rig_text(self.observed_rig).encode())

    def replace_intrinsics(self, camera_id: str, intrinsics: Intrinsics | None) -> None:
        """Store the rig with these intrinsics, if it gives any for the camera."""
        rig = self.stored_rig()
        if camera_id in rig.cameras and rig.cameras[camera_id].intrinsics:
            camera = replace(rig.cameras[camera_id], intrinsics=intrinsics)
            self.set_rig(replace(rig, cameras={**rig.cameras, camera_id: camera}))

    def adopt(self, rig: Rig) -> None:
        """Store a rig given at start-up, unless the last start did: a restart must not undo what was set since."""
        text = _checked_text(rig)
        last_adopted = self._folder / ".adopted_rig.yaml"
        with suppress(OSError):
            if self._file.exists() and last_adopted.read_bytes() == text:
                return
        with writing(self._folder):
            self._replace_rig(text)
            write_atomically(last_adopted, text)

    def use_unstored(self, rig: Rig) -> None:
        """Use this rig in place of rig.yaml, in this process only, until that file changes."""
        self._stored = rig
        self._version = self._file_version()

    def configs(self) -> dict[Pair, Config]:
        """Return each pair's configuration: what the rig implies, unless the pair was set or deleted."""
        rig = self.rig()
        changed_ns = self._version[0] if self._version else self._observed_ns
        configs = {key_of(*config.pair): config for config in _implied_configs(rig, changed_ns)}
        for key, entry in self._edits.latest().items():
            try:
                edit = self._edits.load(entry)
            except ServiceError:  # the pair's settings are unknown, and those of the rig might be laxer
                configs.pop(key, None)
                continue
            if rig.vehicle_id and edit.config.vehicle_id not in ("", rig.vehicle_id):
                continue  # the edit was made for another vehicle
            if edit.deleted:
                configs.pop(key, None)
            else:
                configs[key] = replace(edit.config, vehicle_id=rig.vehicle_id or edit.config.vehicle_id)
        return {config.pair: config for config in configs.values()}

    def set_config(self, config: Config) -> Config:
        """Store one pair's configuration, and return it as stored."""
        with writing(self._folder):
            vehicle_id = self.rig().vehicle_id or config.vehicle_id
            require(config.vehicle_id in ("", vehicle_id), f"vehicle_id must be the rig's, {vehicle_id!r}, or empty")
            return self.append_edit(replace(config, vehicle_id=vehicle_id), deleted=False)

    def append_edit(self, config: Config, deleted: bool) -> Config:
        """Store an edit, stamped with the present time. The caller must hold `writing`."""
        config = replace(config, stamp_ns=now_ns())
        self._edits.append(key_of(*config.pair), ConfigEdit(config, deleted))
        return config

    def problems(self) -> list[str]:
        """Return a message for each file of the present configuration that cannot be used."""
        with suppress(ServiceError):
            self.stored_rig()
        rig_problems = [self._problem] if self._problem else []
        return rig_problems + self._edits.problems(self._edits.latest().values())

    def _file_version(self) -> tuple[int, ...]:
        """Return values that change whenever rig.yaml does, its modification time first, or () if it is absent."""
        try:
            status = self._file.stat()
        except OSError:
            return ()
        return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino

    def _replace_rig(self, text: bytes) -> None:
        if self._file.exists():
            old = self._file.read_bytes()
            if old == text:
                return
            self._keep(old)
        write_atomically(self._file, text)

    def _keep(self, text: bytes) -> None:
        write_atomically(self._folder / "old_rigs" / f"{time.time_ns()}.yaml", text)


def _checked_text(rig: Rig) -> bytes:
    """Return a rig's rig.yaml, or raise InputError if that could not be read back and used."""
    text = rig_text(rig).encode()
    require(len(text) <= MAX_YAML_BYTES, f"the rig is over the limit of {MAX_YAML_BYTES >> 10} KiB")
    _implied_configs(parse_rig(text), 0)
    return text


def _implied_configs(rig: Rig, stamp_ns: int) -> list[Config]:
    """Return a configuration for every other sensor against the root LiDAR."""
    if not rig.lidars:
        return []
    return [
        Config(
            lidar_id=rig.root,
            child_id=child.id,
            type=child.kind.pair_type,
            time_to_live=rig.time_to_live,
            stamp_ns=stamp_ns,
            vehicle_id=rig.vehicle_id,
            settings=rig.settings,
            hint=rig.hint(rig.root, child),
        )
        for child in rig.children
    ]
