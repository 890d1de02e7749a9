"""Ten 2-megapixel frames through the real bridge: base64 against the warm Python call, and plain JSON arrays."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from wire_system import running

from multi_sensor_calib.model.errors import ServiceError
from multi_sensor_calib.model.rig import Camera, Lidar, Rig
from multi_sensor_calib.nodes.convert import frame_of
from multi_sensor_calib.solve.calibrate import calibrate
from multi_sensor_calib.wire import documents
from multi_sensor_calib.wire.client import Client
from multi_sensor_calib.wire.sensor_tables import camera_table, lidar_table, read_camera, read_lidar

FRAMES, REPEATS = 10, 3


def quickest(*works: Callable[[], object]) -> list[float]:
    """Seconds for each. They take turns, so that a busy machine slows all alike."""
    best = [float("inf")] * len(works)
    for _ in range(REPEATS):
        for index, work in enumerate(works):
            started = time.perf_counter()
            work()
            best[index] = min(best[index], time.perf_counter() - started)
    return best


def main() -> None:
    with (
        running(FRAMES, (1920, 1080)) as system,
        Client(port=system.port) as packed,
        Client(port=system.port, array_encoding="json") as plain,
    ):
        [config] = packed.get_config()
        images, scans = packed.get_sensor_data(config, FRAMES)

        def write() -> list[bytes]:
            return [*documents.encode({"camera": [*map(camera_table, images)], "lidar": [*map(lidar_table, scans)]})]

        def read() -> object:
            tables = documents.decode(text)
            return [*map(read_camera, tables["camera"]), *map(read_lidar, tables["lidar"])]

        def deliver(client: Client) -> None:
            """The JCU gets all the data, and refuses it for its id, so nothing is solved."""
            with suppress(ServiceError):
                client.calibrate(replace(config, child_id="other"), images, scans)

        text = b"".join(write())
        size = len(text) / 1e6
        print(
            "plain arrays, {:.0f} MB: written at {:.0f} MB/s, read at {:.0f} MB/s".format(
                size, *(size / s for s in quickest(write, read))
            )
        )
        for label, work in (
            ("client to JCU", lambda: deliver(plain)),
            ("SDAU's files to client", lambda: plain.get_sensor_data(config, FRAMES)),
        ):
            before, [seconds] = system.forget_peak(), quickest(work)
            grown = (system.status("VmHWM") - before) * 1024 / len(text)
            print(f"  {label}, both ends in turn: {size / seconds:.0f} MB/s; bridge's peak {grown:.1f}× the message")

        rig = Rig({"front": Camera(images[0].intrinsics)}, {"top": Lidar(scans[0].beam)})
        frames = [frame_of(scan.name, [image], [scan]) for image, scan in zip(images, scans, strict=True)]
        direct, over_tcp, moving = quickest(
            lambda: calibrate(rig, frames), lambda: packed.calibrate(config, images, scans), lambda: deliver(packed)
        )
        print(f"base64: {over_tcp / direct:.2f}× the warm Python call ({direct:.2f} s); delivery takes {moving:.2f} s")


if __name__ == "__main__":
    main()
