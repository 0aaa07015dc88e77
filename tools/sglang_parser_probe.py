"""Writes how many words each flag of the importable SGLang's server takes, as JSON, to the file that is named."""

import json
import sys
from pathlib import Path

from tests.real.sglang_judge import server_parser

if __name__ == "__main__":
    # A removed flag stays in the parser, only to name its replacement.
    actions = (action for action in server_parser()._actions if not getattr(action, "error_message", None))
    # Each spelling is a flag of its own, since they come and go separately.
    options = [([name], action.nargs) for action in actions for name in action.option_strings]
    Path(sys.argv[1]).write_text(json.dumps(options))
