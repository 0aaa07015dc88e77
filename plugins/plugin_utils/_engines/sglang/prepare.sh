# CANN's entrypoint sources these, but an image that is built on it may have another.
[ -n "${ASCEND_TOOLKIT_HOME:-}" ] || source /usr/local/Ascend/ascend-toolkit/set_env.sh || true
[ -n "${ATB_HOME_PATH:-}" ] || source /usr/local/Ascend/nnal/atb/set_env.sh || true
