import importlib
import logging
import os
import sys
import sysconfig
from contextlib import suppress
from logging.handlers import BufferingHandler
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=80, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Release 0.2.0 cached its parser tables in site-packages. They survive an uninstall and shadow an editable install.
for parser_cache_path in Path(sysconfig.get_path("purelib")).glob("symverify/grammars/__pycache__/math.*.tables"):
    with suppress(OSError):
        parser_cache_path.unlink()
        os.removedirs(parser_cache_path.parent)
importlib.invalidate_caches()


@pytest.fixture(autouse=True)
def internal_errors():
    """Fail a test during which an `internal-error` is logged. A test that expects one clears the yielded records."""
    logger, handler = logging.getLogger("symverify.guard"), BufferingHandler(capacity=sys.maxsize)
    logger.addHandler(handler)
    yield handler.buffer
    logger.removeHandler(handler)
    if handler.buffer:
        pytest.fail(
            f"{len(handler.buffer)} internal errors logged; the first: {handler.format(handler.buffer[0])}",
            pytrace=False,
        )
