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
        distro: [humble, jazzy]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/rgbt_tracker_ros
      - name: Install what package.xml names
        run: |
          apt-get update
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --from-paths src --ignore-src -y
          apt-get install -y python3-venv xdotool xvfb
      - name: Add the rest, keeping the system's NumPy and OpenCV
        run: |
          python3 -m venv --system-site-packages .venv
          python3 -c 'import numpy; print(f"numpy=={numpy.__version__}")' > keep.txt
          .venv/bin/pip install -c keep.txt torch --index-url https://download.pytorch.org/whl/cpu
          .venv/bin/pip install -c keep.txt 'joblib>=1.3' 'numba>=0.56' rosbags safetensors threadpoolctl
      - name: Build and test
        run: |
          # shellcheck disable=SC1090
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          source .venv/bin/activate
          python -m colcon build --cmake-args "-DPython3_EXECUTABLE=$(command -v python)"
          python -m colcon test --event-handlers console_direct+ --return-code-on-test-failure
