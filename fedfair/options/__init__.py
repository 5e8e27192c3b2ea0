"""Every option, declared once: its keyword, flag, default, help and row in the manual."""

from fedfair.options.training import Options

__all__ = ["Options"]
