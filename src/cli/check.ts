import { unlockCommand } from '../findings/commands.js';
import { ownerKey } from '../helm/ownership.js';
import { readInput, type InputOptions } from './support/manifest-input.js';
import { describeOperation, openOperationsOf } from './support/open-operation.js';
import { COULD_NOT_RUN, FINDINGS, FINE, print, printJson, withProgress } from './support/output.js';
import { suggestFixes, printObjects, stopsHelm, toJson } from './support/report.js';
import { checkObjects } from './support/check-objects.js';

export async function check(name: string, chartArgs: string[], options: InputOptions): Promise<number> {
  const input = await readInput(name, chartArgs, options);
  const { release, cluster } = input;
  const [objects, [open]] = await withProgress(
    'Checking',
    Promise.all([checkObjects(input), openOperationsOf(name, cluster)]),
  );
  const fixesFor = suggestFixes(objects, input);
  const blocked = objects.filter(stopsHelm);
  const undefinedKinds = objects.filter((object) => object.awaitsDefinition).length;
  const unchecked = objects.filter((object) => object.unchecked);
  const operation = open && {
    state: open.verdict.dead ? 'stuck' : 'busy',
    detail: describeOperation(open),
    fix: open.verdict.dead && !open.controller ? [unlockCommand(open.id, open.head.revision)] : [],
  };

  if (options.output === 'json') {
    printJson({
      release,
      operation,
      objects: objects.map((object) => ({ ...toJson(object), fix: fixesFor(object) })),
    });
  } else {
    printObjects(objects);
    const fixes = [...new Set([...(operation?.fix ?? []), ...objects.flatMap(fixesFor)])];
    const summary = [
      ...(operation ? [`${ownerKey(release)} is ${operation.state}: ${operation.detail}.`] : []),
      ...(blocked.length ? [`${blocked.length} of ${objects.length} object(s) would stop Helm.`] : []),
      ...(undefinedKinds
        ? [`${undefinedKinds} object(s) need a CRD first: from the chart's crds/, or installed beforehand.`]
        : []),
      ...(unchecked.length
        ? [`${unchecked.length} of ${objects.length} object(s) could not be fully checked.`]
        : []),
    ];
    print(['', ...(summary.length ? summary : [`Nothing stands in the way of ${ownerKey(release)}.`])]);
    if (fixes.length)
      print([
        blocked.length || operation ? 'To mend:' : 'To remove leftovers:',
        ...fixes.map((fix) => `  ${fix}`),
      ]);
  }
  if (unchecked.length) return COULD_NOT_RUN;
  return blocked.length || operation ? FINDINGS : FINE;
}
