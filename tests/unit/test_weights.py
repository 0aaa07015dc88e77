import json

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._containers.image_files import _search
from ansible_collections.npufleet.ascend.plugins.module_utils._weights.model_files import read_model_files
from ansible_collections.npufleet.ascend.plugins.module_utils._weights.shards import inspect_weights

FIRST, SECOND = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
TENSORS = {
    FIRST: ["model.layers.0.q.weight", "model.layers.0.mlp.experts.0.weight"],
    SECOND: ["model.layers.1.eh_proj.weight"],
}


def write_shard(path, names, fill=b"\0"):
    header = json.dumps(
        {name: {"dtype": "I8", "data_offsets": [100 * i, 100 * i + 100]} for i, name in enumerate(names)}
    )
    path.write_bytes(len(header).to_bytes(8, "little") + header.encode() + fill * 100 * len(names))


@pytest.fixture
def model(tmp_path):
    directory = tmp_path / "model"
    directory.mkdir()
    (directory / "config.json").write_text('{"num_hidden_layers": 1}')
    weight_map = {name: shard for shard, names in TENSORS.items() for name in names}
    (directory / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))
    for shard, names in TENSORS.items():
        write_shard(directory / shard, names)
    return directory


def test_whole_weights_are_measured(model):
    sound = {"missing": [], "damaged": {}, "absent_tensors": [], "outside_links": [], "presharded": None}
    assert (
        inspect_weights(str(model)).items() >= {**sound, "bytes": 200, "expert_bytes": 100, "draft_bytes": 100}.items()
    )


@pytest.mark.parametrize("with_index", [True, False])
def test_a_missing_shard_is_found(model, with_index):
    (model / SECOND).unlink()
    if not with_index:
        (model / "model.safetensors.index.json").unlink()
    assert inspect_weights(str(model))["missing"] == [SECOND]


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda data: data[:-1], "its header says"),
        (lambda data: data[:20], "whole header"),
        (lambda data: b"", "whole header"),
        (lambda data: data[:8] + b"[" * (len(data) - 8), "not that of a safetensors file"),
        (lambda data: b"version https://git-lfs.example.com/spec/v1\n", "Git LFS"),
    ],
)
def test_a_damaged_shard_is_found(model, damage, said):
    (model / FIRST).write_bytes(damage((model / FIRST).read_bytes()))
    assert said in inspect_weights(str(model))["damaged"][FIRST]


def test_other_weights_of_the_same_shape_have_another_fingerprint(model):
    before = inspect_weights(str(model))["fingerprint"]
    write_shard(model / SECOND, TENSORS[SECOND], fill=b"\1")
    assert inspect_weights(str(model))["fingerprint"] != before


def test_a_link_out_of_the_directory_is_found(model):
    (model / FIRST).rename(model.parent / "blob")
    (model / FIRST).symlink_to("../blob")
    assert inspect_weights(str(model))["outside_links"] == [str(model.parent)]


def test_an_index_that_a_quantiser_left_behind_is_passed_over(model):
    for rank, shard in enumerate(TENSORS):
        (model / shard).rename(model / f"model-rank-{rank}-part-0.safetensors")
    found = inspect_weights(str(model))
    assert (found["missing"], found["presharded"]) == ([], {"layout": "rank files", "parts": 2})


@pytest.mark.parametrize(
    ("text", "limit"),
    [('{"a":' * 40 + "1" + "}" * 40, "32 levels"), ("[" * 100000, "32 levels"), (" " * (17 << 20), "16 MiB")],
    ids=["deep", "deeper than Python's stack", "huge"],
)
def test_a_config_beyond_the_limits_is_refused(model, text, limit):
    (model / "config.json").write_text(text)
    assert limit in read_model_files(str(model))["problem"]


def test_the_top_layer_of_an_image_wins(tmp_path):
    for layer, chip in (("top", "A3"), ("base", "A2")):
        (tmp_path / layer / "src").mkdir(parents=True)
        (tmp_path / layer / "src/info.py").write_text(f"chip = '{chip}'")
    assert _search([tmp_path / "top", tmp_path / "base"], ["*/info.py"], r"chip = '(\w+)'") == ["A3"]
