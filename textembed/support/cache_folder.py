"""Where compiled tables and downloads are kept."""

import os
import sys
from pathlib import Path


def cache_folder() -> Path:
    """TEXTEMBED_CACHE, else the platform's usual place. The folder may not exist yet."""
    # These are platformdirs' answers; importing it would take half of a one-liner's start-up budget.
    if chosen := os.environ.get("TEXTEMBED_CACHE"):
        return Path(os.path.expanduser(chosen))
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    elif sys.platform == "darwin":
        base = "~/Library/Caches"
    else:
        base = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(base), "textembed")
