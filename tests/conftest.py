import os
import tempfile

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Keep the tests, and the processes that they start, away from the user's cache and vocabulary."""
    cache = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    config.add_cleanup(cache.cleanup)
    os.environ["TEXTEMBED_CACHE"] = cache.name
    os.environ.pop("TEXTEMBED_VOCAB", None)
