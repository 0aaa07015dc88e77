import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._ansible.python_versions import shortfall
from ansible_collections.npufleet.ascend.plugins.plugin_utils._checks.diagnosis import earliest_cause


def log(*output, cann=()):
    return {"output": list(output), "files": {"plog": list(cann)}, "first_failure": []}


def cause(**logs):
    found = earliest_cause(logs)
    return found and (found.signature.name, found.host)


def test_the_earliest_cause_wins_whichever_host_or_file_has_it():
    assert cause(a=log(("10:03", "NPU out of memory")), b=log(("10:04", "EJ0003"), cann=[("10:02", "EJ0002")])) == (
        "link",
        "b",
    )


def test_a_lost_peer_is_blamed_only_if_nothing_else_is_known():
    lost = log(("10:00", "EI0006 wait socket establish timeout"))
    assert cause(a=lost, b=log(("10:05", "ret is -8020"))) == ("device_held", "b")
    assert cause(a=lost, b=log(("09:00", "ValueError: odd"))) == ("peer", "a")


def test_a_signature_is_not_found_in_a_harmless_line_or_behind_its_symptom():
    assert cause(a=log(("10:00", "INFO pid=507033 supports [DT_FLOAT,DT_BFLOAT16]"))) is None
    assert cause(a=log(("10:00", "aclnnMoeDistributeDispatchV4 failed: HCCL_BUFFSIZE is too SMALL"))) == ("buffer", "a")


def test_an_unknown_error_is_quoted_and_a_clean_log_names_nothing():
    assert cause(a=log(("10:00", "KeyError: 'x'"))) == ("unknown", "a")
    assert cause(a=log(("10:00", "[WARN] Check_path: config.json failed"), ("10:01", "Daemon start success!"))) is None


@pytest.mark.parametrize(
    ("said", "core", "needed"),
    [
        ("Python 3.7.9", "2.19.1", "3.8"),
        ("Python 3.8.2", "2.22.0rc1", "3.9"),
        ("Python 2.7.5", "2.15.0", "3.7"),
        ("Python 3.7.9", "2.17.3", None),
        ("not found", "2.19.1", None),
    ],
)
def test_the_python_that_a_core_needs(said, core, needed):
    assert (shortfall(said, core) or (None, None))[1] == needed
