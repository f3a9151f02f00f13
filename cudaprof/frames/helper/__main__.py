"""Started as a script, so it first makes its own folder a package."""

import importlib
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parent.parent)
    importlib.import_module("helper.versions").exit_unless_supported(importlib.import_module("renderdoc"))
    importlib.import_module("helper.serving").serve()
