import sys

from rgbt_tracker_ros.cli.main import main

sys.exit(main())
