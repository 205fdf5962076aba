import { adoptCommand, command, kubectlCommand } from '../../findings/commands.js';
import { describeObject } from '../../helm/object.js';
import { ownerKey } from '../../helm/ownership.js';
import type { Input } from './manifest-input.js';
import { printTable, type Colour } from './output.js';
import type { Surveyed } from './survey.js';

export function needsAdoption({ status }: Surveyed): boolean {
  return status === 'unowned' || status === 'orphaned' || status === 'owned';
}

/** The commands that mend what was found. One `adopt` serves all the objects that need it. */
export function mender(all: Surveyed[], { release, source }: Input): (object: Surveyed) => string[] {
  const givers = all.flatMap(({ status, owner }) => (status === 'owned' && owner ? [owner] : []));
  const adopt = adoptCommand(release, source, givers);
  const force = command(
    'helm',
    'upgrade',
    '--install',
    release.name,
    'CHART',
    '-n',
    release.namespace,
    '--force-conflicts',
  );
  return (object) => [
    ...(object.immutable.length ? [kubectlCommand('delete', object.ref, '--cascade=orphan')] : []),
    ...(needsAdoption(object) ? [adopt] : []),
    ...(object.conflicts.length ? [force] : []),
    ...(object.leftovers.length ? [kubectlCommand('edit', object.ref)] : []),
  ];
}

export function remarksOn({ immutable, conflicts, leftovers, notes, unchecked }: Surveyed): string[] {
  return [
    ...(unchecked ? [`not fully checked: ${unchecked}`] : []),
    ...immutable.map((field) => `${field} is immutable and differs`),
    ...conflicts.map(({ field, manager }) => `${field} conflicts with field manager ${manager} on Helm 4`),
    ...(leftovers.length ? [`not in the chart: ${leftovers.join(', ')}`] : []),
    ...notes,
  ];
}

export function toJson({ ref, live: _live, incoming: _incoming, ...facts }: Surveyed): object {
  return { ...ref, ...facts };
}

function colourOf(object: Surveyed): Colour {
  if (object.status === 'owned' || object.immutable.length || object.unchecked) return 'red';
  return needsAdoption(object) || object.conflicts.length ? 'yellow' : 'green';
}

export function printObjects(
  all: Surveyed[],
  stream?: NodeJS.WriteStream,
  statusOf = (o: Surveyed): string => o.status,
): void {
  const rows = all.map((object) => [
    describeObject(object.ref),
    { text: statusOf(object), colour: colourOf(object) },
    object.owner ? ownerKey(object.owner) : '-',
    remarksOn(object).join('; '),
  ]);
  printTable(['OBJECT', 'STATUS', 'OWNER', 'NOTES'], rows, stream);
}
