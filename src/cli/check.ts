import { inWorkingOrder, unlockCommand } from '../findings/commands.js';
import { ownerKey } from '../helm/ownership.js';
import { readInput, type InputOptions } from './support/manifest-input.js';
import { describeOperation, openOperationsOf, type OpenOperation } from './support/open-operation.js';
import { COULD_NOT_RUN, FINDINGS, FINE, print, printJson, withProgress } from './support/output.js';
import { suggestFixes, printObjects, stopsHelm, toJson } from './support/report.js';
import { checkObjects, type CheckedObject } from './support/check-objects.js';

function reportOn(
  open: OpenOperation,
  suggest: (line: string) => string,
): { state: string; detail: string; fix: string[] } {
  const { id, head, verdict, controller } = open;
  const fix = verdict.dead && !controller ? [suggest(unlockCommand(id, head.revision))] : [];
  return { state: verdict.dead ? 'stuck' : 'busy', detail: describeOperation(open), fix };
}

function summaryOf(objects: CheckedObject[]): string[] {
  const counts: [CheckedObject[], string][] = [
    [objects.filter(stopsHelm), `of ${objects.length} object(s) would stop Helm.`],
    [
      objects.filter((object) => object.awaitsDefinition),
      "object(s) need a CRD first: from the chart's crds/, or installed beforehand.",
    ],
    [
      objects.filter((object) => object.unchecked),
      `of ${objects.length} object(s) could not be fully checked.`,
    ],
  ];
  return counts.flatMap(([found, text]) => (found.length ? `${found.length} ${text}` : []));
}

export async function check(name: string, chartArgs: string[], options: InputOptions): Promise<number> {
  const input = await readInput(name, chartArgs, options);
  const { release, cluster } = input;
  const [objects, [open]] = await withProgress(
    'Checking',
    Promise.all([checkObjects(input), openOperationsOf(name, cluster)]),
  );
  const fixesFor = suggestFixes(objects, input);
  const blocked = objects.filter(stopsHelm);
  const operation = open && reportOn(open, cluster.suggest);

  if (options.output === 'json') {
    printJson({
      release,
      operation,
      objects: objects.map((object) => ({ ...toJson(object), fix: fixesFor(object) })),
    });
  } else {
    printObjects(objects);
    const fixes = inWorkingOrder([...(operation?.fix ?? []), ...objects.flatMap(fixesFor)]);
    const summary = [
      ...(operation ? [`${ownerKey(release)} is ${operation.state}: ${operation.detail}.`] : []),
      ...summaryOf(objects),
    ];
    print(['', ...(summary.length ? summary : [`Nothing stands in the way of ${ownerKey(release)}.`])]);
    if (fixes.length)
      print([
        blocked.length || operation ? 'To mend:' : 'To remove leftovers:',
        ...fixes.map((fix) => `  ${fix}`),
      ]);
  }
  if (objects.some((object) => object.unchecked)) return COULD_NOT_RUN;
  return blocked.length || operation ? FINDINGS : FINE;
}
