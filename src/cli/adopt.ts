import pLimit from 'p-limit';
import { inWorkingOrder } from '../findings/commands.js';
import { describeObject, type Metadata } from '../helm/object.js';
import { isAdoptedBy, ownerKey, ownerOf, sameOwner, type Owner } from '../helm/ownership.js';
import { messageOf } from '../kube/client.js';
import { probe } from '../cluster/dry-runs.js';
import { CONCURRENCY } from '../cluster/objects.js';
import { adoptionPatch } from '../mutators/adopt.js';
import { fieldManagersPatch } from '../mutators/field-managers.js';
import type { Patch } from '../mutators/metadata-patch.js';
import { parseOwner } from '../policy/rules.js';
import { readInput, type Input, type InputOptions } from './support/manifest-input.js';
import { COULD_NOT_RUN, FINDINGS, FINE, print, printJson, withProgress } from './support/output.js';
import { giversOf, suggestFixes, needsAdoption, printObjects, toJson } from './support/report.js';
import { checkObjects, type CheckedObject } from './support/check-objects.js';
import { describeManifestEdit, commentOutMoved } from './support/comment-out-moved.js';

type AdoptOptions = InputOptions & { from?: string[]; dryRun?: boolean };

/** An object that policy or a person has annotated still needs its field managers set. */
function needsPatch(object: CheckedObject, release: Owner): boolean {
  const metadata = object.live?.object.metadata;
  if (!metadata || !object.incoming) return false;
  return (
    needsAdoption(object) ||
    !isAdoptedBy(metadata, release) ||
    fieldManagersPatch(object.ref.apiVersion, metadata).length > 0
  );
}

/** Only the webhook keeps a former owner from deleting what has moved. */
async function unguardedWarnings(moved: CheckedObject[], { cluster }: Input): Promise<string[]> {
  const givers = new Map(giversOf(moved).map((owner) => [ownerKey(owner), owner]));
  const warnings: string[] = [];
  for (const [name, { namespace }] of givers) {
    if ((await probe(cluster.kube, namespace).catch(() => undefined)) === 'enforce') continue;
    warnings.push(
      `Warning: helm-guard was not found enforcing in namespace ${namespace}. Until it is, ${name} can DELETE or take back the moved objects while its chart or a stored manifest lists them.`,
    );
  }
  return warnings;
}

/** Patches each object, and notes on it why that failed, if it did. Gives those that it patched. */
async function patchAll(
  objects: CheckedObject[],
  { cluster, release }: Input,
  dryRun: boolean,
): Promise<Set<CheckedObject>> {
  const patched = new Set<CheckedObject>();
  await pLimit(CONCURRENCY).map(objects, async (object) => {
    const decide = (metadata: Metadata): Patch => {
      const owner = ownerOf(metadata);
      if (!sameOwner(owner, object.owner) && !sameOwner(owner, release))
        throw new Error('its owner changed meanwhile');
      return [
        ...adoptionPatch(metadata, release, object.status === 'owned'),
        ...fieldManagersPatch(object.ref.apiVersion, metadata),
      ];
    };
    try {
      if (object.live && (await cluster.objects.amend(object.live, decide, dryRun))) patched.add(object);
    } catch (error) {
      object.unchecked = `it cannot be annotated: ${messageOf(error)}`;
    }
  });
  return patched;
}

function summaryOf(
  clear: boolean,
  dryRun: boolean,
  count: number,
  stopped: CheckedObject[],
  release: Owner,
): string[] {
  const obstacles = stopped.map(({ ref }) => describeObject(ref)).join(', ');
  if (!clear) return ['', `Nothing was changed, because of ${obstacles}.`];
  const given = `${count} object(s) ${dryRun ? 'would be' : 'were'} given to ${ownerKey(release)}.`;
  return ['', given, ...(obstacles ? [`Run this again for ${obstacles}.`] : [])];
}

export async function adopt(name: string, chartArgs: string[], options: AdoptOptions): Promise<number> {
  const input = await readInput(name, chartArgs, options);
  const { release } = input;
  // It is easily appended to a command line that ends in Helm's flags.
  const dryRun = options.dryRun || chartArgs.some((arg) => arg.startsWith('--dry-run'));
  const givers = (options.from ?? []).map((text) => {
    const giver = parseOwner(text, release.namespace);
    if (!giver) throw new Error(`--from ${text} is not a release: give NAME or NAMESPACE/NAME`);
    return giver;
  });
  const objects = await withProgress('Checking', checkObjects(input));
  const withheld = (o: CheckedObject): boolean =>
    o.status === 'owned' && !givers.some((giver) => sameOwner(giver, o.owner));
  const refused = objects.filter(
    (object) => withheld(object) || (object.incoming && object.immutable.length),
  );
  const failed = (): CheckedObject[] => objects.filter((object) => object.unchecked);
  const due = objects.filter((object) => needsPatch(object, release));

  if (!refused.length && !failed().length) await withProgress('Rehearsing', patchAll(due, input, true));
  const clear = !refused.length && !failed().length;
  const adopted =
    clear && !dryRun ? await withProgress('Adopting', patchAll(due, input, false)) : new Set<CheckedObject>();
  const planned = new Set(clear && dryRun ? due : []);
  const moved = objects.filter((object) => clear && object.live && !object.unchecked).map(({ ref }) => ref);
  const manifestEdits = await commentOutMoved(moved, givers, input, dryRun);
  const fixesFor = suggestFixes(objects, input);
  const fix = inWorkingOrder(
    refused.flatMap((object) => fixesFor({ ...object, leftovers: [], conflicts: [] })),
  );

  if (options.output === 'json') {
    const results = objects.map((object) => ({
      ...toJson(object),
      adopted: adopted.has(object),
      wouldAdopt: planned.has(object),
    }));
    printJson({ release, objects: results, manifestEdits, fix });
  } else {
    printObjects(objects, undefined, (o) =>
      adopted.has(o) ? ['adopted', release] : [planned.has(o) ? 'would adopt' : o.status, o.owner],
    );
    print(summaryOf(clear, dryRun, adopted.size + planned.size, [...refused, ...failed()], release));
    print(manifestEdits.map((edit) => describeManifestEdit(edit, dryRun)));
    if (fix.length) print(['To mend:', ...fix.map((line) => `  ${line}`)]);
  }
  print(await unguardedWarnings([...adopted, ...planned], input), process.stderr);
  if (failed().length) return COULD_NOT_RUN;
  return refused.length ? FINDINGS : FINE;
}
