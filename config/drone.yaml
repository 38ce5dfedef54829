# A drone. There is no ~/pose, because a target's height gives no range from above: steer by ~/bearing.
/**:
  ros__parameters:
    target_height: 0.0
    threads: 1  # the rest is the autopilot's
    buffer_time: 5.0  # a box drawn at the far end of a radio link comes late
    buffer_bytes: 512000000  # raw 1080p at 30 Hz fills this in about 2.5 s
