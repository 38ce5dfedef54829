name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  wheels:
    name: Every check, on the ROS wheels
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: sudo apt-get update && sudo apt-get install -y xdotool xvfb
      - run: .ci/run

  colcon:
    name: colcon on ${{ matrix.distro }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container: ros:${{ matrix.distro }}-ros-base
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy, kilted, lyrical]
    env:
      DEBIAN_FRONTEND: noninteractive
    defaults:
      run:
        # Each step is a new terminal with ROS sourced. A failure inside `a && b` shows in the next step.
        shell: /ros_entrypoint.sh bash -eo pipefail {0}
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/rgbt_tracker_ros
      - name: Bring the image up to a robot's state
        run: |
          apt-get update
          apt-get install -y python3-coverage xdotool xvfb
          rosdep update --rosdistro "$ROS_DISTRO"
      - name: Install as the README says
        run: |
          # shellcheck disable=SC1090
          rosdep install --from-paths src --ignore-src -y
          python3 -m venv --system-site-packages ~/rgbt_venv && source ~/rgbt_venv/bin/activate
          pip install -r src/rgbt_tracker_ros/requirements.txt "numpy==$(python3 -c 'import numpy; print(numpy.__version__)')"
          colcon build --packages-select rgbt_tracker_ros && source install/setup.bash
      - name: Use it from a new terminal
        run: |
          source install/setup.bash
          ros2 launch rgbt_tracker_ros tracker.launch.py --show-args
          rgbt-tracker demo
      - name: Add DFNet as the manual says
        env:
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
        run: |
          # shellcheck disable=SC1090
          source ~/rgbt_venv/bin/activate
          pip install torch
      - name: Build again and test
        run: |
          colcon build
          colcon test --event-handlers console_direct+ --return-code-on-test-failure

  docker:
    name: The image on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    steps:
      - uses: actions/checkout@v4
      - run: docker build -t rgbt_tracker_ros .
      - run: docker run --rm rgbt_tracker_ros rgbt-tracker demo
