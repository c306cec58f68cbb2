from __future__ import annotations

from ..plugin_utils._report import ActionModule

__all__ = ["ActionModule"]
