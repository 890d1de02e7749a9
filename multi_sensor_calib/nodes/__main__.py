"""`python -m multi_sensor_calib.nodes NAME [--ros-args …]` runs one node."""

import sys
from importlib import import_module

from .names import NODES

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in NODES:
        sys.exit(f"name a node: {', '.join(NODES)}")
    name = sys.argv.pop(1)
    import_module(f"{__package__}.{name}.node").main()
