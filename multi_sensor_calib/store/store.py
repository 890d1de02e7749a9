"""Every result, and which of them are in force."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..model.change import Change, change_between
from ..model.config import Config
from ..model.errors import InputError, ServiceError, require
from ..model.history import Receipt, Record
from ..model.keys import ANY_PAIR, Pair
from ..model.result import Result
from ..model.rig import Rig
from ..model.stamps import date_text
from . import format_1
from .configuration import Configuration
from .files import writing
from .journal import Journal, JournalEntry, key_of
from .rules import Rules


def default_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "multi_sensor_calib"


@dataclass(frozen=True)
class Activation:
    """A stored note that a result was put into force. The latest for a pair and vehicle is the one that counts."""

    result_id: int  # zero if the pair's result was taken out of force
    stamp_ns: int


class Store:
    """The results and configuration in one folder.

    Every query reads the files afresh, so several processes may share the folder. Opening cannot fail.
    """

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self.configuration = Configuration(self.folder)
        self._results = Journal(self.folder / "results", Result, format_1.result)
        self._activations = Journal(self.folder / "applied", Activation, format_1.activation)

    def add(self, results: Iterable[Result], apply: bool = False) -> list[Receipt]:
        """Store results. One that passes comes into force if none is, if that one has expired, or with `apply`."""
        with writing(self.folder):
            return [self._add(result, apply) for result in results]

    def apply(self, result_id: int) -> Receipt:
        """Put a stored result into force, whether it is newer than the one in force or older."""
        self._entry(result_id)  # so that a mistyped folder is not made
        with writing(self.folder):
            entry = self._entry(result_id)
            rules = Rules(self.configuration)
            result = self._results.load(entry)
            reason = rules.rejection_reason(result)
            require(not reason, f"result {result_id} cannot come into force: {reason}")
            return self._decide(entry, result, rules, apply=True)

    def with_new_intrinsics(self, result_id: int) -> Result:
        """Return a result that estimated its intrinsics, and that could come into force once the camera has them."""
        result = self.result(result_id)
        reason = Rules(self.configuration).rejection_reason(result, checks_intrinsics=False)
        require(not reason, f"result {result_id} cannot come into force: {reason}")
        require(
            result.has_new_intrinsics, f"result {result_id} has no new intrinsics: apply it without set_camera_info"
        )
        return result

    def delete_config(self, pair: Pair) -> None:
        """Delete a pair's configuration. Its result goes out of force, and stays in the history."""
        with writing(self.folder):
            config = self.configuration.configs().get(pair)
            record = self.in_force().get(pair)
            if not config and not record:
                raise ServiceError("not_found", f"there is no configuration of {pair}")
            if record:
                self._activate(_key(record.result), result_id=0)
            if config:
                self.configuration.append_edit(config, deleted=True)

    def configs(self) -> list[Config]:
        """Return the configurations, each with its result in force as the hint unless a later hint was configured."""
        configs = self.configuration.configs()
        for pair, record in self.in_force().items():
            config = configs.get(pair)
            if config and (config.hint is None or config.stamp_ns < record.result.stamp_ns):
                configs[pair] = replace(config, hint=record.result.extrinsic)
        return list(configs.values())

    def rig(self) -> Rig:
        """Return the rig with the hints of the configurations."""
        rig = self.configuration.rig()
        root = next(iter(rig.lidars), None)
        return rig.with_hints({config.pair.child: config.hint for config in self.configs() if config.lidar_id == root})

    def in_force(self) -> dict[Pair, Record]:
        return self._in_force(Rules(self.configuration))

    def result_in_force(self, pair: Pair) -> Record:
        """Return the pair's result in force, or raise a ServiceError that says why there is none."""
        record = self.in_force().get(pair)
        if record:
            return record
        latest = self.history(pair, limit=1)
        causes = [f"of result {record.result_id}, the latest: {record.note}" for record in latest]
        message = "; ".join([f"no result is in force for {pair}", *causes, *self.problems()])
        raise ServiceError("not_found", message)

    def history(self, wanted: Pair = ANY_PAIR, limit: int = 0) -> list[Record]:
        """Return the matching results, oldest first; with a `limit`, only that many of the latest.

        Damaged files are left out, and `problems` lists them.
        """
        rules = Rules(self.configuration)
        in_force = self._in_force(rules)
        records = []
        for entry in reversed(self._results.entries()):
            with suppress(ServiceError):
                result = self._results.load(entry)
                if wanted.matches(result.pair):
                    records.append(rules.record(entry.number, result, in_force.get(result.pair)))
            if limit and len(records) == limit:
                break
        return records[::-1]

    def result(self, result_id: int) -> Result:
        return self._results.load(self._entry(result_id))

    def compare(self, from_id: int, to_id: int) -> Change:
        return change_between(self.result(from_id), self.result(to_id))

    def problems(self, whole_history: bool = False) -> list[str]:
        """Return a message for each unusable file that bears on what is in force or, if asked, on the whole history."""
        results = set(self._applied())
        if whole_history:
            results.update(self._results.entries())
        return [
            *self.configuration.problems(),
            *self._activations.problems(self._activations.latest().values()),
            *self._results.problems(sorted(results)),
        ]

    def _entry(self, result_id: int) -> JournalEntry:
        for entry in self._results.entries():
            if entry.number == result_id:
                return entry
        raise ServiceError("not_found", f"the store {self.folder} has no result {result_id}")

    def _applied(self) -> list[JournalEntry]:
        """Return the result that was last applied for each pair and vehicle.

        If the latest activation is damaged there is none: an earlier result may have been replaced for being wrong.
        """
        applied = []
        for key, entry in self._activations.latest().items():
            with suppress(ServiceError):
                applied.append(JournalEntry(self._activations.load(entry).result_id, key))
        return sorted(entry for entry in applied if entry.number)

    def _in_force(self, rules: Rules) -> dict[Pair, Record]:
        records = {}
        for entry in self._applied():
            with suppress(ServiceError):
                result = self._results.load(entry)
                if not rules.rejection_reason(result):
                    records[result.pair] = rules.record_in_force(entry.number, result)
        return records

    def _add(self, result: Result, apply: bool) -> Receipt:
        require(result.stamp_ns > 0, "timestamp must be the time of the solve, from which time_to_live counts")
        # The id of an applied result is never given again, even if its file has been removed.
        highest_applied = max((entry.number for entry in self._applied()), default=0)
        entry = self._results.append(_key(result), result, after=highest_applied)
        return self._decide(entry, result, Rules(self.configuration), apply)

    def _decide(self, entry: JournalEntry, result: Result, rules: Rules, apply: bool) -> Receipt:
        """Put a stored result into force if the rules allow it, and return its receipt."""
        current = self._in_force(rules).get(result.pair)
        reason = rules.rejection_reason(result)
        change = None
        if current:
            with suppress(InputError):  # a failure may have no estimate to compare
                change = change_between(current.result, result)
            may_replace = apply or current.expired
            if not reason and not may_replace:
                until = date_text(current.expires_ns)
                reason = f"result {current.result_id} is in force until {until}: apply {entry.number} to replace it"
        if not reason:
            self._activate(entry.key, entry.number)
        previous_id = current.result_id if current else 0
        return Receipt(entry.number, applied=not reason, message=reason, previous_id=previous_id, change=change)

    def _activate(self, key: str, result_id: int) -> None:
        self._activations.append(key, Activation(result_id, time.time_ns()))


def _key(result: Result) -> str:
    return key_of(*result.pair, result.vehicle_id)
