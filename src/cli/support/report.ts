import { adoptCommand, forceConflictsCommand, kubectlCommand } from '../../findings/commands.js';
import { describeObject } from '../../helm/object.js';
import { ownerKey, type Owner } from '../../helm/ownership.js';
import type { Input } from './manifest-input.js';
import { printTable, type Cell, type Colour } from './output.js';
import type { Dropped } from './check-deletions.js';
import type { CheckedObject } from './check-objects.js';

export function needsAdoption({ status, taken }: CheckedObject): boolean {
  return !taken && (status === 'unowned' || status === 'orphaned' || status === 'owned');
}

/** The installed releases that would have to give these objects up. */
export function giversOf(objects: CheckedObject[]): Owner[] {
  return objects.flatMap(({ status, owner }) => (status === 'owned' && owner ? [owner] : []));
}

function staying({ leftovers, removed }: CheckedObject): string[] {
  return leftovers.filter((field) => !removed.includes(field));
}

/** The commands that mend what was found. One `adopt` serves all the objects that need it. */
export function suggestFixes(
  all: CheckedObject[],
  { release, source, cluster }: Input,
): (object: CheckedObject) => string[] {
  const adopt = adoptCommand(release, source, giversOf(all));
  const force = forceConflictsCommand(release, source);
  return (object) =>
    [
      ...(object.immutable.length ? [kubectlCommand('delete', object.ref, '--cascade=orphan')] : []),
      ...(needsAdoption(object) ? [adopt] : []),
      ...(object.conflicts.length ? [force] : []),
      ...(staying(object).length && !object.immutable.length ? [kubectlCommand('edit', object.ref)] : []),
    ].map(cluster.suggest);
}

export function stopsHelm(object: CheckedObject): boolean {
  const { immutable, conflicts, invalid, unserved } = object;
  return needsAdoption(object) || Boolean(immutable.length || conflicts.length || invalid.length || unserved);
}

function listed(heading: string, fields: string[]): string[] {
  return fields.length ? [`${heading}: ${fields.join(', ')}`] : [];
}

function remarksOn(object: CheckedObject): string[] {
  const { ref, immutable, conflicts, notes, unchecked } = object;
  return [
    ...(object.unserved ? [`this cluster serves no ${ref.kind} in ${ref.apiVersion}`] : []),
    ...(object.awaitsDefinition ? ['its kind is not installed yet'] : []),
    ...(unchecked ? [`not fully checked: ${unchecked}`] : []),
    ...immutable.map((field) => `${field} is immutable and differs`),
    ...conflicts.map(({ field, manager }) => `${field} conflicts with field manager ${manager} on Helm 4`),
    ...listed('the API server rejects', object.invalid),
    ...(object.taken ? ['Helm takes it without adoption'] : []),
    ...listed('Helm will change', object.changed),
    ...listed('Helm will remove', object.removed),
    ...listed('not in the chart', staying(object)),
    ...notes,
  ];
}

export function toJson({ ref, live: _live, incoming: _incoming, ...facts }: CheckedObject): object {
  return { ...ref, ...facts };
}

function colourOf(object: CheckedObject): Colour {
  if (object.status === 'owned' || object.immutable.length || object.invalid.length || object.unchecked)
    return 'red';
  return stopsHelm(object) ? 'yellow' : 'green';
}

const HEADER = ['OBJECT', 'STATUS', 'OWNER', 'NOTES'];

function rowOf(object: CheckedObject, text: string, owner: Owner | undefined): Cell[] {
  return [
    describeObject(object.ref),
    { text, colour: colourOf(object) },
    owner ? ownerKey(owner) : '-',
    remarksOn(object).join('; '),
  ];
}

export function printObjects(
  all: CheckedObject[],
  stream?: NodeJS.WriteStream,
  standingOf = (o: CheckedObject): [status: string, owner: Owner | undefined] => [o.status, o.owner],
): void {
  const rows = all.map((object) => rowOf(object, ...standingOf(object)));
  printTable(HEADER, rows, stream);
}

/** The manifest's objects, and then those that it has lost. */
export function printChecked(objects: CheckedObject[], dropped: Dropped[]): void {
  printTable(HEADER, [
    ...objects.map((object) => rowOf(object, object.status, object.owner)),
    ...dropped.map(({ ref, status, owner, note }): Cell[] => [
      describeObject(ref),
      { text: status, colour: status === 'deleted' ? 'red' : 'yellow' },
      owner ? ownerKey(owner) : '-',
      note,
    ]),
  ]);
}
