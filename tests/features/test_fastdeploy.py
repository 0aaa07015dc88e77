from ..traffic import seconds_until, status_of

NAME = "ascend-s-npu-01-0"
PASSWORD = "a 'password\" of: $REDIS"


def fastdeploy(**keys):
    return {"engine": "fastdeploy", "image": "{{ lab_images.fastdeploy }}", "model": "{{ lab_models.dense }}", **keys}


def test_it_serves_across_two_nodes_and_a_killed_follower_heals(lab):
    services = {"s": fastdeploy(hosts=["npu-01", "npu-02"], parallel={"tp": 16}, args="--max-model-len 8192")}
    assert "fastdeploy.image" in lab.deploy(services).text
    assert "FastDeploy stand-in on 2 nodes and 16 devices" in lab.chat("npu-01", "s")
    before = lab.containers()
    lab.shell("npu-02", f"docker exec {NAME} sh -c 'kill -KILL $(pgrep -P 1)'")
    seconds_until(lambda: len(lab.containers().items() - before.items()) == 2, 90)
    seconds_until(lambda: status_of(lab, "http://192.0.2.11:7100/") == "200", 90)
    assert "2 nodes" in lab.chat("npu-01", "s")
    assert lab.deploy(services).changed == 0


def test_prefill_and_decode_meet_in_redis_with_a_password_that_shows_nowhere(lab):
    def services(password):
        args = {"scheduler-host": "192.0.2.10", "scheduler-password": password}
        return {"s": fastdeploy(prefill={"hosts": "npu-01"}, decode={"hosts": "npu-02"}, args=args)}

    redis = ("redis-server", "--bind", "192.0.2.10", "--save", "", "--requirepass", PASSWORD)
    lab.call("node", "gw-01", *redis, "--daemonize", "yes", "--pidfile", "/run/redis.pid").succeeded()
    try:
        lab.play("deploy", services("another one")).failed_with("Redis refuses the password")
        output = lab.deploy(services(PASSWORD), "--diff", "-v").text
        assert "Prefill ran on 192.0.2.11 and decode on 192.0.2.12" in lab.chat("npu-01", "s")
        output += lab.shell("npu-01", f"docker inspect {NAME}; docker logs {NAME}; docker exec {NAME} ps -efww")
        assert "--scheduler-host" in output and "of: $REDIS" not in output
        assert lab.deploy(services(PASSWORD)).changed == 0
    finally:
        lab.shell("gw-01", "kill $(cat /run/redis.pid)")
