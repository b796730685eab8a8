#!/usr/bin/env bash
# Runs a small cluster on this machine. On a real one, the scheduler starts each task with its own TF_CONFIG.
#   launch.sh multi_worker|parameter_server FLAGS_OF_CPLSH_TRAIN...
set -euo pipefail
strategy=${1:-} port=${FIRST_PORT:-23450}
at() { echo "\"127.0.0.1:$((port + $1))\""; }
case $strategy in
  multi_worker) cluster="\"chief\": [$(at 0)], \"worker\": [$(at 1)]" others=(worker:0) ;;
  parameter_server)
    cluster="\"chief\": [$(at 0)], \"worker\": [$(at 1), $(at 2)], \"ps\": [$(at 3), $(at 4)]"
    others=(worker:0 worker:1 ps:0 ps:1) ;;
  *) echo "Usage: $0 multi_worker|parameter_server FLAGS..." >&2; exit 1 ;;
esac
shift

config() { echo "{\"cluster\": {$cluster}, \"task\": {\"type\": \"${1%:*}\", \"index\": ${1#*:}}}"; }
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT  # Servers run until they are stopped.
for task in "${others[@]}" chief:0; do
  TF_CONFIG=$(config "$task") cplsh train --strategy="$strategy" "$@" &
done
wait $!
