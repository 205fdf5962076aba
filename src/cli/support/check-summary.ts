import {
  helmCommand,
  liftProtectionCommand,
  replaceCommand,
  unlockCommand,
} from '../../findings/commands.js';
import { describeProtection } from '../../findings/messages.js';
import { describeObject } from '../../helm/object.js';
import { ownerKey, type Owner } from '../../helm/ownership.js';
import { RECORD_LIMIT } from '../../helm/record.js';
import type { ChartReplaced } from '../../validators/chart-replaced.js';
import type { Dropped } from './check-deletions.js';
import type { CheckedObject } from './check-objects.js';
import type { Protected } from './check-protection.js';
import type { NextRecord } from './next-record.js';
import { describeOperation, type OpenOperation } from './open-operation.js';
import type { Planned } from './read-plan.js';
import { stopsHelm } from './report.js';

type Suggest = (command: string) => string;

/** Everything that `check` found out. */
export interface Checked {
  release: Owner;
  plan: Planned;
  objects: CheckedObject[];
  dropped: Dropped[];
  open?: OpenOperation;
  protection?: Protected;
  replaced?: ChartReplaced & { refused: boolean };
  record: NextRecord & { overflows: boolean };
}

/** Something to know about the release as a whole. */
export interface Remark {
  code: string;
  stopsHelm: boolean;
  detail: string;
  fix: string[];
}

export function reportOn(
  open: OpenOperation,
  suggest: Suggest,
): { state: string; detail: string; fix: string[] } {
  const { id, head, verdict, controller } = open;
  const fix = verdict.dead && !controller ? [suggest(unlockCommand(id, head.revision))] : [];
  return { state: verdict.dead ? 'stuck' : 'busy', detail: describeOperation(open), fix };
}

function onOperation({ release, open }: Checked, suggest: Suggest): Remark | undefined {
  if (!open) return undefined;
  const { state, detail, fix } = reportOn(open, suggest);
  const unfinished = open.verdict.dead && open.head.status === 'uninstalling';
  const ways = ` Unlock it and run helm upgrade --install, or finish the uninstall first: ${suggest(helmCommand(open.id, 'uninstall'))}`;
  const text = `${ownerKey(release)} is ${state}: ${detail}.${unfinished ? ways : ''}`;
  return { code: 'OpenOperation', stopsHelm: true, detail: text, fix };
}

function onProtection({ protection: found }: Checked, suggest: Suggest): Remark | undefined {
  if (!found) return undefined;
  const { code, release, refused, protection, enforced } = found;
  const outcome = enforced
    ? `refuses your ${refused}`
    : `would refuse your ${refused} if it were enforcing here`;
  return {
    code,
    stopsHelm: enforced,
    detail: `${ownerKey(release)} is protected by ${describeProtection(protection)}, so helm-guard ${outcome}.`,
    fix: enforced ? [suggest(liftProtectionCommand(release.namespace, protection))] : [],
  };
}

/** A deployed release holds its name too, but that surprises nobody. */
function onName(
  { release, open, plan: { verb, accepted, history } }: Checked,
  suggest: Suggest,
): Remark | undefined {
  if (!history || open) return undefined;
  const { revision, status } = history.head;
  const stops = !accepted[verb];
  if (!stops && status === 'deployed') return undefined;
  const named = (works: boolean): string =>
    Object.entries(accepted)
      .flatMap(([name, allowed]) => (allowed === works ? `helm ${name}` : []))
      .join(', ') || 'none';
  const detail = `Revision ${revision} of ${ownerKey(release)} is ${status} and holds the name. Works: ${named(true)}. Fails: ${named(false)}.`;
  const fix = Object.values(accepted).includes(true) ? [] : [suggest(helmCommand(history.id, 'uninstall'))];
  return { code: 'NameHeld', stopsHelm: stops, detail, fix };
}

function onChart({ replaced }: Checked, suggest: Suggest): Remark | undefined {
  if (!replaced) return undefined;
  const { from, to, refused } = replaced;
  const outcome = refused
    ? 'helm-guard refuses that until it is confirmed'
    : 'helm-guard is not enforcing here, so nothing stops that';
  return {
    code: replaced.code,
    stopsHelm: refused,
    detail: `The upgrade would replace the chart ${from} with ${to}; ${outcome}. If this is another application, give it another release name.`,
    fix: refused ? [suggest(replaceCommand(replaced))] : [],
  };
}

function onSize({ record: { bytes, complete, overflows } }: Checked): Remark | undefined {
  if (!overflows) return undefined;
  const size = `${complete ? 'about' : 'at least'} ${Math.ceil(bytes / 1024)} KiB`;
  const detail = `The release's record would take ${size}, and the limit is ${RECORD_LIMIT / 1024} KiB. Leave files out with .helmignore, or split the chart.`;
  return { code: 'RecordTooLarge', stopsHelm: true, detail, fix: [] };
}

function onDeletions({ dropped }: Checked): Remark | undefined {
  const names = dropped.flatMap(({ ref, status }) => (status === 'deleted' ? describeObject(ref) : []));
  const detail = `The upgrade would DELETE ${names.length} object(s): ${names.join(', ')}.`;
  return names.length ? { code: 'Deletions', stopsHelm: false, detail, fix: [] } : undefined;
}

function onUnreadable({ plan: { upgrades, current } }: Checked): Remark | undefined {
  if (!upgrades || (current && !current.incomplete)) return undefined;
  const detail = "The release's record could not be read in full, so deletions may be missing here.";
  return { code: 'RecordUnreadable', stopsHelm: false, detail, fix: [] };
}

function onUnknownHelm({ plan, objects }: Checked): Remark | undefined {
  if (plan.serverSide !== undefined || !objects.some(({ conflicts }) => conflicts.length)) return undefined;
  const detail =
    'There is no Helm to ask, so the conflicts depend on its version: they stop Helm 4, and not Helm 3.';
  return { code: 'HelmUnknown', stopsHelm: false, detail, fix: [] };
}

export function remarksOf(checked: Checked, suggest: Suggest): Remark[] {
  const rules = [
    onProtection,
    onOperation,
    onName,
    onChart,
    onSize,
    onDeletions,
    onUnreadable,
    onUnknownHelm,
  ];
  return rules.flatMap((rule) => rule(checked, suggest) ?? []);
}

export function countsOf(objects: CheckedObject[]): string[] {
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
