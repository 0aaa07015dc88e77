import random

from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.work import batches


def wave(*hosts):
    return {"leave": dict.fromkeys(hosts[:1]), "start": dict.fromkeys(hosts), "watch": dict.fromkeys(hosts)}


def played(waves):
    """The hosts and the waves of each batch, as `serial` cuts them."""
    work = batches(waves, [])
    hosts = iter(work["plays"]["rolling"])
    cuts = [[next(hosts) for _ in range(size)] for size in work["plays"]["batch_sizes"]]
    assert next(hosts, None) is None
    assert all(work["waves_of"][host] == work["waves_of"][cut[0]] for cut in cuts for host in cut)
    return [(cut, work["waves_of"][cut[0]]) for cut in cuts]


def test_waves_share_a_batch_only_where_they_share_hosts():
    waves = [wave("a", "b"), wave("c"), wave("d"), wave("c"), wave(), wave("e")]
    assert played(waves) == [(["a", "b"], [0]), (["c", "d"], [1, 2, 3]), (["e"], [5])]


def test_every_wave_is_played_once_in_order_with_all_of_its_hosts():
    chance = random.Random(1)
    for _ in range(200):
        waves = [wave(*chance.sample("abcdefghijkl", chance.randint(1, 3))) for _ in range(chance.randint(0, 6))]
        found = played(waves)
        assert [index for _, indexes in found for index in indexes] == list(range(len(waves)))
        assert all(waves[index]["start"].keys() <= set(hosts) for hosts, indexes in found for index in indexes)
