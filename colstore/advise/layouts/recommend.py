"""Choosing among measured candidates, and saying why."""

from collections.abc import Sequence

from colstore.advise.layouts.candidates import Candidate, Goal
from colstore.formats.registry import get_format
from colstore.render.terminal import counted, duration, size

# The balanced goal takes a table to be scanned this many times for each time it is written.
SCANS_PER_WRITE = 100
# A scan's cost is trusted only this far.
_COST_NOISE = 0.15
# Among ties, how much smaller a layout must be to be worth each complication: a changed order of
# rows, each key of that order, and each of another codec or level, bloom filters and a block size.
_WORTH_SORTING, _WORTH_A_KEY, _WORTH_TUNING = 1.02, 1.03, 1.1
# Estimated sizes that are closer than this cannot be told apart.
_ESTIMATE_NOISE = 0.02


def score(candidate: Candidate, goal: Goal, noise: int = 0) -> float:
    """Lower is better. `noise` is -1 or 1 for the ends of what the figures allow."""
    if goal == "size":
        return candidate.bytes * (1 + noise * _ESTIMATE_NOISE / 2 * candidate.estimated)
    scans, write = candidate.costs
    fetching = candidate.bytes_read / candidate.bandwidth if candidate.bandwidth else 0
    seconds = (scans + fetching) * (1 + noise * _COST_NOISE)
    return seconds if goal == "scan" else candidate.bytes * (seconds + write / SCANS_PER_WRITE)


def choose(candidates: Sequence[Candidate], goal: Goal) -> tuple[Candidate, list[Candidate]]:
    """The best candidate, and those that tie with it. No timing bears on them."""
    candidates = [each for each in candidates if not each.needs_library] or candidates
    leader = min(candidates, key=lambda each: score(each, goal))
    tied = [each for each in candidates if _matches(each, leader, goal)]
    best = min(tied, key=_burden)
    return best, [each for each in tied if each is not best]


def _burden(candidate: Candidate) -> tuple[float, str]:
    layout = candidate.layout
    usual = get_format(layout.format).default_compression
    is_unusual = ":" in layout.compression or usual not in ("none", layout.compression)
    tunings = is_unusual + bool(layout.bloom_filters) + bool(layout.properties)
    weight = _WORTH_SORTING ** bool(layout.sort_by) * _WORTH_A_KEY ** len(layout.sort_by)
    return candidate.bytes * weight * _WORTH_TUNING**tunings, str(layout)


def _matches(candidate: Candidate, other: Candidate, goal: Goal) -> bool:
    """Whether `candidate` is as good as `other`, or within the noise of it."""
    return score(candidate, goal, noise=-1) <= score(other, goal, noise=1)


def source_suffices(baseline: Candidate, best: Candidate, goal: Goal) -> bool:
    if goal != "size" and not baseline.scans:
        return False
    return _matches(baseline, best, goal) and (goal == "size" or baseline.bytes <= best.bytes)


def trade_offs(candidates: Sequence[Candidate]) -> list[Candidate]:
    """The candidates that no other beats on both size and scan time, smallest first."""
    frontier: list[Candidate] = []
    for each in sorted(candidates, key=lambda each: (each.bytes, each.seconds)):
        if not frontier or each.seconds < frontier[-1].seconds:
            frontier.append(each)
    return frontier


def reason(best: Candidate, ties: Sequence[Candidate], baseline: Candidate, goal: Goal) -> str:
    """Why `best` was chosen, in a sentence."""
    merit = {
        "size": "is the smallest",
        "scan": "takes the least work to scan",
        "balanced": "has the best balance of size and scanning work",
    }[goal]
    if ties:
        others = counted(len(ties), "other")
        if len(ties) == 1 and ties[0].layout.tuning == best.layout.tuning:
            others = ties[0].layout.name
        merit += f" (a tie with {others}, settled by simplicity and size)"
    about = "about " * best.estimated
    gains = [f"{about}{size(best.bytes)}, {_share(best.bytes, baseline.bytes)} the source's size"]
    if baseline.scans:
        scanning = "a modelled scan" if best.bandwidth else "a scan"
        gains.append(f"{scanning} takes {about}{duration(best.seconds)}, {_speed(best, baseline)}")
    sentence = f"{merit}: {', and '.join(gains)}."
    if source_suffices(baseline, best, goal):
        return f"Keep the source, as nothing tried beats it; of the rest, this {sentence}"
    return f"It {sentence}"


def _share(part: int, whole: int) -> str:
    ratio = part / max(whole, 1)
    return f"{ratio:.1f} times" if ratio >= 2 else f"{ratio:.{int(ratio < 0.1)}%} of"


def _speed(best: Candidate, baseline: Candidate) -> str:
    if abs(best.seconds - baseline.seconds) <= best.noise_seconds + baseline.noise_seconds:
        return "a tie with the source"
    return f"against {duration(baseline.seconds)} for the source"
