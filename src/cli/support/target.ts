import { delimiter } from 'node:path';
import { command, wordsOf } from '../../findings/commands.js';
import type { ClusterChoice } from '../../kube/kubeconfig.js';
import { isSet, valueOf, type Flag } from './helm-args.js';

type Setting = keyof ClusterChoice;

/** How Helm's flags, Helm's variables and kubectl's flags spell each setting. */
const SPELLINGS: Record<Setting, { helm: string; variable?: string; kubectl: string }> = {
  kubeconfig: { helm: '--kubeconfig', kubectl: '--kubeconfig' },
  context: { helm: '--kube-context', variable: 'HELM_KUBECONTEXT', kubectl: '--context' },
  server: { helm: '--kube-apiserver', variable: 'HELM_KUBEAPISERVER', kubectl: '--server' },
  caFile: { helm: '--kube-ca-file', variable: 'HELM_KUBECAFILE', kubectl: '--certificate-authority' },
  tlsServerName: {
    helm: '--kube-tls-server-name',
    variable: 'HELM_KUBETLS_SERVER_NAME',
    kubectl: '--tls-server-name',
  },
  insecure: {
    helm: '--kube-insecure-skip-tls-verify',
    variable: 'HELM_KUBEINSECURE_SKIP_TLS_VERIFY',
    kubectl: '--insecure-skip-tls-verify',
  },
  token: { helm: '--kube-token', variable: 'HELM_KUBETOKEN', kubectl: '--token' },
  asUser: { helm: '--kube-as-user', variable: 'HELM_KUBEASUSER', kubectl: '--as' },
  asGroups: { helm: '--kube-as-group', variable: 'HELM_KUBEASGROUPS', kubectl: '--as-group' },
};
const SETTINGS = Object.keys(SPELLINGS) as Setting[];
/** The shell fills in the token. Without one it stops, so the command never runs as the kubeconfig's user. */
const TOKEN = '"${HELM_KUBETOKEN:?}"';

export function isTargetFlag({ name }: Flag): boolean {
  return SETTINGS.some((setting) => SPELLINGS[setting].helm === name);
}

function flagsIn(env: NodeJS.ProcessEnv): Flag[] {
  const flags = SETTINGS.flatMap((setting) => {
    const { helm, variable } = SPELLINGS[setting];
    const text = (variable && env[variable]) ?? '';
    const values = setting === 'asGroups' ? text.replace(/^[, ]+|[, ]+$/g, '').split(',') : [text];
    return values.filter(Boolean).map((value) => ({ name: helm, value }));
  });
  // Helm passes its --kubeconfig to a plugin in the environment.
  const passed = env.HELM_PLUGIN_NAME && env.KUBECONFIG;
  return passed && !passed.includes(delimiter) ? [...flags, { name: '--kubeconfig', value: passed }] : flags;
}

/** The cluster and identity that Helm would use. A flag replaces its variable, even if the flag is empty. */
export function chooseTarget(given: Flag[], env: NodeJS.ProcessEnv): ClusterChoice {
  const flags = [...flagsIn(env).filter(({ name }) => !given.some((flag) => flag.name === name)), ...given];
  const text = (setting: Setting): string | undefined => valueOf(flags, SPELLINGS[setting].helm) || undefined;
  const groups = flags.flatMap(({ name, value }) =>
    name === SPELLINGS.asGroups.helm && value ? [value] : [],
  );
  return {
    kubeconfig: text('kubeconfig'),
    context: text('context'),
    server: text('server'),
    caFile: text('caFile'),
    tlsServerName: text('tlsServerName'),
    // Only what Go reads as true turns verification off.
    insecure:
      isSet(flags, SPELLINGS.insecure.helm) && /^(1|t|T|true|True|TRUE)$/.test(text('insecure') ?? 'true'),
    token: text('token'),
    asUser: text('asUser'),
    asGroups: groups.length ? groups : undefined,
  };
}

function spellFor(program: string, target: ClusterChoice): string[] {
  return SETTINGS.flatMap((setting) => {
    const { helm, kubectl } = SPELLINGS[setting];
    const name =
      program === 'kubectl' || (program === 'helm-guard' && setting === 'context') ? kubectl : helm;
    const value = target[setting];
    if (!value) return [];
    if (setting === 'token') return program === 'kubectl' ? [`${name}=${TOKEN}`] : [];
    // Before a plugin, Helm would take the next word as this flag's value.
    if (value === true) return [`${name}=true`];
    return [value].flat().map((one) => command(name, one));
  });
}

/** Makes a suggested command reach the same cluster as the same user. It never holds the token. */
export function forTarget(line: string, target: ClusterChoice, asPlugin: boolean): string {
  const words = wordsOf(line);
  const start = words.findIndex((word) => !/^\w+=/.test(word));
  if (asPlugin && words[start] === 'helm-guard') words.splice(start, 1, 'helm', 'guard');
  const program = words[start] ?? '';
  words.splice(words.includes('--') ? words.indexOf('--') : words.length, 0, ...spellFor(program, target));
  // A variable keeps the token out of the process list. kubectl has none for it.
  if (target.token && program !== 'kubectl') words.unshift(`HELM_KUBETOKEN=${TOKEN}`);
  return words.join(' ');
}
