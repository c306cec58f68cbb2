from __future__ import annotations

from ..plugin_utils._lab import ActionModule

__all__ = ["ActionModule"]
