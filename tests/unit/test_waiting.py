from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.waiting import Waiting


def waiting(timeout=600):
    return Waiting([{"replica": "r", "verify": {"timeout": timeout}}])


def seen(state, detail):
    return {"r": {"state": state, "detail": detail}}


def test_progress_is_shown_when_it_changes_and_once_a_minute():
    clock = waiting()
    shown = [
        clock.update(seen("loading", detail), at) for at, detail in ((5, "1/9"), (10, "1/9"), (15, "2/9"), (80, "2/9"))
    ]
    assert shown == [["r: loading after 5 s: 1/9"], [], ["r: loading after 15 s: 2/9"], ["r: loading after 80 s: 2/9"]]


def test_the_time_out_fails_a_load():
    clock = waiting(timeout=10)
    clock.update(seen("loading", "1/9"), 11)
    assert clock.has_failure
    assert "verify.timeout of 10 s" in clock.results["r"]["detail"]


def test_a_doubt_fails_the_replica_only_if_it_lasts():
    clock = waiting()
    for at, state in ((0, "doubtful"), (20, "loading"), (40, "doubtful"), (60, "doubtful")):
        clock.update(seen(state, "500"), at)
    assert clock.pending
    clock.update(seen("doubtful", "500"), 70)
    assert clock.has_failure
