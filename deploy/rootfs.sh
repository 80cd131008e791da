#!/usr/bin/env bash
# Lays out all that the image holds. The Dockerfile and the check that runs it in a chroot both use this.
#
# usage: deploy/rootfs.sh BINARY DIR      (makes DIR/system, which becomes /, and DIR/data)
set -euo pipefail
binary=$1
root=$2/system

install -D "$binary" "$root/usr/local/bin/firstlight"
strip "$root/usr/local/bin/firstlight"
ldd "$binary" | grep -o '/[^ ]*' | while read -r library; do
    install -D "$library" "$root$library"
done
install -D -m 644 {,"$root"}/etc/ssl/certs/ca-certificates.crt
install -d -m 1777 "$root/tmp"
install -d "$2/data"
echo 'firstlight:x:65532:65532::/data:/nonexistent' >"$root/etc/passwd"
echo 'firstlight:x:65532:' >"$root/etc/group"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
