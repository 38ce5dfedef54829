# The nodes and rgbt-tracker, installed as docs/installation.md says. docs/deployment.md shows how to run it.
ARG ROS_DISTRO=jazzy
FROM ros:${ROS_DISTRO}-ros-base
ARG DEBIAN_FRONTEND=noninteractive
# Each step is a new terminal with ROS sourced.
SHELL ["/ros_entrypoint.sh", "bash", "-c"]
WORKDIR /opt/rgbt_tracker

# The dependencies come first, so that an edit of the source does not fetch them again.
COPY package.xml requirements.txt src/rgbt_tracker_ros/
RUN apt-get update && rosdep update --rosdistro "$ROS_DISTRO" \
    && rosdep install --from-paths src --ignore-src -y \
    && rm -rf /var/lib/apt/lists/*
ARG PIP_NO_CACHE_DIR=1
RUN python3 -m venv --system-site-packages ~/rgbt_venv && source ~/rgbt_venv/bin/activate \
    && pip install -r src/rgbt_tracker_ros/requirements.txt "numpy==$(python3 -c 'import numpy; print(numpy.__version__)')"

COPY . src/rgbt_tracker_ros
RUN source ~/rgbt_venv/bin/activate \
    && colcon build --packages-select rgbt_tracker_ros && source install/setup.bash

# Unlike SIGTERM, `ros2 launch` passes this on to its nodes.
STOPSIGNAL SIGINT
ENTRYPOINT ["bash", "-c", "source /opt/rgbt_tracker/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "rgbt_tracker_ros", "tracker.launch.py"]
