"""Install the package: as plain ament_python under colcon, and under pip with ROS 2 wheels and the built messages."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from setuptools import Distribution, find_packages, setup

NAME = "multi_sensor_calib"
NODES = ["bridge", "cfsu", "initiator", "jcu", "monitor", "sdau", "simulator", "viewer"]
COMMAND = f"multi-sensor-calib = {NAME}.cli.main:main"
INTERFACE_PACKAGES = ["calib_msgs", "packaging/tf2_msgs"]
LIBRARIES = [
    "backports.zstd; python_version<'3.14'",
    "jinja2>=3.1",
    "lz4",
    "msgspec>=0.18",
    "numba>=0.59",
    "numpy>=1.26",
    "opencv-python-headless>=4.6",
    "orjson>=3.9",
    "pybase64>=1.3",
    "PyYAML>=6",
    "rosbags>=0.10",
    "scipy>=1.11",
    "small_gicp>=1.0",
    "threadpoolctl>=3.1",
]
TEST_TOOLS = ["mcap", "mypy", "playwright", "pytest", "pytest-xdist", "ruff", "types-PyYAML"]
BUILD_TOOLS = ["catkin-pkg", "cmake>=3.20,<4", "ninja", "numpy>=2"]


def pinned(name: str) -> list[str]:
    """Return the requirements that a file in packaging/ lists."""
    return [line for line in Path("packaging", name).read_text().splitlines() if not line.startswith("#")]


def build_interfaces(source: str, prefix: Path) -> None:
    """Build a package of ROS messages against the ROS wheels, and install it under `prefix`."""
    import ament_package

    ros = Path(ament_package.__file__).parents[4]  # the prefix of pip's build environment
    environment = dict(os.environ, AMENT_PREFIX_PATH=str(ros))
    definitions = {
        "BUILD_TESTING": "OFF",
        "CMAKE_INSTALL_PREFIX": prefix,
        "CMAKE_PREFIX_PATH": ros,
        "CMAKE_PROJECT_INCLUDE": Path("packaging/wheel_fixups.cmake").resolve(),
        "PYTHON_INSTALL_DIR": f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages",
        "Python3_EXECUTABLE": sys.executable,
    }
    with tempfile.TemporaryDirectory() as build:
        options = [f"-D{name}={value}" for name, value in definitions.items()]
        subprocess.check_call(["cmake", "-S", source, "-B", build, "-GNinja", "-Wno-dev", *options], env=environment)
        subprocess.check_call(["cmake", "--build", build, "--target", "install"], env=environment)


def write_node_script(node: str, prefix: Path) -> None:
    """Write a node's script where `ros2 run` looks. It stays off the PATH, where `bridge` would hide iproute2's."""
    script = prefix / "lib" / NAME / node
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(f'#!/bin/sh\nexec "$(dirname "$0")/../../bin/python3" -m {NAME}.nodes {node} "$@"\n')
    script.chmod(0o755)


def for_pip() -> dict[str, Any]:
    from distutils.command.install_data import install_data

    class WithMessages(Distribution):
        def has_ext_modules(self) -> bool:
            return True

        def has_data(self) -> bool:  # without it, an editable install skips install_data
            return True

    class InstallMessages(install_data):
        def run(self) -> None:
            super().run()
            prefix = Path(self.install_dir).resolve()
            for source in INTERFACE_PACKAGES:
                build_interfaces(source, prefix)
            for node in NODES:
                write_node_script(node, prefix)

    return {
        "distclass": WithMessages,
        "cmdclass": {"install_data": InstallMessages},
        "python_requires": ">=3.10",
        "setup_requires": BUILD_TOOLS + pinned("ros-build.txt"),
        "install_requires": LIBRARIES + pinned("ros-runtime.txt"),
        "extras_require": {"test": TEST_TOOLS},
        "entry_points": {"console_scripts": [COMMAND]},
    }


def for_colcon() -> dict[str, Any]:
    return {
        "extras_require": {"test": ["pytest"]},
        "entry_points": {"console_scripts": [COMMAND, *(f"{node} = {NAME}.nodes.{node}.node:main" for node in NODES)]},
    }


setup(
    name=NAME,
    version=re.findall(r'__version__ = "(.+)"', Path(NAME, "__init__.py").read_text())[0],
    description="LiDAR-camera calibration with no guess and no target, as ROS 2 nodes, a TCP service and a command",
    license="Apache-2.0",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={"": ["py.typed", "templates/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", sorted(str(path) for path in Path("launch").glob("*.*"))),
    ],
    **(for_colcon() if "COLCON" in os.environ else for_pip()),
)
