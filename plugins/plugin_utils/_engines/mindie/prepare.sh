# The tag does not tell the install layout, so look for it.
source /usr/local/Ascend/ascend-toolkit/set_env.sh
source /usr/local/Ascend/nnal/atb/set_env.sh

service_home=/usr/local/Ascend/mindie/latest/mindie-service

package_directory() {
    python3 -c 'import importlib.util, sys; print(importlib.util.find_spec(sys.argv[1]).submodule_search_locations[0])' \
        "$1" 2>/dev/null || ls -d /usr/local/lib/python3*/site-packages/"$1" 2>/dev/null | tail -n 1
}

if [ -x $service_home/bin/mindieservice_daemon ]; then
    source /usr/local/Ascend/atb-models/set_env.sh
    source /usr/local/Ascend/mindie/set_env.sh
    export ASCEND_SERVE_DIRECTORY=$service_home
    export ASCEND_SERVE_PROGRAM=$service_home/bin/mindieservice_daemon
    # Rebuilt images keep the daemon under this name, behind a wrapper that would source the scripts again.
    if [ -x $service_home/bin/mindieservice_daemon_ ]; then
        export ASCEND_SERVE_PROGRAM=$service_home/bin/mindieservice_daemon_
    fi
elif command -v mindie_llm_server >/dev/null; then
    source "$(package_directory mindie_llm)/set_env.sh"
    ATB_SPEED_HOME_PATH=$(package_directory atb_llm)
    export ATB_SPEED_HOME_PATH ASCEND_SERVE_PROGRAM=mindie_llm_server
else
    echo "This image holds neither $service_home/bin/mindieservice_daemon nor mindie_llm_server." >&2
    exit 127
fi
