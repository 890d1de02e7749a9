"""The times and sizes on which a unit and its callers have to agree."""

DRIVER_TIMEOUT_S = 10.0  # for a camera's driver to take new intrinsics, and again to publish them
CFSU_TIMEOUT_S = 10.0  # for the CFSU to answer
LIVE_WAIT_S = 10.0  # how long the SDAU waits for live topics, unless the request says
SDAU_READ_TIMEOUT_S = 60.0  # for the SDAU to choose, decode and send frames, beyond that wait
MAX_REPLY_BYTES = 2**30  # a hundred frames of a 2-megapixel camera fit; DDS itself ends at 4 GB
