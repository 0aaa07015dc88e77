from ..driving import vllm
from ..traffic import GATEWAY, seconds_until, status_of

ENGINE = "http://192.0.2.11:8000"
MAKE_WHISPER = """
cp -a --sparse=always /data/Qwen3-32B /data/whisper
sed -i s/Qwen3ForCausalLM/WhisperForConditionalGeneration/ /data/whisper/config.json
"""


def test_a_speech_model_is_verified_and_may_sleep(lab):
    lab.shell("npu-01", MAKE_WHISPER)
    keys = {"model": "/data/whisper", "env": {"VLLM_SERVER_DEV_MODE": 1}, "verify": {"hung_after": 8}}
    keys["allow_from"] = "any"
    services = {"s": vllm(hosts="npu-01", task="transcription", gateway={"api_keys": ["lab-key"]}, **keys)}
    lab.deploy(services)
    running = lab.containers()

    assert status_of(lab, f"{ENGINE}/sleep", "-X", "POST") == "200"
    seconds_until(lambda: status_of(lab, f"{GATEWAY}/health") == "503", 60)
    assert "put to sleep" in lab.play("status", services).succeeded().text
    assert lab.deploy(services).changed == 0

    assert status_of(lab, f"{ENGINE}/wake_up", "-X", "POST") == "200"
    seconds_until(lambda: status_of(lab, f"{GATEWAY}/health") == "200", 60)
    assert "a transcript" in lab.play("status", services).succeeded().text
    assert lab.containers() == running
