#!/bin/sh
# Stores a directory's tls.crt, tls.key and ca.crt as the Secret that certificates.source=secret reads.
set -eu
directory=${1:?usage: apply.sh DIRECTORY [NAMESPACE [SECRET]]}
secret=$(kubectl create secret generic "${3:-helm-guard-tls}" --namespace "${2:-helm-guard}" \
  --type kubernetes.io/tls --dry-run=client --output yaml \
  --from-file "$directory/tls.crt" --from-file "$directory/tls.key" --from-file "$directory/ca.crt")
# A client-side apply would copy the key into an annotation.
printf '%s\n' "$secret" | kubectl apply --server-side --force-conflicts --filename -
