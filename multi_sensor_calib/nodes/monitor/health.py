"""The state of one result in force, from its age and from what the drift checks have found."""

from dataclasses import dataclass

from ...model.change import Check
from ...model.history import Record
from ...model.stamps import DAY_NS, SECOND_NS, date_text

FINE, EXPIRING, EXPIRED, DRIFTED, NO_DATA = "fine", "expiring", "expired", "drifted", "no data"
STATES_TOPIC = "monitor/states"
EXPIRING_SHARE = 0.1  # a result is expiring once less than this share of its lifetime is left
CONFIRMATION_LASTS_NS = 3600 * SECOND_NS  # after so long with only unsure checks, a result is no longer called fine


@dataclass
class Health:
    record: Record
    verdict: Check | None = None  # the last check that was sure: an unsure one neither raises an alarm nor ends one
    verdict_ns: int = 0
    unsure_reason: str = "it has not been checked yet"  # why the checks since the verdict were unsure
    no_data_reason: str = ""
    replacement: str = ""  # what has come of calibrating again
    recalibrate_at: float = 0.0  # on the steady clock

    def add_check(self, check: Check, now_ns: int) -> None:
        if check.state == "unsure":
            self.unsure_reason = check.message
        else:
            self.verdict = check
            self.verdict_ns = now_ns
            self.unsure_reason = ""

    def state(self, now_ns: int) -> tuple[str, str]:
        """Return the gravest state that holds, and its explanation."""
        expires_ns = self.record.expires_ns
        lifetime_ns = expires_ns - self.record.result.stamp_ns
        verdict = self.verdict
        no_data_suffix = f"; also no data: {self.no_data_reason}" if self.no_data_reason else ""
        if verdict and verdict.state == "drifted":
            return DRIFTED, verdict.message + no_data_suffix
        if self.record.expired or now_ns >= expires_ns:
            return EXPIRED, f"since {date_text(expires_ns)}; calibrate again{no_data_suffix}"
        if expires_ns - now_ns < EXPIRING_SHARE * lifetime_ns:
            return EXPIRING, f"on {date_text(expires_ns)}; calibrate again before then{no_data_suffix}"
        if self.no_data_reason:
            return NO_DATA, self.no_data_reason
        if verdict is None or (self.unsure_reason and now_ns - self.verdict_ns > CONFIRMATION_LASTS_NS):
            return NO_DATA, self.unsure_reason
        return FINE, verdict.message

    def values(self, now_ns: int) -> dict[str, str]:
        """Return the keys and values of the diagnostic status, without the empty ones."""
        values = {
            "result_id": str(self.record.result_id),
            "expires": date_text(self.record.expires_ns),
            "days_left": f"{(self.record.expires_ns - now_ns) / DAY_NS:.1f}",
            "last_verdict": date_text(self.verdict_ns) if self.verdict else "",
            "unsure": self.unsure_reason,
            "replacement": self.replacement,
        }
        if self.verdict and self.verdict.change:
            change = self.verdict.change
            values |= {"change_deg": f"{change.rotation_deg:.3f}", "change_m": f"{change.translation_m:.3f}"}
        return {key: value for key, value in values.items() if value}
