
# The launcher takes one word as the program.
keeper=$(mktemp)
printf '#!/bin/sh\nexec python3 /etc/ascend-serve/role_keeper.py /etc/ascend-serve/servers.json %s\n' \
    "$ASCEND_SERVE_PROGRAM" >"$keeper"
chmod 700 "$keeper"
export ASCEND_SERVE_PROGRAM=$keeper
