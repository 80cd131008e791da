#!/usr/bin/env bash
# The Compose file and the manifests through their own tools, and the image's contents in an otherwise empty chroot.
# shellcheck source=.ci/lib.sh
source .ci/lib.sh
binary=$1

need openssl openssl
need strip binutils
PATH=$PATH:$tools/deploy/bin:/usr/sbin
if ! command -v docker-compose >/dev/null || ! command -v kubectl >/dev/null; then
    micromamba create -q -y -p "$tools/deploy" -c conda-forge docker-compose kubernetes-client >/dev/null
fi

fail() {
    echo "$1" >&2
    exit 1
}

# expect FILE TEXT...: each text must be in the file.
expect() {
    for text in "${@:2}"; do grep -qF -- "$text" "$1" || fail "$(basename "$1") lacks $text"; done
}

docker-compose -f deploy/compose.yaml config >"$scratch/compose.yaml"
[ "$(grep -c 'published:' "$scratch/compose.yaml")" = "$(grep -c 'host_ip: 127.0.0.1' "$scratch/compose.yaml")" ] ||
    fail "Compose publishes a port beyond loopback"
while read -r mounted; do
    [ -e "$mounted" ] || fail "Compose mounts $mounted, which does not exist"
done < <(sed -n 's|^ *source: /|/|p' "$scratch/compose.yaml")

kubectl kustomize deploy/kubernetes/fleet >"$scratch/fleet.yaml"
expect "$scratch/fleet.yaml" kind:\ {ConfigMap,Deployment,Service,PodDisruptionBudget,HorizontalPodAutoscaler,ServiceMonitor}
kubectl kustomize deploy/kubernetes/sidecar >"$scratch/sidecar.yaml"
expect "$scratch/sidecar.yaml" 'restartPolicy: Always' 'kind: PodMonitor'
grace=$(sed -n 's/^ *terminationGracePeriodSeconds: //p' "$scratch/fleet.yaml")
pause=$(sed -n 's/^ *seconds: //p' "$scratch/fleet.yaml")
drain_minutes=$(sed -n 's/^drain_timeout = "\([0-9]*\)m"/\1/p' deploy/kubernetes/fleet/firstlight.toml)
((grace > pause + 60 * ${drain_minutes:?})) || fail "the grace period is shorter than the pause and the drain"
echo "Compose and Kubernetes: valid"

# The last stage, and the one file that a container runtime would add to it.
deploy/rootfs.sh "$binary" "$scratch/image"
root=$scratch/image/system
mv "$scratch/image/data" "$root/data"
size=$(du -sm "$root" | cut -f1)
echo '127.0.0.1 upstream.test' >"$root/etc/hosts"
user=$(sed -n 's/^USER //p' Dockerfile)
mapfile -t environment < <(sed -n 's/^ENV //p' Dockerfile)
if [ "$(id -u)" = 0 ]; then
    chown "$user" "$root/data"
    enter=("$(command -v chroot)" --userspec="$user" "$root")
else
    enter=("$(command -v unshare)" --map-root-user --root="$root")
fi

# contain NAME ARGUMENT...: starts the entry point on free ports, and waits until it is ready.
contain() {
    listen=127.0.0.1:$(free_port)
    admin=127.0.0.1:$(free_port)
    start "$1" env -i "${environment[@]}" FIRSTLIGHT_LISTEN="$listen" FIRSTLIGHT_ADMIN="$admin" \
        "${enter[@]}" /usr/local/bin/firstlight "${@:2}"
    contained=$!
    wait_for "http://$admin/readyz"
}

stop() {
    kill "$contained"
    wait "$contained" || fail "SIGTERM did not end it cleanly"
}

contain demo demo --open-admin
curl -fsS --noproxy '*' "http://$listen/v1/chat/completions" -H 'content-type: application/json' -o "$scratch/answer" \
    -d '{"model":"sim-fast","stream":true,"max_tokens":5,"messages":[{"role":"user","content":"Hi"}]}' --retry 3
expect "$scratch/answer" 'data: {'
curl -fsS --noproxy '*' -o /dev/null "http://$admin/"
stop
[ -n "$(find "$root/data" -type f)" ] || fail "the demo kept no history in /data"

# A name is resolved, and TLS is verified against the image's bundle, once a root of our own is in it.
certify() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 "$@" 2>/dev/null; }
certify -subj /CN=root -keyout "$scratch/root.key" -out "$scratch/root.pem"
certify -subj /CN=upstream.test -CA "$scratch/root.pem" -CAkey "$scratch/root.key" -addext basicConstraints=CA:FALSE \
    -addext subjectAltName=DNS:upstream.test -keyout "$scratch/leaf.key" -out "$scratch/leaf.pem"
cat "$scratch/root.pem" >>"$root/etc/ssl/certs/ca-certificates.crt"
tls_port=$(free_port)
start tls openssl s_server -www -accept "127.0.0.1:$tls_port" -cert "$scratch/leaf.pem" -key "$scratch/leaf.key"
contain serve serve --upstream "https://upstream.test:$tls_port/v1"
wait_for "http://$listen/v1/models"
stop

# The fleet's configuration is only checked, never served.
install -m 644 deploy/kubernetes/fleet/firstlight.toml "$root/etc"
env -i "${environment[@]}" EAST_KEY=key-of-the-east-region EU_KEY=key-of-the-eu-region MY_APP_KEY=key-of-the-application \
    "${enter[@]}" /usr/local/bin/firstlight check --config /etc/firstlight.toml >/dev/null
echo "the image's $size MiB: demo, serve with TLS, and check work in a chroot"
