"""The guide's examples, read as an operator reads them: files to write, edits to make, and commands to type."""

import re
from typing import NamedTuple

from .planning import ROOT

GUIDE = ROOT / "docs/guide"
CHAPTERS = [GUIDE / "README.md", *sorted(path for path in GUIDE.glob("[0-9]*.md") if ".zh-CN" not in path.name)]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```\n", re.S | re.M)


class File(NamedTuple):
    name: str
    text: str

    def apply(self, project):
        """A file that the starter project has is only shown, so it must be shown as it is."""
        path = project / self.name
        if path.exists():
            assert path.read_text().removeprefix("---\n") == self.text
        path.write_text(self.text)


class Edit(NamedTuple):
    name: str
    diff: str

    def apply(self, project):
        path, lines = project / self.name, self.diff.splitlines(keepends=True)
        before, after = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        assert path.read_text().count(before) == 1, f"{self.name} does not have this once:\n{before}"
        path.write_text(path.read_text().replace(before, after))


class Commands(NamedTuple):
    script: str
    shown: list[str]

    @property
    def fails(self):
        return any(line.startswith("ERROR [") for line in self.shown)

    def not_printed_in(self, output):
        """The widths of columns do not count, and a line that ends in three dots is only the start of one."""
        printed = "".join(f"\n{' '.join(line.split())}\n" for line in output.splitlines())
        return [line for line in self.shown if f"\n{' '.join(line.split())}\n".removesuffix("...\n") not in printed]


def examples(chapter):
    """YAML whose first line names no file is an aside, and is left out."""
    for language, text in FENCED.findall(chapter.read_text()):
        first, _, rest = text.partition("\n")
        if language == "sh":
            yield Commands(text, [])
        elif language == "console":
            yield Commands(first.removeprefix("$ "), rest.splitlines())
        elif first.startswith("# "):
            yield {"yaml": File, "diff": Edit}[language](first.removeprefix("# "), rest)
        else:
            assert language == "yaml", f"{chapter.name} has a block that no test would run:\n{text}"
