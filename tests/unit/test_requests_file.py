"""Requests as spreadsheets and logs export them."""

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.requests_file import read_requests
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.values import BadValue


@pytest.fixture
def body_of(tmp_path):
    def read(line):
        (tmp_path / "own.jsonl").write_text(line)
        return read_requests(str(tmp_path / "own.jsonl"))[0]["body"]

    return read


def test_a_number_that_is_stored_as_text_is_a_number(body_of):
    assert body_of('{"prompt": "a", "temperature": "0.5"}') == {"prompt": "a", "temperature": 0.5}


def test_a_role_of_the_models_own_template_is_kept(body_of):
    assert body_of('[{"role": "observation", "content": "a"}]')["messages"][0]["role"] == "observation"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"prompt": "a", "temperature": NaN}', "a temperature that is no number"),
        ('{"prompt": "a", "top_p": "n/a"}', "a top_p that is no number"),
        ('[{"role": "user.", "content": "a"}]', "a misspelt role, which should be user"),
        ('{"prompt": "a", }', "no comma before }"),
    ],
)
def test_a_request_that_an_engine_would_refuse_is_named_before_it_is_sent(body_of, line, cause):
    with pytest.raises(BadValue, match=f"line 1 .*{cause}"):
        body_of(line)
