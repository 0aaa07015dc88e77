"""How large a member's /dev/shm must be.

Pages are taken only on use. So a size that is too small fails under load and not at the start, and a large one costs
nothing.
"""

from __future__ import annotations

import math

from ..._inventory import values
from ..._inventory.service import Service
from ..._inventory.values import RawMapping
from ..._planner.layout import Layout
from .options import as_mapping, tokens

# Ray asks for an object store of 10 GB or more, whatever /dev/shm holds.
_RAY_GIB = 16
# Each dp rank has a queue to its workers, and each worker has a queue back. A queue is a ring of ten chunks.
_CHUNKS, _REQUEST_CHUNK_MIB, _REPLY_CHUNK_MIB = 10, 16, 24
# The queues of its tp and dcp groups.
_GROUP_QUEUES_MIB = 48
_DEFAULT_OFFLOAD_BYTES = 8 << 30
_DEFAULT_MEDIA_CACHE_GIB = 4


def size(layout: Layout, service: Service, uses_ray: bool) -> str:
    if service.defaults < 2:
        return f"{_RAY_GIB if uses_ray else 1}g"
    ranks = max(layout.per_node // layout.rank_size, 1)
    queues = _RAY_GIB if uses_ray else _queues_gib(layout, service, ranks)
    return f"{max(math.ceil(queues + ranks * _caches_gib(layout, service)), 1)}g"


def _queues_gib(layout: Layout, service: Service, ranks: int) -> float:
    if layout.rank_size == 1:  # A single worker runs in the engine's own process.
        return 0
    request_chunk = tokens(service.env.get("VLLM_MQ_MAX_CHUNK_BYTES_MB")) or _REQUEST_CHUNK_MIB
    return (ranks * (_CHUNKS * request_chunk + _GROUP_QUEUES_MIB) + layout.per_node * _CHUNKS * _REPLY_CHUNK_MIB) / 1024


def _caches_gib(layout: Layout, service: Service) -> float:
    """What one dp rank keeps in host memory: offloaded KV cache, and processed images and sounds."""
    options = service.options
    media = options.get("mm-processor-cache-gb", _DEFAULT_MEDIA_CACHE_GIB)
    offloaded = _offloaded_bytes(as_mapping(options, "kv-transfer-config"), min(layout.rank_size, layout.per_node))
    return (
        offloaded / 2**30
        + _number(options.get("kv-offloading-size"))
        + (_number(media) if options.get("mm-processor-cache-type") == "shm" else 0)
    )


def _offloaded_bytes(connector: RawMapping, workers: int) -> float:
    extra = values.or_none(values.mapping, connector.get("kv_connector_extra_config")) or {}
    if isinstance(extra.get("connectors"), list):
        return sum(_offloaded_bytes(inner, workers) for inner in extra["connectors"] if isinstance(inner, dict))
    if "Offload" not in str(connector.get("kv_connector")):
        return 0
    by_rank = workers * _number(extra.get("cpu_bytes_to_use_per_rank"))
    return by_rank or _number(extra.get("cpu_bytes_to_use")) or _DEFAULT_OFFLOAD_BYTES


def _number(value: object) -> float:
    return values.or_none(values.positive_number(2**50), value) or 0
