import re

from ..driving import mindie, vllm

SECRET, KEY = "s3cr3t-of-the-engine", "k3y-of-the-gateway"
STATE = "cat /etc/hccn.conf; docker ps -aq; find /var/lib/npufleet* /run/npufleet* -type f -exec cksum {} + 2>&1 | sort"


def test_a_troubled_fleet_gives_one_masked_file_and_stays_as_it_is(lab, tmp_path):
    leak = {"secret_env": {"PLAIN_NAME": SECRET}, "setup": "echo it is $PLAIN_NAME"}
    services = {"chat": vllm(hosts="npu-01", gateway={"api_keys": [KEY]}, **leak)}
    lab.deploy(services)
    services.update(wide=mindie(hosts="npu-02,npu-03", nodes=2), wrong={"engine": "none", "args": f"--api-key {KEY}2"})
    lab.call("fault", "npu-03", "link-down", "2").succeeded()
    lab.shell("npu-02", "cp /etc/hccn.conf /root/hccn.conf; sed -i /tls_enable/d /etc/hccn.conf")
    before = lab.on_every_node(STATE)
    lab.call("stop", "npu-04").succeeded()
    try:
        output = lab.play("bug_report", services, "-T", "3", "-vvv", ascend_logs_dir=str(tmp_path / "out")).succeeded()
    finally:
        lab.call("start", "npu-04").succeeded()
    after = lab.on_every_node(STATE)
    lab.shell("npu-02", "cat /root/hccn.conf > /etc/hccn.conf")

    assert (output.changed, after) == (0, before)
    assert "kernel version" not in output.text and SECRET not in output.text
    (file,) = (tmp_path / "out").iterdir()
    text = file.read_text()
    assert re.findall(r"npu-0\d|gw-01|192\.0\.2\.|198\.51\.100\.|2001:db8|s3cr3t|k3y|Traceback", text) == []
    sections = dict(re.findall(r"^===== (.*)\n((?:(?!=====).*\n)*)", text, re.MULTILINE))
    for finding in ("[value.invalid] wrong", "[fabric.link_down] wide on HOST3", "[host.unreachable] HOST4"):
        assert finding in sections["findings of preflight.yml"]
    assert re.search(r"chat-HOST1-0 .* serving", sections["findings of status.yml"])
    assert "910B" in sections["HOST2: $ npu-smi info"] and "HOST4: nothing was collected" in sections
    assert "it is ********" in sections["HOST1: log of ascend-chat-HOST1-0 (running, 0 restarts)"]
    assert any(title.startswith("HOST5: log of ascend-gateway") for title in sections)
    live = next(said for title, said in sections.items() if re.match(r"HOST3: .*hccn_tool -i 0 -ip", title))
    assert "address_0=" + re.search(r"ipaddr:(240\S+)", live)[1] in sections["HOST3: /etc/hccn.conf"]
