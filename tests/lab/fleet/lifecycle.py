"""Bringing a whole lab up and down."""

from __future__ import annotations

import os

from . import access, ascend_host, controller, disk, images, packages, reboot, registry, weights
from .cgroups import Cgroup
from .commands import run, say
from .layout import REPOSITORY, Lab, Shape, exclusive
from .node import Node


def up(lab: Lab, shape: Shape) -> None:
    os.umask(0o022)
    with exclusive("machine.setup"):
        packages.install_missing()
        packages.make_venv(REPOSITORY)
    down(lab)
    try:
        _build(lab, shape)
    except BaseException:
        down(lab)
        raise
    say(f"{lab.name} is up: {', '.join(host.name for host in lab.hosts)} ({shape.hardware})")


def down(lab: Lab) -> None:
    controller.end_leftover_commands(lab)
    Cgroup.of(lab).destroy()
    run("rm", "-rf", "--one-file-system", lab.state)


def _build(lab: Lab, shape: Shape) -> None:
    lab.state.mkdir(parents=True, mode=0o700)
    lab.record_shape(shape)
    Cgroup.create_for(lab)
    controller.start(lab)
    controller.join(lab)
    access.write_ssh_files(lab)
    (lab.state / "fabric").mkdir()
    (lab.state / "weights").symlink_to(weights.weights_directory())
    driver_package = lab.state / "driver-package"
    ascend_host.build_driver_package(driver_package, shape.hardware)
    nodes = [Node(lab, host) for host in lab.hosts]
    for node in nodes:
        disk.install_system(node)
        reboot.install(node)
        if node.host.has_npus:
            ascend_host.install_driver(node, driver_package)
        node.power_on()
    catalogue = images.catalogue(shape.hardware)
    registry.start(lab)
    registry.push(list(catalogue.values()))
    access.write_inventory(lab, {key: registry.reference(image) for key, image in catalogue.items()}, weights.MODELS)
    for node in nodes:
        node.wait_for_boot()
