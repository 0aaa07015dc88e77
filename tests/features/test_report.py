"""The report in headless Chromium. No lab is needed."""

import json
import re
from html import unescape

import pytest
import yaml

from tools.browser import open_page

from ..driving import execute
from ..lab.fleet.packages import install_missing
from ..planning import ROOT, vllm
from ..unit.troubled_fleet import MARKUP, page_of, troubled_status

# The report may run no script, so another page frames it and looks inside.
FRAME = """<!DOCTYPE html><meta charset="utf-8"><pre id="seen"></pre><script>
function look(frame) {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const visible = () => all(".name").filter(name => name.offsetWidth).map(name => name.textContent);
  const seen = {title: page.title, text: page.body.innerText, hosts: visible(), filtered: {}};
  seen.elements = [...new Set(all("*").map(element => element.localName))];
  seen.fetched = frame.contentWindow.performance.getEntriesByType("resource").length;
  seen.height = page.querySelector(".map").offsetHeight;
  all("details").forEach(details => details.open = true);
  seen.overflow = page.documentElement.scrollWidth - page.documentElement.clientWidth;
  for (const label of all("label")) { label.click(); seen.filtered[label.textContent] = visible(); }
  document.getElementById("seen").textContent = JSON.stringify(seen);
}
</script><iframe src="report.html" width="%d" height="800" onload="look(this)"></iframe>"""


@pytest.fixture
def look(tmp_path):
    install_missing({"chromium": "chromium"})

    def at_width(width):
        (tmp_path / "frame.html").write_text(FRAME % width)
        dom = open_page(tmp_path / "frame.html", "--allow-file-access-from-files", "--dump-dom")
        seen = json.loads(unescape(re.search('<pre id="seen">(.*?)</pre>', dom, re.S)[1]))
        assert not {"img", "script"} & set(seen["elements"])
        assert (seen["fetched"], seen["overflow"]) == (0, 0)
        return seen

    return at_width


def test_a_failed_plan_writes_the_same_page_twice_and_markup_stays_text(tmp_path, look):
    services = {"s": vllm(served_name="<b>m</b>", secret_env={"KEY": "do-not-show"}), "t": vllm(**{MARKUP: 1})}
    hosts = {"<i>npu-1": {"ansible_host": "192.0.2.1"}}
    inventory, page = tmp_path / "hosts.yml", tmp_path / "report.html"
    inventory.write_text(yaml.safe_dump({"ascend": {"hosts": hosts, "vars": {"ascend_services": services}}}))
    pages = set()
    for seed in ("1", "2"):
        arguments = ("-i", inventory, ROOT / "playbooks/plan.yml", "-e", f"ascend_report_file={page}")
        output = execute("ansible-playbook", *arguments, cwd=tmp_path, PYTHONHASHSEED=seed)
        output.failed_with("key.unknown")
        assert output.changed == 0
        pages.add(page.read_text())
    assert len(pages) == 1 and "do-not-show" not in pages.pop()
    seen = look(1280)
    assert (seen["title"], seen["hosts"]) == ("Ascend fleet: plan", ["<i>npu-1"])
    assert "<b>m</b>" in seen["text"] and "<img src=x onerror=alert(1)>" in seen["text"]


@pytest.mark.parametrize(("count", "width", "most_height"), [(8, 360, 1100), (200, 1440, 1300), (200, 360, 5000)])
def test_the_map_fits_the_window_and_its_filters_work(tmp_path, look, count, width, most_height):
    (tmp_path / "report.html").write_text(page_of("status", troubled_status(count, stranger=MARKUP)))
    seen = look(width)
    assert seen["title"] == "Ascend fleet: status" and seen["height"] < most_height
    assert seen["hosts"] == [f"npu-{n}" for n in range(1, count + 1)]
    assert seen["filtered"]["Needs attention: 4"] == ["npu-4", "npu-5", "npu-6", "npu-8"]
    assert seen["filtered"]["Esplit"] == ["npu-1", "npu-2", "npu-3"]
