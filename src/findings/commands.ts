import { groupKind, type ObjectRef } from '../helm/object.js';
import { ownerKey, type Owner } from '../helm/ownership.js';
import { recordKind, recordName, UNLOCK_ANNOTATION, type ReleaseId } from '../helm/record.js';
import { REPLACE_WITH, type ChartReplaced } from '../validators/chart-replaced.js';

/** A command line that can be pasted: whatever a name holds, the shell reads it as one word. */
export function command(...words: string[]): string {
  return words
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`))
    .join(' ');
}

function annotateRecord({ driver, namespace, name }: ReleaseId, revision: number, ...rest: string[]): string {
  const record = [recordKind(driver).toLowerCase(), recordName(name, revision)];
  return command('kubectl', 'annotate', ...record, '-n', namespace, ...rest);
}

export function unlockCommand(id: ReleaseId, revision: number): string {
  return annotateRecord(id, revision, `${UNLOCK_ANNOTATION}=true`);
}

export function replaceCommand({ release, head, to }: ChartReplaced): string {
  return annotateRecord(release, head, '--overwrite', `${REPLACE_WITH}=${to}`);
}

export function helmCommand({ driver, namespace, name }: ReleaseId, verb: string, ...rest: string[]): string {
  const environment = driver === 'configmaps' ? ['HELM_DRIVER=configmap'] : [];
  return command(...environment, 'helm', verb, name, ...rest, '-n', namespace);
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

/** `source` is the arguments that name the chart or manifest. */
export function adoptCommand(release: Owner, source: string[], from: Owner[] = []): string {
  const names = from.map((owner) => (owner.namespace === release.namespace ? owner.name : ownerKey(owner)));
  const handovers = [...new Set(names)].flatMap((name) => ['--from', name]);
  return command('helm-guard', 'adopt', release.name, '-n', release.namespace, ...handovers, ...source);
}
