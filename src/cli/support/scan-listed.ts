import { guardCommand, helmCommand } from '../../findings/commands.js';
import type { Listed } from '../../helm/contents.js';
import { describeObject, type ObjectRef } from '../../helm/object.js';
import type { Owner } from '../../helm/ownership.js';
import type { ReleaseId } from '../../helm/record.js';
import type { Lookup } from '../../cluster/objects.js';
import type { Installed } from '../../cluster/owners.js';
import { runsToEnd } from '../../liveness/evidence.js';
import type { Issue } from './scan-history.js';

/** An installed release that is being scanned. */
export interface Claimant {
  /** Where its records are. */
  id: ReleaseId;
  release: Owner;
  installed: Installed;
}

/** Whether the cluster no longer serves an entry's kind, or that version of it. Helm then cannot upgrade. */
export function isUnserved({ entry, resource, error }: Lookup<ObjectRef>): boolean {
  return !error && resource?.apiVersion !== entry.apiVersion;
}

/** What is wrong with an object that a deployed head lists and that the listings did not show as it is listed. */
export function judgeListed(lookup: Lookup<Listed>, { id, release, installed }: Claimant): Issue[] {
  const { ref, resource, object, error } = lookup;
  const about = { release, object: ref };
  if (isUnserved(lookup)) {
    const served = resource ? `only as ${resource.apiVersion}` : 'no more';
    const detail = `${describeObject(ref)} is listed as ${ref.apiVersion}, and its kind is served ${served}, so Helm cannot upgrade`;
    return [{ ...about, problem: 'unserved', detail, fix: guardCommand('repair', id) }];
  }
  // Kubernetes removes Jobs and Pods that have ended.
  if (object || error || runsToEnd(ref)) return [];
  const detail = `${describeObject(ref)} is listed, but does not exist`;
  return [
    {
      ...about,
      problem: 'missing',
      detail,
      fix: helmCommand(id, 'rollback', String(installed.head.revision)),
    },
  ];
}
