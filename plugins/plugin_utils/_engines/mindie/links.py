"""Probes a MindIE prefill or decode server for its role, and for its links to the other side."""

from __future__ import annotations

from ....module_utils._formats import ConditionSpec
from ..._planner.engine import Probe

_NETWORK = "run preflight.yml with ascend_ping_matrix=true"
# PDErrorCode of MindIE's workers.
_MEANINGS = {
    "2000": "PD_UNLINK_ERROR: an earlier link could not be closed; restart both sides",
    "2001": f"PD_LINK_ERROR: the devices could not connect, or their TLS switches differ; {_NETWORK}",
    "2002": "PD_SWITCH_ROLE_ERROR: the server could not change its role; restart it",
    "2003": f"PD_PULL_KV_ERROR: decode could not fetch the KV cache; {_NETWORK}",
    "2004": "PD_PULL_KV_UNKNOWN_ERROR: fetching the KV cache failed for no known reason; see logs.yml",
    "2005": "PD_UNKNOWN_ERROR: MindIE gives no reason; see logs.yml",
    "2006": f"TRANSFER_KV_ERROR: the KV cache could not be sent; {_NETWORK}",
    "2007": "CLEAR_KV_ERROR: the KV cache could not be freed; restart the server",
    "2008": "PD_LINK_QUERY_ERROR: the state of the link could not be read; see logs.yml",
    "pull kv failed": f"decode could not fetch the KV cache; {_NETWORK}",
}
_FAILED_LINK = r'"target"\s*:\s*"?(?P<peer>\d+)"?\s*,\s*"link"\s*:\s*"failed\s*:\s*(?P<code>[^".]*)'
_LINK_FAILED = "its link to instance {peer} failed with {code} ({meaning})"


def status_url(management_url: str) -> str:
    return f"{management_url}/v1/status"  # /v2/status calls a failed link "ok".


def with_status_checks(probe: Probe, management_url: str) -> Probe:
    """Points a probe at the status page, since the health check fails on a broken link that no restart repairs.

    No request is sent: a prefill or decode server answers only the coordinator.
    """
    url = status_url(management_url)
    conditions = [
        ConditionSpec(url=url, pattern=_FAILED_LINK, message=_LINK_FAILED, meanings=_MEANINGS, is_failure=True),
        _waiting(url, "RoleUnknown", "the controller has not given it a role"),
        _waiting(url, "RoleSwitching", "it is loading its weights or linking to its peers"),
    ]
    return probe._replace(task="health", health_url=url, healthy_statuses=(200,), conditions=conditions)


def _waiting(url: str, status: str, message: str) -> ConditionSpec:
    pattern = rf'"roleStatus"\s*:\s*"{status}"'
    return ConditionSpec(url=url, pattern=pattern, message=message, meanings={}, is_failure=False)
