"""The Robot Framework library: `Library    nnrig.robot.Nnrig`."""

from nnrig.robot.library import Nnrig

__all__ = ["Nnrig"]
