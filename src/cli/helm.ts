#!/usr/bin/env node
import { messageOf } from '../kube/client.js';
import { run } from './run.js';
import { DEFAULT_MAX_WAIT } from './support/defaults.js';
import { COULD_NOT_RUN } from './support/output.js';
import { say } from './support/wait-for-release.js';

// `helm-guard-helm ARGS` is `helm-guard run --no-check -- ARGS`, for programs that take the path of a Helm binary.

try {
  const options = { output: 'table', maxWait: DEFAULT_MAX_WAIT, check: false } as const;
  process.exitCode = await run(process.argv.slice(2), { ...options, namespace: process.env.HELM_NAMESPACE });
} catch (error) {
  say(messageOf(error));
  process.exitCode = COULD_NOT_RUN;
}
