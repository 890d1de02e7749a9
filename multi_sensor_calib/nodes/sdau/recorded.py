"""Takes frames from a recording."""

from dataclasses import replace

from ...formats.recording import open_recording
from .request import AcquiredFrames, FrameRequest, check_reply_size, load_with_velocities, requested_rig


class RecordedSource:
    def __init__(self, path: str, rig_file: str, start: str = "", end: str = "") -> None:
        self._recording = open_recording(path, rig_file or None, start or None, end or None)
        self._recording.select_streams(None, None)  # refuses a recording that is of no use
        self.rig = self._recording.rig
        self.notes = [*self._recording.notes, *self._recording.problems]

    def acquire(self, request: FrameRequest) -> AcquiredFrames:
        from ...compute.parallel import parallel_map

        rig = requested_rig(self.rig, request, self._recording.problems)
        frames = self._recording.frames(request.count, rig.cameras, rig.lidars)
        # The first frame is loaded alone, so that a request that is too large is refused quickly.
        first = replace(frames[0], images=dict(frames[0].images), scans=dict(frames[0].scans))
        check_reply_size(first, len(frames))
        return AcquiredFrames(rig, parallel_map(load_with_velocities, [first, *frames[1:]]), self.notes)
