# The entrypoint of the A2 and A3 images has sourced these; that of the 310P images has not.
if [ -z "${ASCEND_TOOLKIT_HOME:-}" ] && [ -f /usr/local/Ascend/ascend-toolkit/set_env.sh ]; then
    source /usr/local/Ascend/ascend-toolkit/set_env.sh
fi
if [ -z "${ATB_HOME_PATH:-}" ] && [ -f /usr/local/Ascend/nnal/atb/set_env.sh ]; then
    source /usr/local/Ascend/nnal/atb/set_env.sh
fi

# The images set these two only in ~/.bashrc, which a detached container never reads.
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/lib
for jemalloc in /usr/lib/*-linux-gnu/libjemalloc.so.2 /usr/lib64/libjemalloc.so.2; do
    if [ -f "$jemalloc" ]; then
        export LD_PRELOAD=$jemalloc${LD_PRELOAD:+:$LD_PRELOAD}
        break
    fi
done

# On Ascend 950 the host's libraries for the fabric are mounted here, where Ubuntu's loader does not look.
if [ -e /usr/lib64/liburma.so.0 ] && [ ! -e /usr/lib64/libc.so.6 ]; then
    export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:/usr/lib64
fi
