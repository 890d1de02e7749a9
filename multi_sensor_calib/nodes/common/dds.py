"""A Fast DDS profile for images and clouds, which its defaults lose.

Data comes by UDP, also within one machine, and not through shared memory. That memory is the sender's, and a stock
driver's holds an eighth of an image, while a socket's buffer is ours to size. Shared memory can also stay broken
after a process is killed.

Fast DDS also loads a DEFAULT_FASTRTPS_PROFILES.xml from the working directory, after our profile, so the user's
defaults replace ours. It rejects whatever in that file has a name that is taken, so each of ours starts with the
package's name.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
USER_SETTINGS_VARIABLES = (PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS")
SOCKET_BUFFER = 2**26  # the kernel gives at most net.core.rmem_max

# By default a reply is dropped if its caller is not matched within 0.1 s, and a lost fragment is missed only after 3 s.
_PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors><transport_descriptor>
    <transport_id>multi_sensor_calib_udp</transport_id><type>UDPv4</type>
    <receiveBufferSize>{buffer}</receiveBufferSize><maxInitialPeersRange>32</maxInitialPeersRange>
  </transport_descriptor></transport_descriptors>
  <participant profile_name="multi_sensor_calib_participant" is_default_profile="true"><rtps>
    <defaultUnicastLocatorList><locator><udpv4/></locator></defaultUnicastLocatorList>
    <userTransports><transport_id>multi_sensor_calib_udp</transport_id></userTransports>
    <useBuiltinTransports>false</useBuiltinTransports>
  </rtps></participant>
  <data_writer profile_name="multi_sensor_calib_writer" is_default_profile="true">
    <qos><reliability><kind>RELIABLE</kind><max_blocking_time><sec>3</sec></max_blocking_time></reliability></qos>
    <times><heartbeatPeriod><sec>0</sec><nanosec>20000000</nanosec></heartbeatPeriod></times>
  </data_writer>
</profiles>
"""


@contextmanager
def profile() -> Iterator[None]:
    """Apply the profile, unless the user has their own Fast DDS settings. Create the first node in this context."""
    with ExitStack() as stack:
        if not any(os.environ.get(name) for name in USER_SETTINGS_VARIABLES):
            with suppress(OSError):  # on a full disk, the defaults are better than no node
                path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "profile.xml")
                kernel_limit = int(Path("/proc/sys/net/core/rmem_max").read_text())
                path.write_text(_PROFILE.format(buffer=min(SOCKET_BUFFER, kernel_limit)))
                os.environ[PROFILE_VARIABLE] = str(path)
                stack.callback(os.environ.pop, PROFILE_VARIABLE)
        yield
