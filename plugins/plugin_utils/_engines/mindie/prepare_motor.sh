# $part is controller or coordinator. Neither needs CANN. The tag does not tell the install layout, so look for it.
service_home=/usr/local/Ascend/mindie/latest/mindie-service

if [ -x "$service_home/bin/ms_$part" ]; then
    source /usr/local/Ascend/mindie/set_env.sh
    export ASCEND_SERVE_DIRECTORY=$service_home ASCEND_SERVE_PROGRAM=$service_home/bin/ms_$part
elif command -v "mindie_motor_$part" >/dev/null; then
    export ASCEND_SERVE_PROGRAM=mindie_motor_$part
else
    echo "This image holds neither $service_home/bin/ms_$part nor mindie_motor_$part." >&2
    exit 127
fi
