import json

from ..planning import ROOT

PLAYBOOK = """
- hosts: npu-01,npu-02
  gather_facts: false
  tasks:
    - npufleet.ascend.npu_facts:
    - npufleet.ascend.rank_table:
        path: /tmp/ranktable.json
        table: "{{ table | default(ansible_play_hosts_all | sort | npufleet.ascend.rank_table(hostvars)) }}"
        owner: "1000"
    - ansible.builtin.debug:
        msg: "links {{ ansible_facts.ascend.devices | map(attribute='link') | join(' ') }}"
"""


def test_facts_make_a_rank_table_that_is_written_once(lab, tmp_path):
    playbook = tmp_path / "own.yml"
    playbook.write_text(PLAYBOOK)
    options = {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / "playbooks/collections")}
    lab.call("fault", "npu-02", "link-down", "1").succeeded()

    preview = lab.play(playbook, {}, "--check", "--diff", options=options).succeeded()
    assert preview.changed == 2 and "+owner 1000, mode 0640" in preview.text and "links UP DOWN UP" in preview.text
    assert lab.shell("npu-01", "ls /tmp | grep -c ranktable || true") == "0"
    assert [lab.play(playbook, {}, *flags, options=options).succeeded().changed for flags in ([], ["--check"], [])] == [
        2,
        0,
        0,
    ]

    lab.play(playbook, {}, table={"server_list": []}, options=options).failed_with("needs a server_list")
    table = json.loads(lab.shell("npu-01", "cat /tmp/ranktable.json"))
    assert table["server_list"][1]["device"][7] == {"device_id": "7", "device_ip": "198.51.100.28", "rank_id": "15"}
    assert lab.shell("npu-01", "stat -c '%u %a' /tmp/ranktable.json") == "1000 640"
