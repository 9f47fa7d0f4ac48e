"""Ways to tell whether two contenders made the same thing."""

from pathlib import Path

import numpy as np
import xxhash


def saved_ids(folder: Path) -> str:
    """Of `ids.npy`. A peer picks the type by the highest ID that it met, so only each ID's low half counts."""
    ids = np.load(folder / "ids.npy", mmap_mode="r")
    return xxhash.xxh3_64_hexdigest(ids.astype(np.uint16, copy=False))
