"""Which hosts maintenance takes together."""

import random
from collections import Counter

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.maintenance.batches import Occupancy, Tenant


def tenants(**places):
    """Each place is its hosts, a letter each. In upper case the replica is down."""
    return [
        Tenant(f"{pool}-{number}", pool, tuple(place.lower()), serves=place.islower())
        for pool, own in places.items()
        for number, place in enumerate(own.split())
    ]


def order(replicas, hosts, budgets=None, room=None, is_trial=False, **more):
    """The batches, and the hosts that are left. A host that has had its turn has its replicas serving."""
    batches, waiting = [], list(hosts)
    while True:
        occupancy = Occupancy(replicas, budgets or {}, **more)
        batch, reasons = occupancy.next_batch(waiting, lambda _: room or {}, is_trial and not batches)
        if batch is None:
            return " ".join(batches), reasons
        batches.append("".join(batch.hosts))
        waiting = [host for host in waiting if host not in batch.hosts]
        replicas = [one._replace(serves=one.serves or set(one.hosts) <= set(batch.hosts)) for one in replicas]


@pytest.mark.parametrize(
    ("places", "options", "expected"),
    [
        ({}, {}, "abcd"),
        ({}, {"is_trial": True}, "a bcd"),
        ({"s": "a b c d"}, {}, "a b c d"),
        ({"s": "a b c d"}, {"budgets": {"s": 2}}, "ab cd"),
        ({"s": "a b c d"}, {"budgets": {"s": 9}}, "abc d"),
        ({"s": "a b", "t": "c d"}, {}, "ac bd"),
        ({"s": "ac bd"}, {}, "ac bd"),
        ({"s": "ab ab cd cd"}, {}, "ab cd"),
        ({"s": "a a b b"}, {}, "cd a b"),
        ({"s": "a b C d"}, {}, "c a b d"),
        ({"s": "a b"}, {"gateways": "cd"}, "a b c d"),
        ({"s": "a"}, {"room": {"s": 1}}, "bcd a"),
        ({"s": "a"}, {"allows_downtime": True}, "bcd a"),
    ],
)
def test_as_many_as_the_budgets_allow(places, options, expected):
    assert order(tenants(**places), "abcd", **options) == (expected, {})


@pytest.mark.parametrize(
    ("places", "options", "reason"),
    [
        ({"s": "a"}, {}, "the last replica of s"),
        ({"s": "a a"}, {}, "the last 2 replicas of s"),
        ({"s": "a b Z"}, {}, "already lacks s-2"),
        ({}, {"gateways": "a"}, "the only gateway host"),
        ({}, {"strangers": {"a": ["training"]}}, "held by training"),
    ],
)
def test_a_host_is_passed_over_with_its_reason(places, options, reason):
    batches, reasons = order(tenants(**places), "ac", **options)
    assert (batches, list(reasons)) == ("c", ["a"]) and reason in reasons["a"]


def test_only_a_driver_needs_the_hosts_of_a_replica_together():
    replicas = tenants(s="ab cd", t="a b")
    assert order(replicas, "ab") == ("a b", {})
    assert list(order(replicas, "ab", keeps_replicas_whole=True)[1]) == ["a", "b"]


@pytest.mark.parametrize("seed", range(40))
def test_no_batch_takes_a_pool_whole_and_only_a_single_host_passes_the_budget(seed):
    draw, hosts = random.Random(seed), "abcdefgh"
    places = {
        pool: " ".join("".join(draw.sample(hosts, width)) for _ in range(draw.randint(1, 5)))
        for pool, width in (("s", 1), ("t", 1), ("u", 2))
    }
    replicas, budgets = tenants(**places), {pool: draw.randint(1, 3) for pool in places}
    batches, reasons = order(replicas, hosts, budgets)
    assert sorted([*batches.replace(" ", ""), *reasons]) == list(hosts)
    for batch in batches.split():
        for pool, lost in Counter(one.audience for one in replicas if set(one.hosts) & set(batch)).items():
            with_first_host = sum(batch[0] in place for place in places[pool].split())
            assert lost < len(places[pool].split()) and lost <= max(budgets[pool], with_first_host)
