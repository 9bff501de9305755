"""The verdicts of verdicts.pxd, for Python."""

# ruff: noqa: F821
import enum

Verdict = enum.IntEnum(
    "Verdict",
    {
        "EXACT": EXACT,
        "ALTERED": ALTERED,
        "ABSENT": ABSENT,
        "JUNK": JUNK,
        "OUT_OF_RANGE": OUT_OF_RANGE,
        "FLOORED": FLOORED,
    },
)
