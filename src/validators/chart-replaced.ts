import { lists, type Contents, type Listed } from '../helm/contents.js';
import { groupKind, type ObjectRef } from '../helm/object.js';
import type { ReleaseId } from '../helm/record.js';

/** Confirms that a release may be given this chart: as an annotation on its head, or a label on the new record. */
export const REPLACE_WITH = 'helm-guard.io/replace-with';

const HOLDS_DATA = new Set([
  'PersistentVolumeClaim',
  'PersistentVolume',
  'StatefulSet.apps',
  'Namespace',
  'CustomResourceDefinition.apiextensions.k8s.io',
]);

export function holdsData(ref: ObjectRef): boolean {
  return HOLDS_DATA.has(groupKind(ref));
}

export interface ChartReplaced {
  code: 'ChartReplaced';
  release: ReleaseId;
  /** The revision that takes the confirmation. */
  head: number;
  from: string;
  to: string;
  deleted: ObjectRef[];
}

type Manifest = Pick<Contents, 'chart' | 'target' | 'objects'>;

function dropped(current: Manifest, next: Manifest): Listed[] {
  // A manifest may leave the namespace out, or set one on a cluster-scoped kind.
  return current.objects.filter(
    (entry) => !lists(next, { ...entry, namespace: entry.namespace ?? current.target }),
  );
}

/** The objects that Helm deletes when it goes from one manifest to the next. */
export function prunedBy(current: Manifest, next: Manifest): Listed[] {
  return dropped(current, next).filter(({ kept }) => !kept);
}

/** An upgrade to a chart of another name is a mistake if it keeps nothing, or deletes something that holds data. */
export function judgeChartChange(
  release: ReleaseId,
  head: number,
  current: Manifest,
  next: Manifest,
  confirmations: (string | undefined)[],
): ChartReplaced | undefined {
  if (!current.chart || !next.chart || current.chart === next.chart || confirmations.includes(next.chart))
    return undefined;
  const deleted = prunedBy(current, next);
  const keepsNothing = deleted.length > 0 && dropped(current, next).length === current.objects.length;
  if (!keepsNothing && !deleted.some(holdsData)) return undefined;
  return { code: 'ChartReplaced', release, head, from: current.chart, to: next.chart, deleted };
}
