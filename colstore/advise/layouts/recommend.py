"""Choosing among measured candidates, and saying why."""

from collections.abc import Sequence

from colstore.advise.layouts.candidates import Candidate, Goal
from colstore.formats.registry import get_format
from colstore.render.terminal import counted, duration, size

# The balanced goal takes a table to be scanned this many times for each time it is written.
SCANS_PER_WRITE = 100
# A scan's cost is trusted only this far.
_COST_NOISE = {"scan": 0.1, "balanced": 0.15}
# Among ties, how much smaller a layout must be to be worth each complication: a changed order of
# rows, each key of that order, and each of another codec or level, bloom filters and a block size.
_WORTH_SORTING, _WORTH_A_KEY, _WORTH_TUNING = 1.02, 1.03, 1.1
# Estimated sizes that are closer than this cannot be told apart.
_ESTIMATE_NOISE = 0.02
# Timings overrule the costs where they differ by this factor, and by more than opening a file.
_FAR_SLOWER, _TRIFLING_SECONDS = {"scan": 1.3, "balanced": 1.5}, 0.001


def score(candidate: Candidate, goal: Goal, noise: int = 0) -> float:
    """Lower is better. `noise` is -1 or 1 for the ends of what the figures allow."""
    if goal == "size":
        return candidate.bytes * (1 + noise * _ESTIMATE_NOISE / 2 * candidate.estimated)
    fetching = candidate.bytes_read / candidate.bandwidth if candidate.bandwidth else 0
    seconds = (candidate.costs[0] + fetching) * (1 + noise * _COST_NOISE[goal])
    return _weighed(candidate, goal, seconds)


def _weighed(candidate: Candidate, goal: Goal, seconds: float) -> float:
    writing = candidate.costs[1] / SCANS_PER_WRITE
    return seconds if goal == "scan" else candidate.bytes * (seconds + writing)


def _timed_score(candidate: Candidate, goal: Goal, noise: int) -> float:
    seconds = candidate.seconds + noise * candidate.noise_seconds
    return _weighed(candidate, goal, seconds + _TRIFLING_SECONDS)


def is_outrun(candidate: Candidate, other: Candidate, goal: Goal) -> bool:
    """Whether the timings show `other` to be better, far beyond their noise."""
    if goal == "size" or not (candidate.scans and other.scans):
        return False
    return _timed_score(candidate, goal, -1) > _FAR_SLOWER[goal] * _timed_score(other, goal, 1)


def _allowed(candidates: Sequence[Candidate]) -> list[Candidate]:
    return [each for each in candidates if not each.needs_library] or list(candidates)


def overruled(candidates: Sequence[Candidate], goal: Goal) -> list[Candidate]:
    """The candidates that would win by their costs, in turn, but whose timings rule them out."""
    left, found = _allowed(candidates), []
    fastest = min(left, key=lambda each: _timed_score(each, goal, 1))
    while is_outrun(best := choose_by_cost(left, goal)[0], fastest, goal):
        found.append(best)
        left.remove(best)
    return found


def choose(candidates: Sequence[Candidate], goal: Goal) -> tuple[Candidate, list[Candidate]]:
    """The best candidate, and those that tie with it."""
    slow = overruled(candidates, goal)
    best, ties = choose_by_cost([each for each in candidates if each not in slow], goal)
    return best, [each for each in ties if not is_outrun(each, best, goal)]


def choose_by_cost(
    candidates: Sequence[Candidate], goal: Goal
) -> tuple[Candidate, list[Candidate]]:
    """As `choose`, but no timing bears on it."""
    candidates = _allowed(candidates)
    leader = min(candidates, key=lambda each: score(each, goal))
    tied = [each for each in candidates if _matches(each, leader, goal)]
    # Where only the scans count, a smaller file is no reason to change the order of the rows.
    best = min(tied, key=lambda each: (len(each.sort_by) * (goal == "scan"), _burden(each)))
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
    if (goal != "size" and not baseline.scans) or is_outrun(baseline, best, goal):
        return False
    if is_outrun(best, baseline, goal) and not (best.estimated or baseline.estimated):
        return True
    is_quicker = goal == "scan" and baseline.seconds < best.seconds and not _is_tie(best, baseline)
    has_an_edge = goal == "size" or is_quicker or baseline.bytes <= best.bytes
    return has_an_edge and _matches(baseline, best, goal)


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
        "scan": "is among the quickest to scan",
        "balanced": "has the best balance of size and scan time",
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


def _is_tie(one: Candidate, other: Candidate) -> bool:
    return abs(one.seconds - other.seconds) <= one.noise_seconds + other.noise_seconds


def _speed(best: Candidate, baseline: Candidate) -> str:
    if _is_tie(best, baseline):
        return "a tie with the source"
    return f"against {duration(baseline.seconds)} for the source"
