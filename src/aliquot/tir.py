"""TVM's names for functions and schedules."""

from aliquot.errors import ScheduleError
from aliquot.ir.stmt import PrimFunc
from aliquot.schedule.schedule import LooseRegionWarning, Schedule

__all__ = ["LooseRegionWarning", "PrimFunc", "Schedule", "ScheduleError"]
