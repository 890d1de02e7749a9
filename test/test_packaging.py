"""The direction of imports, and that whatever is imported is declared."""

import ast
import re
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path
from xml.etree import ElementTree

import multi_sensor_calib
from multi_sensor_calib.nodes.names import NODES

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = "multi_sensor_calib"
DISTRIBUTIONS = {"cv2": "opencv-python-headless", "yaml": "PyYAML", "backports": "backports.zstd"}
NEWER_STANDARD_LIBRARY = {"compression"}
BASE = {"model", "compute"}
LIBRARY = BASE | {"solve", "simulation", "wire", "formats", "store", "report"}
MAY_IMPORT = {
    "model": set(),
    "compute": set(),
    "solve": BASE,
    "simulation": BASE,
    "wire": BASE,
    "formats": BASE | {"wire"},
    "store": BASE | {"formats"},
    "report": BASE | {"solve", "formats"},
    "nodes": LIBRARY,
    "cli": LIBRARY | {"nodes"},
}


def imports():
    """Pairs of a folder of the package and a module that it imports, at the top of a file or inside a function."""
    for path in (ROOT / PACKAGE).glob("*/**/*.py"):
        parts = path.relative_to(ROOT).parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((parts[1], alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
                yield from ((parts[1], f"{module}.{alias.name}") for alias in node.names)


def setup_list(name):
    assignments = (node for node in ast.parse((ROOT / "setup.py").read_text()).body if isinstance(node, ast.Assign))
    return next(ast.literal_eval(node.value) for node in assignments if node.targets[0].id == name)


def is_ros(module):
    return module == "rclpy" or module.endswith(("_msgs", "_interfaces"))


def test_imports_run_one_way():
    uses = {path.name: set() for path in (ROOT / PACKAGE).iterdir() if (path / "__init__.py").exists()}
    for folder, module in imports():
        top, other, *_ = *module.split("."), ""
        if top == PACKAGE and other in uses and other != folder:
            uses[folder].add(other)
    assert {folder: used - MAY_IMPORT[folder] for folder, used in uses.items()} == {one: set() for one in MAY_IMPORT}
    TopologicalSorter(MAY_IMPORT).prepare()  # raises on a cycle


def test_only_nodes_import_ros():
    assert {folder for folder, module in imports() if is_ros(module.split(".")[0])} == {"nodes"}


def test_every_import_is_declared():
    used = {module.split(".")[0] for _, module in imports()}
    used -= {PACKAGE, *sys.stdlib_module_names, *NEWER_STANDARD_LIBRARY}
    libraries = {re.match(r"[\w.-]+", line)[0] for line in setup_list("LIBRARIES")}
    assert {DISTRIBUTIONS.get(module, module) for module in used if not is_ros(module)} == libraries
    assert set(filter(is_ros, used)) <= {
        one.text for one in ElementTree.parse(ROOT / "package.xml").iter("exec_depend")
    }


def test_the_packages_agree_on_the_version_and_the_nodes():
    for manifest in ("package.xml", "calib_msgs/package.xml"):
        assert ElementTree.parse(ROOT / manifest).findtext("version") == multi_sensor_calib.__version__
    assert tuple(setup_list("NODES")) == NODES
