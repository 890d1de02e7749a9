import signal

import numpy as np
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from multi_sensor_calib.formats.camera_info import decode_camera_info
from multi_sensor_calib.formats.messages import decode_cloud, decode_image
from multi_sensor_calib.nodes.convert.drivers import topic_word
from multi_sensor_calib.simulation import simulate


def test_the_topics_carry_the_seeded_simulation_and_a_knock(ros):
    simulator = ros.start("simulator", seed=5, hold=1000.0, best_effort=True)
    latest = {}
    for kind, topic in ((Image, "front/image_raw"), (CameraInfo, "front/camera_info"), (PointCloud2, "top/points")):
        ros.node.create_subscription(kind, topic, lambda m: latest.update({type(m): m}), qos_profile_sensor_data)
    ros.until(lambda: len(latest) == 3)
    simulation = simulate(seed=5)
    first = decode_image(latest[Image])
    assert np.array_equal(first.pixels, simulation.frames[0].images["front"].pixels)
    assert np.array_equal(decode_cloud(latest[PointCloud2]).points, simulation.frames[0].scans["top"].points)
    assert decode_camera_info(latest[CameraInfo]).matches(simulation.rig.cameras["front"].intrinsics)
    (publisher,) = ros.node.get_publishers_info_by_topic("top/points")
    assert publisher.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT

    def put(name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return ros.call(SetParameters, "simulator/set_parameters", parameters=parameters).results[0]

    assert "no sensor 'rear'" in put("knock_sensor", "rear").reason
    assert not put("knock_deg", float("nan")).successful
    assert put("knock_deg", 2).successful
    knocked = simulation.knocked("front", 2).frames[1].images["front"].pixels
    ros.until(lambda: np.array_equal(decode_image(latest[Image]).pixels, knocked))
    assert decode_image(latest[Image]).stamp_ns > first.stamp_ns
    assert ros.kill(simulator, signal.SIGINT) == 0


def test_any_id_gives_a_distinct_valid_topic(ros):
    words = {topic_word(name) for name in ("front", "1", "前视", "后视", "a b", "a-b", "a__b", "_a")}
    assert len(words) == 8
    assert "front" in words
    for word in words:
        ros.node.create_publisher(Image, f"viewer/{word}/overlay", 1)
