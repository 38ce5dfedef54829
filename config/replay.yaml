# A bag, played with `ros2 bag play --clock`. For repeatable boxes, use `rgbt-tracker track` on the bag.
/**:
  ros__parameters:
    use_sim_time: true
    pair_wait: 0.2  # a player delivers in bursts, and latency matters less
    buffer_time: 10.0
