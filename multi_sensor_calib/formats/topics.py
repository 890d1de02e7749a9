"""Finds the topics of a rig's cameras and LiDARs, in a bag or on a running system."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from ..model.errors import MAX_ID_LENGTH, suggestion
from ..model.rig import AnySensor, Camera, Lidar, Rig

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
INFO_TYPE = "sensor_msgs/msg/CameraInfo"
POINT_CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
LIVOX_TYPES = ("livox_ros_driver/msg/CustomMsg", "livox_ros_driver2/msg/CustomMsg", "livox_interfaces/msg/CustomMsg")
CLOUD_TYPES = (POINT_CLOUD_TYPE, *LIVOX_TYPES)
_RECTIFIED_WORDS = {"rect", "rectified", "undistort", "undistorted"}
# Words at the end of a topic that name the kind of data, and not the sensor.
_IMAGE_WORDS = {"image", "img", "raw", "color", "mono", "compressed", *_RECTIFIED_WORDS}
_INFO_WORDS = {"camera", "info", *_IMAGE_WORDS}
_CLOUD_WORDS = {"points", "point", "cloud", "cloud2", "pointcloud", "pointcloud2", "raw", "ex"}
# Words that mark a topic as neither a camera's nor a LiDAR's own data.
_IGNORED_WORDS = {"depth", "compresseddepth", "disparity", "overlay", "debug", "radar"}
_ROOT_WORDS = {"top", "main"}


def words_of(name: str) -> set[str]:
    """Return the lower-case words of a topic, frame or id."""
    return set(re.split(r"[\W_]+", name.lower()))


def is_rectified_topic(topic: str) -> bool:
    return bool(words_of(topic) & _RECTIFIED_WORDS)


def discover(types: Mapping[str, str], rig: Rig | None = None) -> tuple[Rig, list[str]]:
    """Return the rig with a topic for each sensor, and a message for each of its sensors that matches no topic.

    `types` holds each topic's message type. Sensors that match no topic are dropped. Sensors that `rig` does not have
    are added, under ids that are made from their topics.
    """
    rig = rig or Rig({}, {})
    camera_topics = _topics_by_sensor(types, IMAGE_TYPES, _IMAGE_WORDS, "camera")
    lidar_topics = _topics_by_sensor(types, CLOUD_TYPES, _CLOUD_WORDS, "lidar")
    cameras, camera_problems = _assign_topics(rig.cameras, Camera(), camera_topics)
    lidars, lidar_problems = _assign_topics(rig.lidars, Lidar(), lidar_topics)
    info_topics = [topic for topic, message_type in types.items() if message_type == INFO_TYPE]
    for name, camera in cameras.items():
        if not camera.info_topic:
            cameras[name] = replace(camera, info_topic=_find_info_topic(camera.topic, info_topics))
    return replace(rig, cameras=cameras, lidars=lidars), camera_problems + lidar_problems


def _find_info_topic(image_topic: str, info_topics: Collection[str]) -> str:
    """Return the CameraInfo topic of the same camera, or "" if there is none."""
    camera_id = _sensor_id(image_topic, _IMAGE_WORDS, "camera")
    namespace = image_topic.removesuffix("/compressed").rpartition("/")[0]
    candidates = [topic for topic in info_topics if _sensor_id(topic, _INFO_WORDS, "camera") == camera_id]
    if not candidates:
        candidates = [topic for topic in info_topics if topic == f"{namespace}/camera_info"]
    # Prefer a topic in the image's namespace, and then a short one.
    return min(candidates, key=lambda topic: (not topic.startswith(f"{namespace}/"), len(topic), topic), default="")


def _sensor_id(topic: str, data_words: set[str], default: str) -> str:
    """Return an id for the topic's sensor: sensing_front for /sensing/front/image_raw, or top for /top_points."""
    *namespace, last = topic.removesuffix("/compressed").split("/")
    sensor_words = [word for word in last.split("_") if word.lower() not in data_words]
    name = "_".join(part for part in (*namespace, *sensor_words) if part)
    name = re.sub(r"\W", "_", name)
    name = name.encode()[-MAX_ID_LENGTH:].decode(errors="ignore")
    return name or default


def _topics_by_sensor(
    types: Mapping[str, str], wanted_types: Collection[str], data_words: set[str], default_id: str
) -> dict[str, list[str]]:
    """Return each sensor's topics, the least processed first. A top or main sensor comes first, to be the root."""

    def processing_order(topic: str) -> tuple[bool, bool, int, str]:
        return is_rectified_topic(topic), "compressed" in topic, len(topic), topic

    def root_first(sensor_id: str) -> tuple[bool, str]:
        return words_of(sensor_id).isdisjoint(_ROOT_WORDS), sensor_id

    candidates = [topic for topic, message_type in types.items() if message_type in wanted_types]
    topics: dict[str, list[str]] = {}
    for topic in sorted(candidates, key=processing_order):
        if words_of(topic).isdisjoint(_IGNORED_WORDS):
            topics.setdefault(_sensor_id(topic, data_words, default_id), []).append(topic)
    return {sensor_id: topics[sensor_id] for sensor_id in sorted(topics, key=root_first)}


def _assign_topics(
    described: Mapping[str, AnySensor], blank: AnySensor, found: dict[str, list[str]]
) -> tuple[dict[str, AnySensor], list[str]]:
    """Return the sensors that have a topic, and a message for each described one that has none.

    A described sensor takes the topic that it names; or else the one with its id's words; or else the only one left.
    Each found sensor that remains becomes a copy of `blank`.
    """
    assigned = {name: "/" + sensor.topic.lstrip("/") for name, sensor in described.items() if sensor.topic}
    free = {found_id: topics[0] for found_id, topics in found.items() if set(topics).isdisjoint(assigned.values())}
    # Exact ids choose first, and then the longer ids, which are the more specific.
    for name in sorted(described.keys() - assigned.keys(), key=lambda name: (name not in free, -len(name), name)):
        matches = [name] if name in free else [found_id for found_id in free if words_of(name) <= words_of(found_id)]
        if len(matches) == 1:
            assigned[name] = free.pop(matches[0])
    unmatched = [name for name in described if name not in assigned]
    if len(unmatched) == 1 and len(free) == 1:
        _, last_topic = free.popitem()
        assigned[unmatched.pop()] = last_topic
    sensors = {name: replace(sensor, topic=assigned[name]) for name, sensor in described.items() if name in assigned}
    for found_id, topic in free.items():
        sensors.setdefault(found_id, replace(blank, topic=topic))
    problems = [f"{name!r} of the rig needs a `topic`; {suggestion(name, free.values())}" for name in unmatched]
    return sensors, problems
