"""Sets up and checks mutual TLS in MindIE: for clients, management and metrics, and between hosts."""

from __future__ import annotations

from pathlib import Path

from ....module_utils._containers.runtime import plain_user
from ....module_utils._findings import Findings
from ..._planner.layout import Layout
from .sections import BACKEND, SERVER, Config

PREPARE = Path(__file__).with_name("prepare_tls.sh").read_text(encoding="utf-8")

# Under the install directory, where PREPARE puts them.
_DIRECTORY = "security/ascend-serve/"
_FEWEST_RSA_BITS = 3072


def switch_on(config: Config, layout: Layout) -> None:
    config[SERVER].update(httpsEnabled=True, tlsCaPath=_DIRECTORY)
    for plane in ("tls", "managementTls", "metricsTls"):
        config[SERVER].update(_files(plane, "CaFile"))
    if layout.nodes > 1:
        config[BACKEND].update(interNodeTLSEnabled=True, interNodeTlsCaPath=_DIRECTORY)
        config[BACKEND].update(_files("interNodeTls", "CaFiles"))


def _files(plane: str, ca_key: str) -> Config:
    return {
        f"{plane}{ca_key}": ["ca.pem"],
        f"{plane}Cert": f"{_DIRECTORY}cert.pem",
        f"{plane}Pk": f"{_DIRECTORY}key.pem",
        f"{plane}CrlPath": "",
        f"{plane}CrlFiles": [],
    }


def check(layout: Layout, findings: Findings) -> None:
    service = layout.service
    if service.tls is None:
        return
    if layout.split:
        message = "tls is not supported together with MindIE's prefill and decode"
        findings.refuse("key.unsupported", message, "remove tls, and give the gateway a certificate")
        return
    for slot in layout.slots:
        own, on_host = service.tls.on(slot.host.name), findings.about(hosts=[slot.host.name])
        leads = slot is layout.slots[0]
        # MindIE applies its RSA minimum to any key, so no elliptic curve passes.
        if leads and (own.rsa_bits or 0) < _FEWEST_RSA_BITS:
            kind = f"has {own.rsa_bits} bits" if own.rsa_bits else "is not RSA"
            message = f"a key in tls {kind}, and MindIE wants {_FEWEST_RSA_BITS} bits or more"
            fix = f"issue the certificate for an RSA key of {_FEWEST_RSA_BITS} bits"
            on_host.error("tls.certificate", message, fix)
        use = "server" if leads else "client"
        if use not in own.uses:
            message = f"MindIE is a TLS {use} on this host, and its certificate is not for that use"
            on_host.error("tls.certificate", message, "issue it with both serverAuth and clientAuth")
        if leads and layout.nodes > 1 and slot.host.has_address and slot.host.address not in own.addresses:
            message = f"followers call their leader at {slot.host.address}, which its certificate does not name"
            fix = f"add IP:{slot.host.address} to its subjectAltName, or give the host its own in tls.hosts"
            on_host.error("tls.certificate", message, fix)
    if service.version < (3, 0, 0):
        message = "before 3.0 the vendor documents only keys with a KMC passphrase, so a plain key may be refused"
        findings.warning("mindie.tls", message, "use a 3.0 image")
    if plain_user(service.container.user) != "0":
        message = f"the certificates are copied into MindIE's install directory, as user {service.container.user}"
        findings.warning("mindie.tls", message, "use an image in which that user owns the directory")
