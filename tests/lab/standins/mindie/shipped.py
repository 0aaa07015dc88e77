"""The config.json that comes with the images. As with the real one, it needs certificates and a model to start."""

from __future__ import annotations

from typing import Any


def shipped_config() -> dict[str, Any]:
    model = {
        "modelInstanceType": "Standard",
        "modelName": "model",
        "modelWeightPath": "/data/model",
        "worldSize": 4,
        "cpuMemSize": 0,
        "npuMemSize": -1,
        "backendType": "atb",
        "trustRemoteCode": False,
    }
    schedule = {
        "templateType": "Standard",
        "templateName": "Standard_LLM",
        "cacheBlockSize": 128,
        "maxPrefillBatchSize": 50,
        "maxPrefillTokens": 8192,
        "prefillTimeMsPerReq": 150,
        "prefillPolicyType": 0,
        "decodeTimeMsPerReq": 50,
        "decodePolicyType": 0,
        "maxBatchSize": 200,
        "maxIterTimes": 512,
        "maxPreemptCount": 0,
        "supportSelectBatch": False,
        "maxQueueDelayMicroseconds": 5000,
    }
    server = {
        "ipAddress": "127.0.0.1",
        "managementIpAddress": "127.0.0.2",
        "port": 1025,
        "managementPort": 1026,
        "metricsPort": 1027,
        "allowAllZeroIpListening": False,
        "maxLinkNum": 1000,
        "httpsEnabled": True,
        "inferMode": "standard",
        "tokenTimeout": 600,
        "e2eTimeout": 600,
        "distDPServerEnabled": False,
        "interCommPort": 1121,
        "interCommTLSEnabled": True,
        "tlsCaPath": "security/ca/",
        **_plane("tls", "", "ca.pem"),
        **_plane("managementTls", "management/", "management_ca.pem"),
        **_plane("metricsTls", "metrics/", "metrics_ca.pem"),
    }
    backend = {
        "backendName": "mindieservice_llm_engine",
        "modelInstanceNumber": 1,
        "npuDeviceIds": [[0, 1, 2, 3]],
        "tokenizerProcessNumber": 8,
        "multiNodesInferEnabled": False,
        "multiNodesInferPort": 1120,
        "interNodeTLSEnabled": True,
        "interNodeTlsCaPath": "security/grpc/ca/",
        "interNodeTlsCaFiles": ["ca.pem"],
        "interNodeTlsCert": "security/grpc/certs/server.pem",
        "interNodeTlsPk": "security/grpc/keys/server.key.pem",
        "interNodeTlsCrlPath": "security/grpc/certs/",
        "interNodeTlsCrlFiles": ["server_crl.pem"],
        "ModelDeployConfig": {"maxSeqLen": 2560, "maxInputTokenLen": 2048, "truncation": False, "ModelConfig": [model]},
        "ScheduleConfig": schedule,
    }
    return {"Version": "1.0.0", "ServerConfig": server, "BackendConfig": backend}


def _plane(prefix: str, directory: str, authority: str) -> dict[str, Any]:
    return {
        f"{prefix}CaFile": [authority],
        f"{prefix}Cert": f"security/certs/{directory}server.pem",
        f"{prefix}Pk": f"security/keys/{directory}server.key.pem",
        f"{prefix}CrlPath": f"security/{directory}certs/",
        f"{prefix}CrlFiles": ["server_crl.pem"],
    }
