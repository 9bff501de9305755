"""Arrow's units of time."""

FRACTION_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
PER_SECOND: dict[str, int] = {unit: 10**digits for unit, digits in FRACTION_DIGITS.items()}
SECONDS_PER_DAY = 86_400
