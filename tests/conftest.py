"""The docks are tested wherever Qt loads. On a server without its system libraries, everything else still is."""

import os

try:
    import qtpy.QtWidgets  # noqa: F401
except ImportError:
    if os.environ.get("CI"):
        raise
    collect_ignore = ["gui"]
else:
    pytest_plugins = ["pytestqt.plugin"]
