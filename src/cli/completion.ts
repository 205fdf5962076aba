import type { Command, Option } from 'commander';
import { METADATA_LIST } from '../kube/client.js';
import { pathOf } from '../kube/paths.js';
import { parseHelmArgs, valueOf, type FlagTable } from './support/helm-args.js';
import { print } from './support/output.js';

/** Each script passes the words up to the cursor, and falls back on file names when there is no answer. */
const SCRIPTS = {
  bash: `_helm_guard() {
  local IFS=$'\\n'
  COMPREPLY=($(helm-guard __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _helm_guard helm-guard`,
  zsh: `_helm_guard() {
  local -a found=(\${(f)"$(helm-guard __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( \${#found} )); then compadd -- $found; else _files; fi
}
compdef _helm_guard helm-guard`,
  fish: `complete -c helm-guard -a '(helm-guard __complete -- (commandline -opc)[2..] (commandline -ct | string collect -a) 2>/dev/null)'`,
};

export function printScript(shell: keyof typeof SCRIPTS): void {
  print(SCRIPTS[shell].split('\n'));
}

function tableOf(options: readonly Option[]): FlagTable {
  return new Map(
    options.flatMap(({ short, long = '', required }) =>
      [short ?? long, long].map((spelling) => [spelling, { name: long, takesValue: required }] as const),
    ),
  );
}

/** The names of namespaces or of releases, in the cluster that the line so far names. */
async function namesInCluster(
  what: 'namespaces' | 'releases',
  command: Command,
  words: string[],
): Promise<string[]> {
  const { flags } = parseHelmArgs(words, tableOf(command.options));
  const target = flags.map(({ name, value }) => ({
    name: name === '--context' ? '--kube-context' : name,
    value,
  }));
  const [{ connect }, { loadRecords }] = await Promise.all([
    import('./support/options.js'),
    import('./support/context.js'),
  ]);
  const namespace = valueOf(flags, '--namespace') ?? process.env.HELM_NAMESPACE;
  const cluster = await connect(
    { output: 'table', namespace },
    target.filter(({ value }) => value),
  );
  if (what === 'releases') {
    await loadRecords(cluster, cluster.namespace);
    return cluster.records.index.all().map(({ id }) => id.name);
  }
  const names: string[] = [];
  for await (const { metadata } of cluster.kube.list(pathOf('v1', 'namespaces'), { accept: METADATA_LIST }))
    names.push(metadata.name ?? '');
  return names;
}

function candidates(program: Command, before: string[], word: string): readonly string[] | Promise<string[]> {
  const [verb, ...words] = before;
  const command = program.commands.find((candidate) => candidate.name() === verb);
  if (!verb)
    return program
      .createHelp()
      .visibleCommands(program)
      .map((visible) => visible.name());
  if (!command || words.includes('--')) return [];
  const option = command.options.find(({ short, long }) => [short, long].includes(words.at(-1) ?? ''));
  if (option?.long === '--namespace') return namesInCluster('namespaces', command, words);
  if (option?.required) return option.argChoices ?? [];
  if (word.startsWith('-')) return [...command.options.flatMap(({ long }) => long ?? []), '--help'];
  const argument = command.registeredArguments[parseHelmArgs(words, tableOf(command.options)).words.length];
  return argument?.name() === 'release'
    ? namesInCluster('releases', command, words)
    : (argument?.argChoices ?? []);
}

/** Prints what the last of these words could become. */
export async function complete(program: Command, words: string[]): Promise<void> {
  const word = words.at(-1) ?? '';
  const found = await candidates(program, words.slice(0, -1), word);
  print([...new Set(found)].filter((candidate) => candidate.startsWith(word)).toSorted());
}
