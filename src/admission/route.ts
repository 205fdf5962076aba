import { DRIVERS, readRecord } from '../helm/record.js';
import { PROBE_LABEL } from '../policy/settings.js';
import { reviewAdoption } from './adoption.js';
import type { Reviewer } from './answer.js';
import type { Context } from './context.js';
import { reviewHandover } from './handover.js';
import { listKeptInFailed } from './keep-rollback-working.js';
import { reviewNamespace, scopeNamespace, scopeTenantNamespace } from './namespace.js';
import { reviewObject } from './object.js';
import { reviewRecord } from './record.js';
import { CLEAN, type Outcome, type Review } from './review.js';

async function answerProbe({ ref }: Review, { policies }: Context): Promise<Outcome> {
  const { mode } = await policies.of(ref.namespace ?? '');
  return { findings: [{ code: 'Probe', mode }], mode: 'enforce' };
}

const validate: Reviewer = (review, context) => {
  const { kind, object, ref } = review;
  const { metadata } = object;
  const driver = kind.apiVersion === 'v1' ? DRIVERS.find((name) => name === kind.plural) : undefined;
  if (driver && review.dryRun && metadata.labels?.[PROBE_LABEL]) return answerProbe(review, context);
  const record = driver && readRecord(driver, { ...metadata, namespace: ref.namespace });
  return record ? reviewRecord(review, record.id, record.revision, context) : reviewObject(review, context);
};

/** By URL path. A Namespace may be both a policy and a release's object, so policy has paths of its own. */
export const REVIEWERS: Record<string, Reviewer> = {
  validate,
  mutate: (review, context) => (review.operation === 'DELETE' ? CLEAN : reviewAdoption(review, context)),
  'mutate-failed-record': listKeptInFailed,
  'mutate-handover': reviewHandover,
  'validate-policy': reviewNamespace,
  'mutate-policy': scopeNamespace,
  'mutate-tenant-policy': scopeTenantNamespace,
};
