import json
import re
import textwrap
from pathlib import Path

import pytest
import yaml
from ansible.errors import AnsibleFilterError
from ansible_collections.npufleet.ascend.plugins.filter.log_cause import log_cause
from ansible_collections.npufleet.ascend.plugins.plugin_utils._ansible.python_versions import shortfall
from ansible_collections.npufleet.ascend.plugins.plugin_utils._checks.diagnosis import (
    cause_in,
    earliest_cause,
    read_signatures,
)
from ansible_collections.npufleet.ascend.plugins.plugin_utils._engines import SIGNATURE_FILES

from ..planning import PUBLISHED

SIGNATURES = {one.name: one for path in SIGNATURE_FILES for one in read_signatures(path)}
SAMPLES = yaml.safe_load(Path(__file__).with_name("log_samples.yml").read_text(encoding="utf-8"))
HEALTHY = SAMPLES.pop("healthy")
KINDS = ("cause", "symptom", "general", "aftermath", "harmless")


def each_line(form):
    return lambda text: "\n".join(form.format(line) for line in text.splitlines())


def wrapped(width, **how):
    return lambda text: "\n".join(part for line in text.splitlines() for part in textwrap.wrap(line, width, **how))


def cut(width):
    return lambda text: "\n".join(
        line[at : at + width] for line in text.splitlines() for at in range(0, len(line), width)
    )


WORKER = each_line("\x1b[1;36m(Worker_TP0 pid=71)\x1b[0;0m ERROR 03-01 10:00:00 [multiproc_executor.py:596] {}")
FORMS = {
    "plain": str,
    "upper case": str.upper,
    "lower case": str.lower,
    "Windows": lambda text: text.replace("\n", "\r\n"),
    "coloured words": lambda text: text.replace(" ", "\x1b[0m \x1b[31m"),
    "cut by a terminal": cut(80),
    "cut behind a prefix": lambda text: cut(100)(WORKER(text)),
    "wrapped": wrapped(50),
    "wrapped by a worker": lambda text: WORKER(wrapped(60)(text)),
    "two workers at once": lambda text: each_line("[rank0]: {}\n[rank1]: Loading")(wrapped(70)(text)),
    "escapes lost": lambda text: WORKER(wrapped(64)(text)).replace("\x1b", ""),
    "Compose": lambda text: each_line("engine-1  | 2026-03-01T10:00:00.123456789Z {}")(wrapped(72)(text)),
    "journal": lambda text: each_line("Mar  1 10:00:00 npu-01 docker[812]: {}")(wrapped(76)(text)),
}


def named(text):
    found = cause_in(text)
    return found and found["code"].removeprefix("log.")


def samples_of(*kinds):
    return [(name, text) for name, texts in SAMPLES.items() for text in texts if SIGNATURES[name].kind in kinds]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_each_log_gets_its_own_signature_and_no_other(form):
    # An aftermath ties with any line that says ERROR, and wrapping makes such lines.
    samples = samples_of(*KINDS[: 4 if form is str else 3])
    assert [(name, found) for name, text in samples if (found := named(form(text))) != name] == []


def test_every_signature_has_a_log():
    assert set(SAMPLES) == set(SIGNATURES)


@pytest.mark.parametrize("form", ["plain", "Windows", "coloured words", "lower case"])
def test_a_healthy_log_names_nothing(form):
    texts = [*HEALTHY, *(text for _, text in samples_of("harmless"))]
    assert [found for text in texts if (found := cause_in(FORMS[form](text)))] == []


@pytest.mark.parametrize("form", [cut(80), cut(120), wrapped(80), wrapped(100)])
def test_the_rest_of_a_wrapped_warning_is_no_cause(form):
    warning = HEALTHY[1].splitlines()[0] + "; the model's directory should not be writable by others"
    assert cause_in(form(f"{warning}\n{warning}")) is None
    assert named(form(f"{warning}\n{warning}\nOSError: [Errno 24] Too many open files")) == "open_files"


