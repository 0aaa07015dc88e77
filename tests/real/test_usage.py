"""The proxy's counts of tokens against those of real vLLM, on the CPU."""

import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from urllib.request import urlopen

import openai
import pytest

from ..planning import vllm
from ..proxy.harness import free_port, running_proxy, until
from .environments import engine_environment, model_directory

TEMPLATE = "{% for message in messages %}{{ message.content }} {% endfor %}"
CHAT = {"model": "s", "messages": [{"role": "user", "content": "London, Paris, Rome. " * 4}], "max_tokens": 9}


def page(port, path):
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}{path}", timeout=30) as reply:
        return reply.read().decode()
    return None


@pytest.fixture(scope="module")
def engine():
    port, flags = (
        free_port(),
        "--host 127.0.0.1 --served-model-name s --dtype float32 --enforce-eager --max-model-len 512",
    )
    command = [engine_environment() / "bin/vllm", "serve", model_directory(), "--port", str(port), *flags.split()]
    quiet = {"VLLM_NO_USAGE_STATS": "1", "HF_HUB_OFFLINE": "1", "VLLM_HOST_IP": "127.0.0.1"}
    env = {**os.environ, **quiet, "VLLM_CPU_KVCACHE_SPACE": "1", "VLLM_CPU_OMP_THREADS_BIND": "nobind"}
    with subprocess.Popen([*command, "--chat-template", TEMPLATE], env=env, start_new_session=True) as process:
        try:
            until(lambda: process.poll() is not None or page(port, "/health") is not None, 900)
            yield port
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def own_counts(port):
    text = page(port, "/metrics")
    return [
        int(float(re.search(rf"^vllm:{kind}_tokens_total\S* (\S+)", text, re.M)[1]))
        for kind in ("prompt", "generation")
    ]


def test_the_counts_are_the_engines_own(engine):
    with running_proxy() as proxy:
        proxy.launcher_path = "/version"
        proxy.configure({"s": vllm()}, {"s": [engine]})
        client = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="none", max_retries=0, timeout=300)
        assert client.models.retrieve("s").max_model_len == 512
        client.chat.completions.create(**CHAT)
        for stream in (
            client.chat.completions.create(**CHAT, stream=True),
            client.chat.completions.create(**CHAT, stream=True, n=2),
            client.completions.create(model="s", prompt="London,", max_tokens=5, stream=True),
        ):
            assert all(chunk.choices and chunk.usage is None for chunk in stream)
        asking = client.chat.completions.create(**CHAT, stream=True, stream_options={"include_usage": True})
        assert sum(chunk.usage is not None for chunk in asking) == 1
        for body in (CHAT, {**CHAT, "stream": True}):
            assert proxy.send("POST", "/v1/messages", json.dumps(body), Content_Type="application/json").status == 200
        counted = proxy.send("POST", "/tokenize", CHAT, Content_Type="application/json")
        until(lambda: proxy.usage()["", "s"][0] == 7)
        inputs, outputs = proxy.usage()["", "s"][1:]
        # With n=2 the engine runs the prompt twice, and bills it once.
        prompt = counted.data["count"]
        assert [inputs + prompt, outputs] == own_counts(engine)

        with client.chat.completions.create(
            **{**CHAT, "max_tokens": 400}, stream=True, extra_body={"ignore_eos": True}
        ) as left:
            assert len(list(zip(range(6), left))) == 6
        until(lambda: proxy.usage()["", "s"][0] == 8)
        # The engine makes a few more tokens before it notices.
        assert proxy.usage()["", "s"][1] == inputs + prompt == own_counts(engine)[0] - prompt
        assert outputs + 5 <= proxy.usage()["", "s"][2] <= own_counts(engine)[1] < outputs + 400
