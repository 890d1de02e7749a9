<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's own shared-memory segment, 512 kB, is smaller than one image. The built-in UDP transport stays. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_segment</transport_id>
      <type>SHM</type>
      <segment_size>134217728</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_messages" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>large_segment</transport_id></userTransports>
    </rtps>
  </participant>
  <!-- A reply is dropped if its caller is not matched within this time, by default 0.1 s: too short on a busy machine. -->
  <data_writer profile_name="service">
    <qos><reliability><kind>RELIABLE</kind><max_blocking_time><sec>3</sec></max_blocking_time></reliability></qos>
  </data_writer>
</profiles>
