#!/bin/sh
# Makes or renews a serving certificate in a directory. For the options: generate.sh --help
exec node "$(dirname "$0")/../dist/cli/main.js" certs "$@"
