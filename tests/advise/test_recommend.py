from dataclasses import replace

from colstore.advise.layouts.candidates import Candidate, ScanCost, TableLayout
from colstore.advise.layouts.recommend import choose, reason, source_suffices, trade_offs
from colstore.advise.layouts.sort_search import greedy_orders
from colstore.threads import Workers


def candidate(codec, size, seconds, sort_by=(), bandwidth=None):
    layout, scans = TableLayout("orc", codec, sort_by), (ScanCost(seconds, seconds * 0.05, size),)
    return Candidate(layout, size, 1.0, scans, True, False, (seconds, 1.0), bandwidth)


SMALL, MIDDLE, FAST = (
    candidate("brotli", 90, 9),
    candidate("zstd", 100, 2),
    candidate("none", 400, 1),
)


def test_each_goal_has_its_winner():
    for goal, best in (("size", SMALL), ("balanced", MIDDLE), ("scan", FAST)):
        assert choose([SMALL, MIDDLE, FAST], goal) == (best, [])


def test_a_difference_inside_the_noise_is_a_tie_that_size_settles():
    nearly = candidate("lz4", 200, 1.08)
    assert choose([FAST, nearly, MIDDLE], "scan") == (nearly, [FAST])
    assert "a tie with orc none" in reason(nearly, [FAST], SMALL, "scan")


def test_what_is_timed_far_slower_neither_wins_nor_ties():
    slow = replace(candidate("zstd", 100, 3), costs=FAST.costs)
    assert choose([slow, FAST], "scan") == (FAST, [])
    assert choose([slow, FAST], "balanced")[0] is slow
    assert not source_suffices(slow, FAST, "scan")
    assert source_suffices(FAST, slow, "scan")


def test_a_trifle_is_not_worth_changing_the_row_order():
    assert choose([candidate("zstd", 99, 2, ("a",)), MIDDLE], "balanced")[0] is MIDDLE
    assert choose([candidate("zstd", 50, 2, ("a",)), MIDDLE], "scan")[0] is MIDDLE


def test_a_source_that_scans_quicker_is_kept_though_it_is_larger():
    source = replace(candidate("snappy", 120, 1.6), costs=MIDDLE.costs)
    assert reason(MIDDLE, [], source, "scan").startswith("Keep the source")
    assert not source_suffices(source, MIDDLE, "balanced")


def test_slow_storage_favours_fewer_bytes():
    slow = [candidate("none", 400, 1, bandwidth=10), candidate("zstd", 100, 2, bandwidth=10)]
    assert choose(slow, "scan")[0] is slow[1]


def test_trade_offs_leave_out_what_is_beaten_on_both_counts():
    assert trade_offs([FAST, candidate("zlib", 120, 3), SMALL, MIDDLE]) == [SMALL, MIDDLE, FAST]


def test_the_greedy_search_tries_a_new_key_in_front_too():
    sizes = {(): 100, ("b",): 80, ("b", "a"): 75, ("a", "b"): 60}
    search = greedy_orders((), "abc", lambda order: sizes.get(order, 99), 60, Workers(1))
    assert search == ([("b",), ("a", "b")], True)
    assert greedy_orders((), "abc", sizes.__getitem__, -1, Workers(1)) == ([], False)
