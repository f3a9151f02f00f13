"""Starts the helper. It is run as a script, so it first makes its own folder a package."""

import importlib
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parent.parent)
    renderdoc = importlib.import_module("renderdoc")
    # Checked first, since the other modules use RenderDoc's names as they are imported.
    importlib.import_module("helper.versions").exit_unless_supported(renderdoc)
    importlib.import_module("helper.serving").serve()
