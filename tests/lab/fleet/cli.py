"""The commands of `tests/lab/lab`."""

from __future__ import annotations

import argparse
import os
import signal
from pathlib import Path

from . import access, controller, driver_packages, faults, lifecycle, packages, registry, systemd
from .ascend_host import DEVICE_COUNT
from .commands import LabError, say
from .layout import MAX_NODES, Lab, Shape, exclusive
from .node import Node


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    if options.command == "fault" and options.list:
        print("\n".join(faults.KINDS))
        return 0
    try:
        if os.geteuid() != 0:
            raise LabError(
                "needs root: it makes namespaces, mounts and device nodes, and runs a Docker daemon per node"
            )
        lab = Lab.from_environment()
        if options.command in ("run", "node"):
            _become_command(lab, options)
        options.action(lab, options)
    except (LabError, OSError) as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="lab", description="A fleet of Ascend servers on this machine.")
    parser.epilog = "LAB_NAME selects one of several independent labs."
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, action: object, summary: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(action=action)
        return subparser

    up = command("up", _up, "set up what is missing and start a fresh lab")
    up.add_argument("--nodes", type=int, default=4, metavar="N", help="NPU servers (default: 4)")
    up.add_argument("--hardware", choices=list(DEVICE_COUNT), default="a2")
    up.add_argument("--share", action="append", default=[], metavar="DIR", help="show DIR, read-only, on every node")
    command("run", None, "run a command on the controller's network").add_argument("argv", nargs=argparse.REMAINDER)
    node = command("node", None, "run a command on a node")
    node.add_argument("name")
    node.add_argument("argv", nargs=argparse.REMAINDER)
    command("stop", _stop, "cut the power of a node, or of `registry`").add_argument("name")
    start = command("start", _start, "boot a node, or `registry`, with its disk kept")
    start.add_argument("name")
    start.add_argument("--systemd", action="store_true", help="with the machine's systemd as its first process")
    fault = command("fault", _fault, "break something on a node")
    fault.add_argument("--list", action="store_true", help="print the kinds of fault")
    fault.add_argument("name", nargs="?")
    fault.add_argument("kind", nargs="?")
    fault.add_argument("device", nargs="?", help="a physical id, or `all` (default: 0)")
    command("heal", _heal, "undo the faults of one node, or of all").add_argument("name", nargs="?")
    drivers = command(
        "driver-packages", _driver_packages, "write packages of driver and firmware, and print their paths"
    )
    drivers.add_argument("directory", type=Path)
    drivers.add_argument("--driver", default="26.0.rc1", metavar="VERSION")
    drivers.add_argument("--firmware", default="7.9.0.1.220", metavar="VERSION")
    command("down", _down, "remove the lab")
    return parser


def _become_command(lab: Lab, options: argparse.Namespace) -> None:
    argv = options.argv[1:] if options.argv[:1] == ["--"] else options.argv
    if not argv:
        raise LabError(f"`{options.command}` needs a command to run")
    if len(argv) == 1 and " " in argv[0] and not os.path.exists(argv[0]):
        argv = ["sh", "-c", argv[0]]
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if options.command == "run":
        access.become_command(lab, argv)
    Node(lab, lab.host(options.name)).become_command(argv)


def _up(lab: Lab, options: argparse.Namespace) -> None:
    if not 1 <= options.nodes <= MAX_NODES:
        raise LabError(f"--nodes must be 1 to {MAX_NODES}")
    shares = sorted({os.path.abspath(share) for share in options.share})
    for share in shares:
        if share == "/" or not Path(share).is_dir():
            raise LabError(f"--share {share} must be a directory other than /")
    with exclusive(lab.name):
        lifecycle.up(lab, Shape(options.nodes, options.hardware, shares))


def _down(lab: Lab, options: argparse.Namespace) -> None:
    with exclusive(lab.name):
        lifecycle.down(lab)


def _stop(lab: Lab, options: argparse.Namespace) -> None:
    if options.name == "registry":
        registry.stop(lab)
    else:
        Node(lab, lab.host(options.name)).power_off()


def _start(lab: Lab, options: argparse.Namespace) -> None:
    if options.systemd:
        with exclusive("machine.setup"):
            packages.install_missing({systemd.PROGRAM: "systemd"})
    controller.join(lab)
    if options.name == "registry":
        registry.start(lab)
        return
    node = Node(lab, lab.host(options.name))
    if not node.init_pid():
        # Clears what a node that crashed by itself has left.
        node.power_off()
        node.power_on(options.systemd)
    node.wait_for_boot()


def _fault(lab: Lab, options: argparse.Namespace) -> None:
    if not options.kind:
        raise LabError("`fault` needs a node and a kind, or --list")
    faults.inject(Node(lab, lab.host(options.name)), options.kind, options.device)


def _heal(lab: Lab, options: argparse.Namespace) -> None:
    for host in [lab.host(options.name)] if options.name else lab.hosts:
        faults.heal(Node(lab, host))


def _driver_packages(lab: Lab, options: argparse.Namespace) -> None:
    if lab.shape.hardware not in driver_packages.NAMES:
        raise LabError(f"the names of the packages for {lab.shape.hardware} are not known")
    paths = driver_packages.write_packages(options.directory, lab.shape.hardware, options.driver, options.firmware)
    print(*(path.resolve() for path in paths), sep="\n")
