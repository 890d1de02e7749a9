"""The ROS 2 nodes, one folder each, and what they share. Nothing outside this folder imports rclpy."""

import logging
import os

# This must be set before numpy loads. The solver has its own threads, and idle BLAS threads spin on the other cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Several nodes compile on their first start, and would each say so outside ROS's log. Only the JCU reports it.
logging.getLogger("multi_sensor_calib.compute.compiled").setLevel(logging.ERROR)
