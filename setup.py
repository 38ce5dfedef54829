"""For pip; the metadata is in setup.cfg. colcon uses CMakeLists.txt."""

from setuptools import setup

setup()
