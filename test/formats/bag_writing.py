"""Sensor messages, and bags of every kind, as rosbags writes them."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

KINDS = ("ros1", "ros1-bz2", "ros1-lz4", "db3", "db3-file", "db3-message", "mcap", "mcap-file", "mcap-storage")
START = 1_700_000_000 * 10**9
MS = 10**6
LIVOX = "livox_ros_driver/msg/CustomMsg"
DATATYPES = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8, "i8": 9, "u8": 10}
K = [[60.0, 0, 31.5], [0, 61, 23.5], [0, 0, 1]]


@cache
def typestore(ros1):
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    point = "uint32 offset_time\nfloat32 x\nfloat32 y\nfloat32 z\nuint8 reflectivity\nuint8 tag\nuint8 line"
    cloud = "std_msgs/Header header\nuint64 timebase\nuint32 point_num\nuint8 lidar_id\nuint8[3] rsvd\n"
    store.register(get_types_from_msg(point, "livox_ros_driver/msg/CustomPoint"))
    store.register(get_types_from_msg(cloud + "CustomPoint[] points", LIVOX))
    if ros1:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"))
    return store


@dataclass
class Messages:
    ros1: bool = False

    def new(self, kind, *values, **fields):
        return typestore(self.ros1).types[kind.replace("/", "/msg/")](*values, **fields)

    def header(self, stamp, frame):
        time = self.new("builtin_interfaces/Time", *divmod(stamp, 10**9))
        return self.new("std_msgs/Header", *[0] * self.ros1, time, frame)

    def image(self, pixels, encoding="rgb8", stamp=START, frame="optical", padding=0):
        height, width = pixels.shape[:2]
        rows = np.pad(np.ascontiguousarray(pixels).reshape(height, -1).view(np.uint8), ((0, 0), (0, padding)))
        big = int(pixels.dtype.byteorder == ">")
        header = self.header(stamp, frame)
        return self.new("sensor_msgs/Image", header, height, width, encoding, big, rows.shape[1], rows.ravel())

    def compressed(self, pixels, form="png", stamp=START, frame="optical"):
        data = cv2.imencode(".png", pixels)[1].ravel()
        return self.new("sensor_msgs/CompressedImage", self.header(stamp, frame), form, data)

    def cloud(self, table, stamp=START, frame="laser", padding=0):
        """`table` is a structured array, (N,) or organised as (rows, columns); or plain (N, 4) floats."""
        if table.dtype.names is None:
            table = np.ascontiguousarray(table, "<f4").view([(name, "<f4") for name in ("x", "y", "z", "intensity")]).T
        table, kinds = np.atleast_2d(table), table.dtype.fields
        fields = [self.new("sensor_msgs/PointField", n, at, DATATYPES[t.str[1:]], 1) for n, (t, at) in kinds.items()]
        rows = np.pad(np.frombuffer(table.tobytes(), np.uint8).reshape(len(table), -1), ((0, 0), (0, padding)))
        big = any(kind.byteorder == ">" for kind, _ in kinds.values())
        sizes = (table.itemsize, rows.shape[1])
        header = self.header(stamp, frame)
        return self.new("sensor_msgs/PointCloud2", header, *table.shape, fields, big, *sizes, rows.ravel(), False)

    def info(self, size=(64, 48), k=K, d=(), model="plumb_bob", r=None, p=None, binning=(0, 0), roi=(0, 0, 0, 0)):
        r, p = np.eye(3) if r is None else r, np.c_[k, np.zeros(3)] if p is None else p
        matrices = [np.array(values, float).ravel() for values in (d, k, r, p)]
        window = self.new("sensor_msgs/RegionOfInterest", roi[0], roi[1], roi[3], roi[2], False)
        header = self.header(START, "optical")
        return self.new("sensor_msgs/CameraInfo", header, size[1], size[0], model, *matrices, *binning, window)

    def transforms(self, *links):
        def stamped(parent, child, xyz, xyzw):
            pose = self.new("geometry_msgs/Vector3", *xyz), self.new("geometry_msgs/Quaternion", *xyzw)
            transform = self.new("geometry_msgs/Transform", *pose)
            return self.new("geometry_msgs/TransformStamped", self.header(0, parent), child, transform)

        return self.new("tf2_msgs/TFMessage", [stamped(*link) for link in links])


def write_bag(path, kind, rows):
    """`rows` are (topic, receive time, message). Returns the path."""
    storage, _, compression = kind.partition("-")
    store = typestore(storage == "ros1")
    if storage == "ros1":
        writer, serialize = rosbag1.Writer(path), store.serialize_ros1
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        plugin = rosbag2.StoragePlugin.MCAP if storage == "mcap" else rosbag2.StoragePlugin.SQLITE3
        writer, serialize = rosbag2.Writer(path, version=9, storage_plugin=plugin), store.serialize_cdr
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for topic, received, message in rows:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
            writer.write(connections[topic], received, serialize(message, message.__msgtype__))
    return path


def picture(number, size=(64, 48)):
    return np.random.default_rng(number).integers(0, 256, (size[1], size[0], 3), np.uint8)


def points(number, count=1200):
    """The same directions each time, as a spinning LiDAR's; the reflectivity is the number."""
    rays = np.random.default_rng(0).normal(size=(count, 3))
    return np.c_[rays * (5 + number % 7), np.full(count, number)].astype(np.float32)


def drive(make, count=6, camera_stamp=lambda t: t, lidar_stamp=lambda t: t, start=START):
    """A camera and a LiDAR at 10 Hz. Each stamp is a function of the true time."""
    rows = [("/front/camera_info", start, make.info())]
    for number in range(count):
        time = start + number * 100 * MS
        rows.append(("/front/image_raw", time + 20 * MS, make.image(picture(number), stamp=camera_stamp(time))))
        rows.append(("/top/points", time + 30 * MS, make.cloud(points(number), stamp=lidar_stamp(time))))
    return rows


def recorded(make, rig, frames):
    """Frames of a one-camera rig as a bag's rows, five seconds apart if they have no stamps."""
    [(camera_id, camera)] = rig.cameras.items()
    lens = camera.intrinsics
    info = make.info(lens.resolution, lens.matrix, lens.distortion, lens.model)
    yield f"/{camera_id}/camera_info", START, info
    for number, frame in enumerate(frames):
        image, scan = frame.images[camera_id], frame.scans[rig.root]
        time = scan.stamp_ns or START + number * 5000 * MS
        yield f"/{camera_id}/image_raw", time + 20 * MS, make.image(image.pixels, stamp=image.stamp_ns or time)
        yield f"/{rig.root}/points", time + 30 * MS, make.cloud(scan.points, stamp=time)
