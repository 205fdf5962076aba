import { groupKind, type ObjectRef } from '../helm/object.js';
import { ownerKey, type Owner } from '../helm/ownership.js';
import { recordKind, recordName, UNLOCK_ANNOTATION, type ReleaseId } from '../helm/record.js';
import type { Protection } from '../lock/state.js';
import { PROTECT_LABEL } from '../policy/policy.js';
import { REPLACE_WITH, type ChartReplaced } from '../validators/chart-replaced.js';

/** A command line that can be pasted: whatever a name holds, the shell reads it as one word. */
export function command(...words: string[]): string {
  return words
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`))
    .join(' ');
}

/** The words of a line that `command` made, still quoted. */
export function wordsOf(line: string): string[] {
  return line.match(/(?:\\.|'[^']*'|[^\s'])+/g) ?? [];
}

/**
 * A lock refuses Helm, and `adopt` refuses an object that has to be deleted. Helm comes after them and after
 * edits, and any command that is not listed comes last.
 */
const ORDER = [
  /^(kubectl annotate|kubectl label|helm[- ]guard unlock) /,
  /^kubectl delete /,
  /^helm[- ]guard /,
  /^kubectl edit /,
  /^helm (upgrade|rollback) /,
];

/** Each command once, in an order in which they can be run. */
export function inWorkingOrder(lines: string[]): string[] {
  const rank = (line: string): number => {
    const step = ORDER.findIndex((pattern) => pattern.test(line.replace(/^(\w+=\S+ )+/, '')));
    return step < 0 ? ORDER.length : step;
  };
  return [...new Set(lines)].toSorted((a, b) => rank(a) - rank(b));
}

function annotateRecord({ driver, namespace, name }: ReleaseId, revision: number, ...rest: string[]): string {
  const record = [recordKind(driver).toLowerCase(), recordName(name, revision)];
  return command('kubectl', 'annotate', ...record, '-n', namespace, ...rest);
}

export function unlockCommand(id: ReleaseId, revision: number): string {
  return annotateRecord(id, revision, `${UNLOCK_ANNOTATION}=true`);
}

export function guardCommand(verb: string, { namespace, name }: Owner, ...flags: string[]): string {
  return command('helm-guard', verb, name, '-n', namespace, ...flags);
}

export function liftProtectionCommand(namespace: string, { label }: Protection): string {
  const target = `namespace/${namespace}`;
  return label
    ? command('kubectl', 'label', target, `${PROTECT_LABEL}-`)
    : command('kubectl', 'edit', target);
}

export function replaceCommand({ release, head, to }: ChartReplaced): string {
  return annotateRecord(release, head, '--overwrite', `${REPLACE_WITH}=${to}`);
}

export function helmCommand({ driver, namespace, name }: ReleaseId, verb: string, ...rest: string[]): string {
  const environment = driver === 'configmaps' ? ['HELM_DRIVER=configmap'] : [];
  return command(...environment, 'helm', ...verb.split(' '), name, ...rest, '-n', namespace);
}

/** Gets past a pending record that stays: a rollback does not look at it, and a first one has no history to lose. */
export function bypassCommand(id: ReleaseId, revision: number): string {
  const record = {
    apiVersion: 'v1',
    kind: recordKind(id.driver),
    name: recordName(id.name, 1),
    namespace: id.namespace,
  };
  return revision > 1 ? helmCommand(id, 'rollback') : kubectlCommand('delete', record);
}

export function kubectlCommand(verb: string, object: ObjectRef, ...rest: string[]): string {
  const scope = object.namespace ? ['-n', object.namespace] : [];
  // The slash keeps a name that starts with a dash from being read as a flag.
  return command('kubectl', verb, `${groupKind(object).toLowerCase()}/${object.name}`, ...scope, ...rest);
}

export function keepCommand(object: ObjectRef): string {
  return kubectlCommand('annotate', object, '--overwrite', 'helm.sh/resource-policy=keep');
}

/** Stands for flags that are not known or must not be printed. Helm and helm-guard reject the word. */
export const YOUR_FLAGS = 'YOUR_HELM_FLAGS';

/** An upgrade without the caller's values would reset them, so it repeats `source`, as `adoptCommand` does. */
export function forceConflictsCommand({ name, namespace }: Owner, source: string[]): string {
  const chart = source[0] === '-f' ? ['CHART', YOUR_FLAGS] : source.filter((word) => word !== '--');
  return command('helm', 'upgrade', '--install', name, ...chart, '-n', namespace, '--force-conflicts');
}

/** `source` is the arguments that name the chart or manifest. */
export function adoptCommand(release: Owner, source: string[], from: Owner[] = []): string {
  const names = from.map((owner) => (owner.namespace === release.namespace ? owner.name : ownerKey(owner)));
  const handovers = [...new Set(names)].flatMap((name) => ['--from', name]);
  return command('helm-guard', 'adopt', release.name, '-n', release.namespace, ...handovers, ...source);
}
