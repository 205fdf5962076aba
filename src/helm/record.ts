import { lastWritten, type Metadata } from './object.js';

export const DRIVERS = ['secrets', 'configmaps'] as const;
export type Driver = (typeof DRIVERS)[number];
export type Operation = 'install' | 'upgrade' | 'rollback' | 'uninstall';

export const RECORD_SELECTOR = 'owner=helm';
export const UNLOCK_ANNOTATION = 'helm-guard.io/unlock';
/** Each new value asks the webhook to lift the release's fences. */
export const LIFT_FENCES_ANNOTATION = 'helm-guard.io/lift-fences';
/**
 * `helm-guard run` rewrites this annotation on its open record every few seconds. As a label, it holds the number of
 * the revision that `run` expects, and shows that record to be supervised before the first beat.
 */
export const HEARTBEAT_KEY = 'helm-guard.io/heartbeat';

/** A release by where its records are, which need not be where its objects are. */
export interface ReleaseId {
  driver: Driver;
  namespace: string;
  name: string;
}

/** What a record's metadata says. Small, because one is kept for every record in the cluster. */
export interface Revision {
  revision: number;
  status: string;
  uid: string;
  resourceVersion: string;
  created: number;
  written: number;
  unlock: boolean;
  /** Its writer sends a heartbeat, so `written` is recent for as long as that lives. */
  sendsHeartbeat: boolean;
}

/** A release's records, as the lock needs them. */
export interface HistoryView {
  head: Revision | undefined;
  /** Any revision. Unlike the head, these may come from a cache. */
  revision: (number: number) => Revision | undefined;
  deployed: Revision | undefined;
}

/** The revision that an upgrade prunes from, unless that is a first install that has failed. */
export function installedRevision({ head, deployed }: HistoryView): Revision | undefined {
  return deployed ?? (head && head.revision > 1 && head.status !== 'uninstalled' ? head : undefined);
}

const OPEN_STATUSES = new Map<string | undefined, Operation>([
  ['pending-install', 'install'],
  ['pending-upgrade', 'upgrade'],
  ['pending-rollback', 'rollback'],
  ['uninstalling', 'uninstall'],
]);

/** The most bytes that the API server stores in a Secret or ConfigMap. */
export const RECORD_LIMIT = 2 ** 20;

const RECORD_NAME = /^sh\.helm\.release\.v1\.([a-z0-9.-]+)\.v([1-9]\d{0,14})$/;

/** The operation that a status shows to be open, if any. */
export function operationOf(status: string | undefined): Operation | undefined {
  return OPEN_STATUSES.get(status);
}

export function recordName(release: string, revision: number): string {
  return `sh.helm.release.v1.${release}.v${revision}`;
}

export function releaseKey(id: ReleaseId): string {
  return `${id.driver}/${id.namespace}/${id.name}`;
}

export function recordKind(driver: Driver): string {
  return driver === 'secrets' ? 'Secret' : 'ConfigMap';
}

/** Later revisions inherit the label, and an uninstall keeps it, so it counts only for the operation that set it. */
function sendsHeartbeat({ labels, annotations }: Metadata, revision: string | undefined): boolean {
  const labelled =
    labels?.[HEARTBEAT_KEY] === revision && /^pending-(install|upgrade)$/.test(labels?.status ?? '');
  return labelled || annotations?.[HEARTBEAT_KEY] !== undefined;
}

/** Reads a record's identity from its name, since labels alone could claim to be any release. */
export function readRecord(
  driver: Driver,
  meta: Metadata,
): { id: ReleaseId; revision: Revision } | undefined {
  const [, name, revision] = RECORD_NAME.exec(meta.name ?? '') ?? [];
  if (!name || meta.labels?.owner !== 'helm' || meta.labels.name !== name) return undefined;
  return {
    id: { driver, namespace: meta.namespace ?? '', name },
    revision: {
      revision: Number(revision),
      status: meta.labels.status ?? 'unknown',
      uid: meta.uid ?? '',
      resourceVersion: meta.resourceVersion ?? '',
      created: Date.parse(meta.creationTimestamp ?? '') || 0,
      written: lastWritten(meta),
      unlock: meta.annotations?.[UNLOCK_ANNOTATION]?.toLowerCase() === 'true',
      sendsHeartbeat: sendsHeartbeat(meta, revision),
    },
  };
}
