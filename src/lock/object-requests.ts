import { findHook, findListed, HOOK_ANNOTATION, hookRunsIn, lists, type Contents } from '../helm/contents.js';
import { createdBy, type Metadata, type ObjectRef } from '../helm/object.js';
import { ownerOf, sameOwner, type Owner } from '../helm/ownership.js';
import type { ReleaseId, Revision } from '../helm/record.js';
import { isActive, type Lock, type Run } from './state.js';
import { NEXT_REQUEST } from './timers.js';

// A request for an object carries no stamp. It is attributed to the runs that could send it.

export interface ObjectRequest {
  verb: 'create' | 'update' | 'delete';
  ref: ObjectRef;
  metadata: Metadata;
  /** Its field manager is Helm's command line. A delete names none. */
  fromHelm: boolean;
  /** It is a Job or Pod that has failed. */
  failed: boolean;
}

/** What a run works from. A manifest is absent if its record is gone, replaced or unreadable. */
export interface Manifests {
  release: Owner;
  own?: Contents;
  base?: Contents;
}

/** A run that could send a request, with what the rules need to know of its release. */
export interface Sender extends Manifests {
  id: ReleaseId;
  lock: Lock;
  run: Run;
  /** How many times it could send the request. */
  times: number;
  head?: Revision;
  headContents?: Contents;
  deployed?: Contents;
}

/** Whether its requests are refused where they would do harm. A clean-up is late once another revision exists. */
export function isLate({ run, head }: Pick<Sender, 'run' | 'head'>): boolean {
  return !isActive(run) || (run.state === 'cleaning' && (head?.revision ?? 0) > run.revision);
}

/** The events of a hook, or nothing for an object that is not one. */
export function hookEventsOf(metadata: Metadata): string[] | undefined {
  const events = ownerOf(metadata) ? undefined : metadata.annotations?.[HOOK_ANNOTATION];
  return events?.split(',').map((event) => event.trim().toLowerCase());
}

/** How often a manifest lists the object. One that is not fully known may list any object of its release. */
export function timesListed(contents: Contents | undefined, release: Owner, request: ObjectRequest): number {
  const entry = contents && findListed(contents.objects, contents.target, request.ref);
  if (entry) return entry.copies ?? 1;
  return Number((!contents || !!contents.incomplete) && sameOwner(ownerOf(request.metadata), release));
}

function sendsAsHook(run: Run, { release, own }: Manifests, { ref, metadata }: ObjectRequest): boolean {
  const unknown = (!own || own.incomplete) && ref.namespace === release.namespace;
  const events = findHook(own, ref, metadata.generateName)?.events ?? (unknown && hookEventsOf(metadata));
  return !!events && hookRunsIn({ events }, run.operation);
}

/** Helm touches no object before its record is stored. And nobody is refused because of an unknown caller. */
function canBeSender(run: Run): boolean {
  return run.state === 'starting' ? run.from !== undefined : run.caller !== undefined || isActive(run);
}

/** How many times the run could send this request, by its manifests and its state. */
export function timesSent(run: Run, manifests: Manifests, request: ObjectRequest): number {
  const { release, own, base } = manifests;
  if (!canBeSender(run)) return 0;
  const listed = timesListed(own, release, request);
  const created = createdBy(request.metadata) >= run.since ? listed : 0;
  // After its failure, an upgrade or rollback only deletes the objects that it created.
  if (run.state === 'cleaning' || run.state === 'failing')
    return request.verb === 'delete' && run.operation !== 'install' ? created : 0;
  if (sendsAsHook(run, manifests, request)) return 1;
  if (run.operation === 'uninstall') return request.verb === 'delete' ? listed : 0;
  if (request.verb !== 'delete') return listed;
  if (run.operation === 'install' || lists(own, request.ref)) return 0;
  // If its record is gone, its failure never reaches admission, so its clean-up may come unannounced.
  return timesListed(base, release, request) || created;
}

/** What a refusal shows of a run that is on its way out. Helm stops an uninstall at any but a post-delete hook's. */
export function afterRefusal({ state }: Run, { metadata }: ObjectRequest, now: number): Partial<Run> {
  const until = now + NEXT_REQUEST;
  if (state === 'failing' || state === 'stopped') return { until };
  const stops = state === 'refused' && (hookEventsOf(metadata)?.includes('pre-delete') ?? true);
  return stops ? { state: 'stopped', until } : {};
}
