"""Regenerates the README's picture of the report, from the plan of an example inventory.

Usage: .venv/bin/python tools/report_picture.py
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from tools.browser import open_page  # noqa: E402


def main() -> None:
    picture = ROOT / "docs/images/report.png"
    picture.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as directory:
        page = Path(directory, "report.html")
        plan = ["-i", "inventories/mixed-fleet.yml", "playbooks/plan.yml", "-e", f"ascend_report_file={page}"]
        program = Path(sys.executable).with_name("ansible-playbook")
        subprocess.run([str(program), *plan], cwd=ROOT, stdin=subprocess.DEVNULL, check=True)
        open_page(page, "--window-size=1200,940", "--disable-lcd-text", f"--screenshot={picture}")


if __name__ == "__main__":
    main()
