<?xml version="1.0"?>
<package format="3">
  <name>multi_sensor_calib</name>
  <version>0.1.0</version>
  <description>LiDAR-camera calibration with no guess and no target: the CFSU, SDAU and JCU nodes and a TCP bridge.</description>
  <maintainer email="maintainers@example.com">The multi_sensor_calib maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>calib_msgs</exec_depend>
  <exec_depend>rclpy</exec_depend>

  <export><build_type>ament_python</build_type></export>
</package>
