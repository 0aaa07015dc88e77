import os

from ..driving import execute


def test_the_demo_prints_an_answer_from_each_engine():
    text = execute("make", "demo", LAB_NAME=f"demo-{os.getpid()}").succeeded().text
    assert "< I am a MindIE stand-in on 2 nodes" in text
    assert "< I am a vLLM stand-in on 2 nodes" in text


def test_without_root_the_demo_says_why_and_shows_a_plan():
    # A user namespace changes who we appear to be, and leaves the checkout readable wherever it is.
    text = execute("unshare", "--map-user=1000", "--map-group=1000", "make", "demo").succeeded().text
    assert "needs root" in text
    assert "deepseek-npu-01-0" in text
