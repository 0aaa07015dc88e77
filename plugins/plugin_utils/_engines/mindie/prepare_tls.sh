
# MindIE reads certificates only from inside its install directory, and follows no link.
certificates=${ASCEND_SERVE_DIRECTORY:-$(package_directory mindie_llm)}/security/ascend-serve
for name in ca cert key; do
    if ! { install -d -m 700 "$certificates" && install -m 400 "/etc/ascend-serve/tls-$name.pem" "$certificates/$name.pem"; }; then
        echo "The certificates cannot be copied to $certificates." >&2
        exit 1
    fi
done
