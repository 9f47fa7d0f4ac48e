import os
import sys
from types import TracebackType


def _end_quietly(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """For a Ctrl-C that comes while the program is still being imported, or while it reports an earlier one."""
    if not issubclass(kind, KeyboardInterrupt):
        return sys.__excepthook__(kind, error, trace)
    os.write(2, b"error: interrupted\n")
    os._exit(130)


sys.excepthook = _end_quietly
