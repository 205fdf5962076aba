import { PROBE_LABEL } from '../policy/settings.js';
import { reviewAdoption } from './adoption.js';
import type { Reviewer } from './answer.js';
import type { Context } from './context.js';
import { reviewHandover } from './handover.js';
import { listKeptInFailed } from './keep-rollback-working.js';
import { reviewNamespace, scopeNamespace, scopeTenantNamespace } from './namespace.js';
import { reviewObject } from './object.js';
import { reviewRecord } from './record.js';
import { recordIn, type Outcome, type Review } from './review.js';

async function answerProbe({ ref }: Review, { policies }: Context): Promise<Outcome> {
  const { mode } = await policies.of(ref.namespace ?? '');
  return { findings: [{ code: 'Probe', mode }], mode: 'enforce' };
}

const validate: Reviewer = (review, context) => {
  if (review.dryRun && review.object.metadata.labels?.[PROBE_LABEL]) return answerProbe(review, context);
  const record = recordIn(review);
  return record ? reviewRecord(review, record.id, record.revision, context) : reviewObject(review, context);
};

/** By the name of the webhook in the chart. */
export const REVIEWERS: Record<string, Reviewer> = {
  records: validate,
  'record-changes': validate,
  objects: validate,
  pods: validate,
  namespaces: validate,
  'objects-elsewhere': validate,
  'late-writes': validate,
  'extra-deletes': validate,
  'owner-changes': validate,
  'records-strict': validate,
  'objects-strict': validate,
  'writes-strict': validate,
  policy: reviewNamespace,
  adopt: reviewAdoption,
  'adopt-cluster': reviewAdoption,
  'failed-records': listKeptInFailed,
  handover: reviewHandover,
  scope: scopeNamespace,
  'scope-tenant': scopeTenantNamespace,
};
