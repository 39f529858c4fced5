"""Run a transformers model in this process."""

from ..errors import require_extra

require_extra("local")