@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_log_keeps_its_signature_behind_all_that_say_less(kind):
    lesser = [
        *HEALTHY,
        *(texts[0] for name, texts in SAMPLES.items() if SIGNATURES[name].kind in KINDS[KINDS.index(kind) + 1 :]),
    ]
    before = "\n".join([*lesser, "KeyError: 'odd'"])
    assert [name for name, text in dict(samples_of(kind)).items() if named(f"{before}\n{text}") != name] == []


def test_of_two_causes_the_earlier_wins():
    causes = samples_of("cause")
    pairs = [*zip(causes, causes[1:]), *zip(causes[1:], causes)]
    assert [(name, other) for (name, text), (other, later) in pairs if named(f"{text}\n{later}") != name] == []


def test_an_unknown_exception_tells_more_than_its_aftermath():
    lines = (
        "EngineCore failed to start.",
        "Traceback (most recent call last):",
        "IndexError: odd",
        "Segmentation fault",
    )
    found = cause_in(WORKER("\n".join(lines)) + "\nRuntimeError: Engine core initialization failed.")
    assert found["code"] == "log.unknown" and found["line"].endswith("[multiproc_executor.py:596] IndexError: odd")


def test_the_filter_shows_the_error_and_not_the_code_that_raises_it():
    error = "ValueError: No available memory for the cache blocks."
    found = log_cause(f'    raise ValueError("No available memory for the cache blocks. "\n\x1b[31m{error}\x1b[0m\n')
    no_cache = SIGNATURES["no_cache"]
    assert found == {"code": "log.no_cache", "line": error, "cause": no_cache.cause, "fix": no_cache.remedy}
    assert log_cause("") is None
    with pytest.raises(AnsibleFilterError, match="stdout"):
        log_cause({"stdout": error})


@pytest.mark.parametrize(("refused", "advised"), [("FLOAT16", "bfloat16"), ("BFLOAT16", "float16")])
def test_the_dtype_that_failed_is_not_advised(refused, advised):
    text = (
        f"Tensor x not implemented for DT_{refused}, should be in dtype support list [DT_FLOAT, DT_{advised.upper()}]."
    )
    assert re.findall(r"b?float16", cause_in(text)["fix"]) == [advised]


@pytest.mark.skipif(not (PUBLISHED / "cases").exists(), reason="the reports are not here")
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_logs_of_public_reports(form):
    cases = [json.loads(path.read_text(encoding="utf-8")) for path in sorted(PUBLISHED.glob("*cases/*.json"))]
    for case in (case for case in cases if "log" in case):
        found = cause_in(form(case["log"]))
        assert re.search(case["mentions"], f"{found['cause']} {found['fix']}", re.IGNORECASE), case["source"]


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


def test_every_signature_is_complete():
    for signature in SIGNATURES.values():
        assert [type(value) for value in signature] == [str, str, str, str, str, bool], signature
        assert signature.cause and signature.remedy and signature.kind in KINDS, signature


def test_every_pattern_has_a_longest_match_so_that_the_time_is_linear():
    for pattern in (line for signature in SIGNATURES.values() for line in signature.pattern.splitlines()):
        assert not re.search(pattern, "") and not re.search(r"[*+]|,\}", re.sub(r"\\.", "", pattern)), pattern
        # Patterns are put in lower case, and the text has neither spaces nor line breaks.
        assert not re.search(r"\\[A-Zbs]|(?<!\[)\^|\$", pattern), pattern


def test_no_two_signatures_have_one_name():
    # Loading would keep only the last of two equal keys.
    names = [key.value for path in SIGNATURE_FILES for key, _ in yaml.compose(path.read_text()).value]
    assert sorted(names) == sorted(set(names))


@pytest.mark.parametrize("keys", ["remedy: c, knid: symptom", "remdy: c", "kind: symptom"])
def test_a_misspelt_or_missing_key_of_a_signature_is_refused(tmp_path, keys):
    path = tmp_path / "signatures.yml"
    path.write_text(f"name: {{pattern: a, cause: b, {keys}}}")
    with pytest.raises(TypeError):
        read_signatures(path)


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
