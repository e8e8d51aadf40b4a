"""Who says yes to a save. Published clients look for this module before they pass `--approval-mode`."""

from enum import Enum

__all__ = ["ApprovalMode"]


class ApprovalMode(str, Enum):
    EACH_ITEM = "each_item"
    PROBLEMS_ONLY = "problems_only"
    NOT_GATED = "not_gated"
