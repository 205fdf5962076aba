name: guard
version: 0.2.0
usage: find and prevent conflicting Helm operations
description: Checks, adopts, scans and unlocks releases. See helm guard --help.
command: node $HELM_PLUGIN_DIR/dist/cli/main.js
hooks:
  # A checkout has to be built. An installed package already is.
  install: cd "$HELM_PLUGIN_DIR" && if [ -d src ]; then npm ci; fi
  update: cd "$HELM_PLUGIN_DIR" && if [ -d src ]; then npm ci; fi
