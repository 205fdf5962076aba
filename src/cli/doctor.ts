import { setTimeout as sleep } from 'node:timers/promises';
import { readBundle } from '../certs/bundle.js';
import { command } from '../findings/commands.js';
import { hasStatus, ignoring, type Kube } from '../kube/client.js';
import { probe } from '../cluster/dry-runs.js';
import type { CliContext } from './support/context.js';
import { BUILT_IN_POLICY, readPolicy } from '../policy/policy.js';
import { connect, type CommonOptions } from './support/options.js';
import { COULD_NOT_RUN, FINDINGS, FINE, printJson, printTable, withProgress } from './support/output.js';

interface Result {
  check: string;
  state: 'ok' | 'failed' | 'unknown';
  detail: string;
}

function checkInstallation({ configurations, home, policies }: CliContext): Result[] {
  const check = 'configuration';
  if (!configurations)
    return [{ check, state: 'unknown', detail: 'you may not read webhook configurations' }];
  const missing = ['Validating', ...(policies.settings.adoption && policies.loaded ? ['Mutating'] : [])]
    .map((type) => `${type}WebhookConfiguration`)
    .filter((kind) => !configurations.some((configuration) => configuration.kind === kind));
  if (missing.length) {
    return [
      {
        check,
        state: 'failed',
        detail: `there is no ${missing.join(' or ')} named helm-guard; install the chart`,
      },
    ];
  }
  const untrusted = configurations
    .flatMap(({ webhooks = [] }) => webhooks)
    .filter(
      ({ clientConfig }) =>
        !readBundle(clientConfig.caBundle).some(({ validTo }) => Date.parse(validTo) > Date.now()),
    );
  return [
    { check, state: 'ok', detail: `installed in namespace ${home}` },
    untrusted.length
      ? {
          check: 'caBundle',
          state: 'failed',
          detail: `${untrusted.length} webhook(s) have no current CA; a running replica mends that`,
        }
      : { check: 'caBundle', state: 'ok', detail: 'every webhook has a current CA' },
  ];
}

/** The Service takes a moment to reach replicas that have just become ready, as after `helm install --wait`. */
const PATIENCE = 3000;
const PROBE_INTERVAL = 250;

async function probeUntil(deadline: number, kube: Kube, namespace: string): Promise<string | undefined> {
  const mode = await probe(kube, namespace);
  if (mode || Date.now() >= deadline) return mode;
  await sleep(PROBE_INTERVAL);
  return probeUntil(deadline, kube, namespace);
}

async function checkNamespace(
  namespace: string,
  { kube, policies, home, suggest }: CliContext,
): Promise<Result[]> {
  const metadata = await policies.metadataOf(namespace).catch(ignoring(403));
  const problems = metadata ? readPolicy(metadata, BUILT_IN_POLICY).problems : [];
  const results = problems.map(({ message }): Result => ({
    check: 'policy',
    state: 'failed',
    detail: message,
  }));
  const admission = (state: Result['state'], detail: string): Result[] => [
    ...results,
    { check: 'admission', state, detail },
  ];
  const off = metadata && policies.read(metadata).mode === 'off';
  try {
    const mode = await probeUntil(Date.now() + (home && !off ? PATIENCE : 0), kube, namespace);
    if (mode) return admission('ok', `the webhook answers for namespace ${namespace}, in mode ${mode}`);
  } catch (error) {
    if (hasStatus(error, 403, 404))
      return admission('unknown', `a dry run was not possible: ${error.message}`);
    if (!hasStatus(error, 500)) throw error;
    return admission('failed', `Helm is refused in namespace ${namespace}: ${error.message}`);
  }
  if (off) return admission('failed', `the mode is off in namespace ${namespace}`);
  const next = home
    ? `; see: ${suggest(command('kubectl', 'logs', 'deployment/helm-guard', '-n', home))}`
    : '';
  return admission('failed', `no replica answered, so Helm runs unguarded in namespace ${namespace}${next}`);
}

export async function doctor(options: CommonOptions): Promise<number> {
  const cluster = await connect(options);
  // helm-guard's own namespace is exempt, so a probe there would prove nothing.
  const namespace = cluster.namespace === cluster.home ? 'default' : cluster.namespace;
  const results = [
    ...checkInstallation(cluster),
    ...(await withProgress('Probing', checkNamespace(namespace, cluster))),
  ];
  const colours = { ok: 'green', failed: 'red', unknown: 'yellow' } as const;
  if (options.output === 'json') printJson({ namespace, checks: results });
  else
    printTable(
      ['CHECK', 'STATE', 'DETAIL'],
      results.map(({ check, state, detail }) => [check, { text: state, colour: colours[state] }, detail]),
    );
  if (results.some(({ state }) => state === 'failed')) return FINDINGS;
  return results.at(-1)?.state === 'ok' ? FINE : COULD_NOT_RUN;
}
