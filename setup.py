"""For pip; the metadata is in setup.cfg. colcon uses CMakeLists.txt."""

import os
import subprocess
import sys

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildAndCompile(build_py):
    """Puts the tracker's machine code into the wheel, since pip runs nothing while it installs one."""

    def run(self):
        super().run()
        if getattr(self, "editable_mode", False):
            return
        command = [sys.executable, "-B", "-m", "rgbt_tracker_ros", "compile"]
        if subprocess.run(command, cwd=self.build_lib, env=os.environ | {"NUMBA_CACHE_DIR": ""}).returncode:
            self.warn("the tracker could not be compiled now, so its first start will be slow")


setup(cmdclass={"build_py": BuildAndCompile})
