"""plan.yml through ansible-playbook itself. No host is contacted."""

import json

import pytest

from ..driving import execute
from ..planning import ROOT, flags

SERVICE = "{engine: vllm, image: 'example.com/v:v0.23.0', model: /data/m, %s}"


@pytest.fixture
def run_plan(tmp_path):
    def run(inventory, *arguments, name="hosts.yml", playbook=ROOT / "playbooks/plan.yml"):
        if isinstance(inventory, str):
            (tmp_path / name).write_text(inventory)
            inventory = tmp_path / name
        plan_file = tmp_path / "out/plan.json"
        output = execute(
            *("ansible-playbook", "-i", inventory, playbook, "-e", f"ascend_plan_file={plan_file}", *arguments),
            cwd=tmp_path,
            **({} if ROOT in playbook.parents else {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / "playbooks/collections")}),
        )
        assert plan_file.exists(), output.text
        return output, json.loads(plan_file.read_text())

    return run


def two_hosts(keys, variables=""):
    hosts = "{a: {ansible_host: 192.0.2.1}, b: {ansible_host: 192.0.2.2}}"
    return f"ascend:\n  hosts: {hosts}\n  vars:\n    ascend_services:\n      s: {SERVICE % keys}\n    {variables}\n"


# What an engine or a mode always comes with.
UNAVOIDABLE = ("fastdeploy.image", "fastdeploy.transfer")


@pytest.mark.parametrize("example", sorted(ROOT.glob("inventories/*.yml")), ids=lambda path: path.stem)
def test_each_example_plans_without_a_finding(run_plan, example):
    output, plan = run_plan(example)
    avoidable = [finding for finding in plan["findings"] if finding["code"] not in UNAVOIDABLE]
    assert (output.succeeded().changed, avoidable) == (0, [])
    assert all(service["endpoints"][0] in output.text for service in plan["services"].values())


def test_an_ini_inventory(run_plan):
    inventory = """[ascend]
npu-10 ansible_host=192.0.2.10 ascend_devices=0,1 ascend_device_ips=198.51.100.3,198.51.100.4
npu-2 ansible_host=192.0.2.2 ascend_devices=0-1 ascend_device_ips=198.51.100.1-2
[ascend:vars]
ascend_services={"s": {"engine": "mindie", "image": "example.com/m:2.3.0", "model": "/m", "nodes": "2"}}
"""
    _, plan = run_plan(inventory, name="hosts.ini")
    assert [replica["name"] for replica in plan["services"]["s"]["replicas"]] == ["s-npu-2-0"]


def test_a_byte_order_mark_that_ansible_cannot_read_is_named(run_plan):
    run_plan("\ufeff[ascend]\r\nnpu-1\r\n", name="hosts.ini")[0].failed_with("byte order mark")


def test_templates_are_evaluated_and_unsafe_text_is_not(run_plan):
    keys = (
        """port: '{{ base + 1 }}', nodes: '{{ no | default(omit) }}', args: {chat-template: !unsafe '{{ messages }}'}"""
    )
    _, plan = run_plan(two_hosts(keys, "base: 9000"))
    given = flags(plan["services"]["s"]["replicas"][0]["members"][0]["processes"][0])
    assert (given["port"], given["chat-template"]) == ("9001", "{{ messages }}")


def test_services_may_come_from_the_calling_play(run_plan, tmp_path):
    playbook = tmp_path / "site.yml"
    variables = f"{{ascend_services: {{mine: {SERVICE % ''}}}, ascend_hardware: a3}}"
    roles = "[{role: npufleet.ascend.plan, plan_job: plan}]"
    playbook.write_text(f"- {{hosts: ascend, gather_facts: false, vars: {variables}, roles: {roles}}}")
    _, plan = run_plan(two_hosts(""), playbook=playbook)
    assert [replica["parallel"]["tp"] for replica in plan["services"]["mine"]["replicas"]] == [16, 16]


def test_a_vault_value_is_a_secret_like_any_other(run_plan, tmp_path):
    (tmp_path / "password").write_text("p")
    vault = ("--vault-password-file", tmp_path / "password")
    encrypted = execute("ansible-vault", "encrypt_string", *vault, "--output", tmp_path / "value", "s3cr3t")
    value = "!vault " + json.dumps("\n".join((tmp_path / "value").read_text().split()[2:]))
    inventory = two_hosts(f"secret_env: {{A: {value}, B: '{{{{ key }}}}'}}", f"key: {value}")

    output, plan = run_plan(inventory, "-vvv", *vault)
    assert encrypted.status == output.status == 0 and "s3cr3t" not in output.text + json.dumps(plan)
    run_plan(inventory)[0].failed_with("secret_env.A cannot be evaluated")


@pytest.mark.parametrize(
    ("inventory", "code"),
    [
        ("all: {hosts: {a: {}}}", "inventory.no_hosts"),
        ("ascend: [unclosed", "inventory.no_hosts"),
        ("ascend: {hosts: {a: {}}}", "inventory.no_services"),
        (two_hosts("port: '{{ nothing }}'"), "value.template"),
        (two_hosts("port: '{{ 1 / 0 }}'"), "value.template"),
        (two_hosts("secret_env: {A: 's3cr3t{{'}"), "value.template"),
        (two_hosts("port: '{{ loop }}'", "loop: '{{ loop }}'"), "value.template"),
        (two_hosts("revision: '{{ via }}'", "via: '{{ inventory_hostname }}'"), "inventory.differs"),
        (two_hosts("engine_version: 0.10"), "value.unquoted"),
    ],
    ids=range(9),
)
def test_a_wrong_inventory_gets_a_finding_and_a_plan_file(run_plan, inventory, code):
    output, plan = run_plan(inventory)
    output.failed_with(f"[{code}]")
    assert [finding["code"] for finding in plan["findings"]] == [code]
    assert "s3cr3t" not in output.text


@pytest.mark.parametrize("kind", ["filter", "module", "role"])
def test_ansible_doc_has_a_page_for_everything(kind):
    files = ROOT.glob({"filter": "plugins/filter/*.py", "module": "plugins/modules/*.py", "role": "roles/*"}[kind])
    names = [f"npufleet.ascend.{path.stem}" for path in files]
    output = execute("ansible-doc", "--playbook-dir", ROOT / "playbooks", "--json", "-t", kind, *names).succeeded()
    pages = json.JSONDecoder().raw_decode(output.text[output.text.index("{") :])[0]
    assert sorted(pages) == sorted(names)
    assert all(page.get("examples") or page["entry_points"] for page in pages.values())


def test_a_sliced_job_is_refused(run_plan):
    output, _ = run_plan(two_hosts(""), "-e", "awx_job_slice_count=2")
    output.failed_with("inventory.sliced")
