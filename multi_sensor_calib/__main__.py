"""`python -m multi_sensor_calib`."""

import sys

from .cli.main import main

sys.exit(main())
