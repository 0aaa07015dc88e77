from ..driving import execute


def test_the_demo_shows_a_mistake_a_recipe_one_url_and_an_update():
    text = execute("make", "demo").succeeded().text
    assert "ERROR [" in text and "deepseek: I am a vLLM stand-in on 2 nodes" in text
    assert "embed: a vector of" in text and "hosts:" not in text and "devices:" not in text
    assert "5 replicas (2 updated)" in text and "and 0 failed." in text and "TASK [" not in text


def test_without_root_the_demo_says_why_and_shows_a_plan():
    # A user namespace changes who we appear to be, and leaves the checkout readable wherever it is.
    text = execute("unshare", "--map-user=1000", "--map-group=1000", "make", "demo").succeeded().text
    assert "needs root" in text
    assert "deepseek-npu-01-0" in text
