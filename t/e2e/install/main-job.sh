# shellcheck shell=bash
# What both ways of installing must be able to do, with the system's nginx.

# eventually COMMAND...
eventually() {
    for _ in {1..300}; do
        "$@" > /dev/null 2>&1 && return
        sleep 0.1
    done

    "$@"
}

# As the systemd unit would: as "mce", with the engine's group.
start_helper() {
    install -d -o mce -g mce /run/mce
    setpriv --reuid mce --regid mce --groups "$(stat -c %g /run/docker.sock)" \
        --no-new-privs "$1" &
    helper=$!
    trap 'kill $helper; wait $helper' EXIT
    eventually curl -sf http://127.0.0.1:8080/health
}

stop_helper() {
    trap - EXIT
    kill "$helper"
    wait "$helper"
}

# configure SHARE_FOLDER
configure() {
    mce init
    install -o mce -g mce -m 640 demo/{swaggers,openapi}.yaml /etc/mce/
    printf '%s\n' SHOP_TOKEN=a-token-for-the-test SHOP_URL=http://127.0.0.1:9000 \
        "MCE_DOCKER_IMAGE=mce-sandbox:$TAG" >> /etc/mce/.env
    SHOP_TOKEN=a-token-for-the-test python3 demo/api.py 9000 &

    echo "server { listen 127.0.0.1:8080; include $1/nginx/*.conf;
                   location = /static { return 200; } }" \
        > /etc/nginx/conf.d/site.conf
    echo "location = /health { mce_health; }" > "$1/nginx/health.conf"
    rm -f /etc/nginx/sites-enabled/*
    nginx

    MCE_KEY=$(mce key add agent)
    export MCE_KEY
}

main_job() {
    python3 demo/client.py http://127.0.0.1:8080/mcp demo/restock.mce | tee result
    grep -q Micrographia result

    local workers
    workers=$(ps -o user= --ppid "$(cat /run/nginx.pid)" | sort -u)
    [ "$workers" = www-data ]

    for secret in /etc/mce/.env /var/lib/mce/state/mce.db; do
        [ -s $secret ]
        runuser -u www-data -- test ! -r $secret
    done

    for compiled in /var/lib/mce/{view/current,compiled/shop/manifest.json}; do
        [ -s "$compiled" ]
        runuser -u nobody -- test ! -r "$compiled"
    done
}
