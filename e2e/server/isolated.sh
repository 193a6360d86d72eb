#!/bin/sh
# Runs a command in a network namespace with no route out. A space cannot reach its host's loopback addresses, so the
# namespace has one more, for the mock model.
set -eu
prepare='ip link set lo up && ip address add 10.99.0.1/32 dev lo && exec "$@"'
if [ "$(id -u)" = 0 ]; then
  exec unshare --net sh -c "$prepare" sh "$@"
fi
# Only root may set the namespace up. The command then runs as the user again.
exec unshare --map-root-user --net sh -c "$prepare" sh unshare --map-user="$(id -u)" --map-group="$(id -g)" "$@"
