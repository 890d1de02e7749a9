"""Camera and LiDAR drivers, good and bad, that publish on real topics from the test's own node."""

import threading
import time

import cv2
import numpy as np
from builtin_interfaces.msg import Time
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_msgs.msg import Header

from multi_sensor_calib import Intrinsics, Scan
from multi_sensor_calib.nodes.convert import packed
from multi_sensor_calib.nodes.convert.drivers import camera_info_message, image_message, scan_message


def lens(width=160, height=120):
    return Intrinsics((width, height), [[width, 0, width / 2], [0, width, height / 2], [0, 0, 1]])


def picture(tick, size=(160, 120)):
    """Return an image of blotches that differ at each tick."""
    blotches = np.random.default_rng(tick).integers(0, 256, (12, 16, 3), np.uint8)
    return cv2.resize(blotches, size, interpolation=cv2.INTER_NEAREST)


def room(tick=None, count=4000):
    """Return a scan of a still room. Each tick gives other ray directions, as a non-repetitive LiDAR would."""
    rays = np.random.default_rng(tick or 0).normal((4, 0, 0), 1, (count, 3))
    points = rays / np.abs(rays / (9, 5, 3)).max(1, keepdims=True)
    return Scan(np.column_stack([points, np.ones(count)]))


class Drivers:
    """A camera on `<name>_cam/…` and a LiDAR on `<name>_lidar/points`. `stamps(tick)` gives both stamps, in seconds."""

    def __init__(self, node, name, images=picture, scans=lambda _: room(), stamps=None, **options):
        self.ids = {"cam_id": f"{name}_cam", "lidar_id": f"{name}_lidar"}
        self.camera_on = True
        self.tick = 0
        self.intrinsics = options.get("intrinsics", lens())
        self._period = 1 / options.get("rate", 20)
        self._images = images
        self._scans = scans
        self._baseline = options.get("baseline", 0)
        self._compressed = options.get("compressed")
        self._stamps = stamps or (lambda tick: (1_700_000_000 + tick * self._period,) * 2)
        reliability = ReliabilityPolicy.BEST_EFFORT if options.get("best_effort") else ReliabilityPolicy.RELIABLE
        qos = QoSProfile(depth=5, reliability=reliability)
        prefix = options.get("namespace", "") + "/" + name
        self._camera = node.create_publisher(CompressedImage if self._compressed else Image, f"{prefix}_cam/image", qos)
        self._info = node.create_publisher(CameraInfo, f"{prefix}_cam/camera_info", qos)
        self._lidar = node.create_publisher(PointCloud2, f"{prefix}_lidar/points", qos)
        self._node = node
        self._name = name
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        for publisher in (self._camera, self._info, self._lidar):
            self._node.destroy_publisher(publisher)

    def _header(self, seconds, frame):
        whole, micro = divmod(round(seconds * 1e6), 10**6)
        return Header(stamp=Time(sec=whole, nanosec=1000 * micro), frame_id=f"{self._name}_{frame}")

    def _run(self):
        due = time.monotonic()
        while not self._stop.wait(due - time.monotonic()):
            due = max(due + self._period, time.monotonic())
            self.tick += 1
            camera_stamp, lidar_stamp = self._stamps(self.tick)
            header = self._header(camera_stamp, "optical")
            pixels = self._images(self.tick)
            scan = self._scans(self.tick)
            if self._compressed:
                png = cv2.imencode(".png", pixels[..., ::-1])[1]
                image = CompressedImage(header=header, format="png", data=packed(png, "B"))
            else:
                image = image_message(pixels, header)
            if self.camera_on:
                info = camera_info_message(self.intrinsics, header) if self.intrinsics else CameraInfo()
                info.p[3] = -info.p[0] * self._baseline
                self._info.publish(info)
                self._camera.publish(image)
            self._lidar.publish(scan_message(scan, self._header(lidar_stamp, "laser")))
