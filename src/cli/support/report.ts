import { adoptCommand, forceConflictsCommand, kubectlCommand } from '../../findings/commands.js';
import { describeObject } from '../../helm/object.js';
import { ownerKey, type Owner } from '../../helm/ownership.js';
import type { Input } from './manifest-input.js';
import { printTable, type Colour } from './output.js';
import type { CheckedObject } from './check-objects.js';

export function needsAdoption({ status }: CheckedObject): boolean {
  return status === 'unowned' || status === 'orphaned' || status === 'owned';
}

/** The installed releases that would have to give these objects up. */
export function giversOf(objects: CheckedObject[]): Owner[] {
  return objects.flatMap(({ status, owner }) => (status === 'owned' && owner ? [owner] : []));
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
      ...(object.leftovers.length && !object.immutable.length ? [kubectlCommand('edit', object.ref)] : []),
    ].map(cluster.suggest);
}

export function stopsHelm(object: CheckedObject): boolean {
  return (
    needsAdoption(object) || Boolean(object.immutable.length || object.conflicts.length || object.unserved)
  );
}

function remarksOn(object: CheckedObject): string[] {
  const { ref, immutable, conflicts, leftovers, notes, unchecked } = object;
  return [
    ...(object.unserved ? [`this cluster serves no ${ref.kind} in ${ref.apiVersion}`] : []),
    ...(object.awaitsDefinition ? ['its kind is not installed yet'] : []),
    ...(unchecked ? [`not fully checked: ${unchecked}`] : []),
    ...immutable.map((field) => `${field} is immutable and differs`),
    ...conflicts.map(({ field, manager }) => `${field} conflicts with field manager ${manager} on Helm 4`),
    ...(leftovers.length ? [`not in the chart: ${leftovers.join(', ')}`] : []),
    ...notes,
  ];
}

export function toJson({ ref, live: _live, incoming: _incoming, ...facts }: CheckedObject): object {
  return { ...ref, ...facts };
}

function colourOf(object: CheckedObject): Colour {
  if (object.status === 'owned' || object.immutable.length || object.unchecked) return 'red';
  return stopsHelm(object) ? 'yellow' : 'green';
}

export function printObjects(
  all: CheckedObject[],
  stream?: NodeJS.WriteStream,
  standingOf = (o: CheckedObject): [status: string, owner: Owner | undefined] => [o.status, o.owner],
): void {
  const rows = all.map((object) => {
    const [text, owner] = standingOf(object);
    return [
      describeObject(object.ref),
      { text, colour: colourOf(object) },
      owner ? ownerKey(owner) : '-',
      remarksOn(object).join('; '),
    ];
  });
  printTable(['OBJECT', 'STATUS', 'OWNER', 'NOTES'], rows, stream);
}
