"""What the targets share: decisions drawn from a fuzzer's bytes, and a folder for their files."""

import copy
import tempfile
from pathlib import Path

_folder = tempfile.TemporaryDirectory()
SCRATCH = Path(_folder.name)
ODD_VALUES = [
    *(None, True, False, 0, 1, 2, -1, 0.5, 1e308, -1e308, 65535, 65536, 2**23, 2**31, 2**32 - 1, 2**32, 2**64, 10**40),
    *("", " ", "a", "a b", "no such token", "▁", "##", "\0", "\ud800", "é" * 600, "(", "<0x41>", "1"),
    *([], [[]], ["a"], ["a", "b"], ["a", 0], [0, 0], {}, {"a": 0}, {"type": "Sequence"}, {"type": []}),
]


class Choices:
    """Any bytes are a valid list of decisions. Once they run out, every decision is the first on offer."""

    def __init__(self, data):
        self._data, self._position = data, 0

    def below(self, limit):
        start = self._position
        self._position += max(1, ((limit - 1).bit_length() + 7) // 8)
        return int.from_bytes(self._data[start : self._position], "little") % limit

    def flag(self):
        return bool(self.below(2))

    def pick(self, options):
        return options[self.below(len(options))]

    def several(self, options, most):
        return [self.pick(options) for _ in range(self.below(most + 1))]

    def rest(self):
        return self._data[self._position :]

    def damage(self, data, most=4):
        """Cut `data` off, or overwrite, remove or insert a few bytes."""
        damaged = bytearray(data)
        for _ in range(1 + self.below(most)):
            # Headers are short, and are where most checks are.
            at = self.below(min(len(damaged), self.pick([256, 1 << 24])) + 1)
            size = self.pick([1, 1, 1, 0, 0, 2, 4, 8, len(damaged)])
            damaged[at : at + size] = bytes(self.below(256) for _ in range(self.pick([min(size, 8), 0, 1])))
        return bytes(damaged)

    def damage_json(self, root, values=()):
        """Remove a member somewhere in `root`, or make it an odd value, one of `values`, or a copy of another."""
        holder, key = self._member(root)
        match self.below(5):
            case 0:
                del holder[key]
            case 1:
                other, name = self._member(root)
                holder[key] = copy.deepcopy(other[name])
            case 2:
                holder[key] = copy.deepcopy(holder[self.pick(_keys(holder))])
            case 3 if isinstance(holder[key], bool):
                holder[key] = not holder[key]
            case _:
                holder[key] = copy.deepcopy(self.pick([*ODD_VALUES, *values]))

    def _member(self, holder):
        while True:
            key = self.pick(_keys(holder))
            if not isinstance(holder[key], dict | list) or not holder[key] or not self.below(6):
                return holder, key
            holder = holder[key]


def _keys(holder):
    return list(holder) if isinstance(holder, dict) else range(len(holder))


def scratch_file(name, data):
    path = SCRATCH / name
    # A new file, since an earlier one may still be mapped.
    path.unlink(missing_ok=True)
    path.write_bytes(data)
    return path
