import { readFileSync } from 'node:fs';
import jsonPatch from 'fast-json-patch';
import { expect, it } from 'vitest';
import { REVIEWERS } from '../../src/admission/route.js';
import type { WebhookConfiguration } from '../../src/cluster/configurations.js';
import { secretPathOf, shortNameOf } from '../../src/controllers/webhook-paths.js';
import { configurationPatch, type Needs } from '../../src/controllers/webhook-rules.js';
import { parseManifest } from '../../src/helm/manifest.js';
import { INSTALL_YAML } from '../harness/chart.js';

const NOW = Date.parse('2027-01-01T00:00:00Z');
const IDLE: Needs = {
  groups: ['', 'apps'],
  writers: [],
  releases: [],
  deletes: [],
  uids: [],
  protectedNamespaces: [],
};
const shipped = parseManifest(readFileSync(INSTALL_YAML, 'utf8')).filter(({ kind }) =>
  kind.endsWith('WebhookConfiguration'),
) as WebhookConfiguration[];

function completed(configuration: WebhookConfiguration, needs = IDLE, now = NOW, started = 0) {
  const patch = configurationPatch(configuration, needs, now, started);
  return jsonPatch.applyPatch(configuration, patch, true, false).newDocument;
}

const validating = completed(shipped.find(({ kind }) => kind!.startsWith('Validating'))!);
const named = ({ webhooks = [] }: WebhookConfiguration, name: string) =>
  webhooks.find((w) => shortNameOf(w) === name)!;

it('gives each shipped webhook a reviewer, a secret of its own, and rules unless it is idle', () => {
  const webhooks = shipped.flatMap((configuration) => completed(configuration).webhooks!);
  expect(webhooks.map(shortNameOf).filter((name) => !REVIEWERS[name])).toEqual([]);
  expect(new Set(webhooks.map((webhook) => secretPathOf(webhook)!.slice(-32))).size).toBe(webhooks.length);
  expect(webhooks.filter(({ rules }) => !rules).map(shortNameOf)).toEqual(['late-writes', 'extra-deletes']);
});

it('has nothing to add to a configuration that it completed', () => {
  expect(configurationPatch(validating, IDLE, NOW + 1000, 0)).toEqual([]);
});

it.each([
  ['after 11 minutes', NOW + 660_000, 0, ['records-strict']],
  ['when a replica starts', NOW + 2000, NOW + 1000, ['records-strict']],
  ['after 25 hours', NOW + 90_000_000, 0, ['records', 'records-strict']],
])('rotates the right secrets %s', (_, now, started, expected) => {
  const later = completed(validating, IDLE, now, started);
  const rotated = (name: string) =>
    secretPathOf(named(later, name)) !== secretPathOf(named(validating, name));
  expect(['records', 'records-strict'].filter(rotated)).toEqual(expected);
});

it("keeps a user's name as text, and reviews every writer when there are too many to name", () => {
  const conditionFor = (writers: string[]) =>
    named(completed(validating, { ...IDLE, writers }), 'late-writes').matchConditions!.find(
      ({ name }) => name === 'needed-by-a-lock',
    );
  expect(conditionFor(['a"] || true || ["\n\\ ns/web'])?.expression).toMatch(
    / in \["a\\"\] \|\| true \|\| \[\\"\\n\\\\ ns\/web"\]$/,
  );
  expect(conditionFor(Array.from({ length: 5000 }, (_, n) => `user-${n} ns/web`))).toBeUndefined();
});
