# The image is the operator's own. Paddle's base images source these in ~/.bashrc, which a container never reads.
for script in /usr/local/Ascend/{ascend-toolkit,nnal/atb}/set_env.sh; do
    if [ -f "$script" ]; then
        source "$script"
    fi
done

# FastDeploy logs under its working directory by default, where logs.yml would not look.
if mkdir -p "$HOME/fastdeploy/log" 2>/dev/null; then
    export FD_LOG_DIR=$HOME/fastdeploy/log
fi
