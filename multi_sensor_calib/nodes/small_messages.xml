<?xml version="1.0" encoding="UTF-8"?>
<!-- large_messages.xml without its segment, for nodes that send nothing large. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <data_writer profile_name="service">
    <qos><reliability><kind>RELIABLE</kind><max_blocking_time><sec>3</sec></max_blocking_time></reliability></qos>
  </data_writer>
</profiles>
