"""What a host does before it believes a bad verdict, and before it gives up on a record."""

import errno

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._containers import probing, reserve


@pytest.mark.parametrize(
    ("states", "asked"),
    [
        ([probing.SERVING], 1),
        ([probing.NOT_READY, probing.FAILING, probing.NOT_READY, probing.SERVING], 4),
        ([probing.NOT_READY] * 9, 4),
        ([probing.SILENT, probing.SERVING], 1),
        ([probing.WRONG_ANSWER, probing.SERVING], 1),
    ],
)
def test_only_a_quick_failure_is_asked_about_again(states, asked, monkeypatch):
    pauses, verdicts = [], map(probing.Verdict, states)
    monkeypatch.setattr(probing.time, "sleep", pauses.append)
    assert probing.confirmed(lambda: next(verdicts)).state == states[asked - 1]
    assert len(pauses) == asked - 1


@pytest.fixture
def pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(reserve, "ROOT", tmp_path)
    (tmp_path / "c").mkdir()
    reserve.set_aside("c")
    return lambda: len(list(tmp_path.glob("c/.reserve/*")))


def failing(*numbers):
    left = list(numbers)

    def write():
        if left:
            raise OSError(left.pop(), "it failed")

    return write


@pytest.mark.filterwarnings("error")
def test_a_full_disk_takes_only_the_pieces_that_it_needs_and_staging_replaces_them(pieces):
    whole = pieces()
    reserve.write_or_warn("the mark", failing(errno.ENOSPC, errno.EDQUOT))
    assert pieces() == whole - 2
    reserve.set_aside("c")
    assert pieces() == whole


@pytest.mark.parametrize(("number", "keeps_the_reserve"), [(errno.ENOSPC, False), (errno.EROFS, True)])
def test_a_record_that_cannot_be_written_is_a_warning(pieces, number, keeps_the_reserve):
    with pytest.warns(reserve.NotWritten, match="cannot write the mark: it failed"):
        reserve.write_or_warn("the mark", failing(*[number] * 100))
    assert bool(pieces()) == keeps_the_reserve
