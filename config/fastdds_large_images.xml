<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS sends through 512 KiB of shared memory, so it loses parts of larger images whenever the reader is
     a moment late. Set FASTRTPS_DEFAULT_PROFILES_FILE to this file for their publisher and for the tracker. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
