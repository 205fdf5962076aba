import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parseManifest } from '../../src/helm/manifest.js';
import { GUARD_CHART, INSTALL_YAML, installYaml, template } from '../harness/chart.js';
import { ok } from '../harness/processes.js';
import { MAJORS, ROOT } from '../harness/tools.js';

const on = { enabled: true };

it('has a current install.yaml; run `make manifests` if not', async () => {
  expect(readFileSync(INSTALL_YAML, 'utf8')).toBe(await installYaml());
});

it('has one version in the package, the chart and the plugin', () => {
  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  expect(readFileSync(join(GUARD_CHART, 'Chart.yaml'), 'utf8')).toMatch(
    new RegExp(`appVersion: "?${version}`),
  );
  expect(readFileSync(join(ROOT, 'plugin.yaml'), 'utf8')).toContain(`version: ${version}\n`);
});

describe.each(MAJORS)('the chart on Helm %i', (major) => {
  it('renders its options, the same each time and with no hook', async () => {
    const values = {
      certificates: { source: 'cert-manager' },
      webhook: { hostNetwork: true, port: 9443 },
      networkPolicy: on,
      serviceMonitor: on,
      prometheusRule: on,
      dashboard: on,
    };
    const text = await ok(template(values, major));
    expect(await ok(template(values, major))).toBe(text);
    expect(text).not.toContain('helm.sh/hook:');
    expect(parseManifest(text).map(({ kind }) => kind)).toEqual(
      expect.arrayContaining([
        'Certificate',
        'NetworkPolicy',
        'ServiceMonitor',
        'PrometheusRule',
        'PodDisruptionBudget',
      ]),
    );
  });

  it.each([
    [{ defaults: { mode: 'strict' } }, 'mode'],
    [{ defaults: { staleAfter: '2s' } }, 'staleAfter'],
    [{ replica: 3 }, 'replica'],
    [{ adopt: { clusterRules: [{ release: 'a', names: ['b'] }] } }, 'namespace'],
    [{ webhook: { hostNetwork: true } }, 'the kubelet listens on 10250'],
  ])('refuses %j', async (values, cause) => {
    expect(await template(values, major)).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  });
});
