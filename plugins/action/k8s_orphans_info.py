from __future__ import annotations

from ..plugin_utils._action import ActionModule

__all__ = ["ActionModule"]
