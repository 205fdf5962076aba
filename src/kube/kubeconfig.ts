import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { Cluster, User } from '@kubernetes/client-node/dist/config_types.js';
import yaml from 'js-yaml';
import type { ExecCluster, ExecConfig } from './exec-plugin.js';

/** Which kubeconfig and context to use, and what to override in them. */
export interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
  server?: string;
  caFile?: string;
  tlsServerName?: string;
  insecure?: boolean;
  token?: string;
  asUser?: string;
  asGroups?: string[];
}

/** The fields of a kubeconfig's user that client-node drops, or does not treat as kubectl does. */
interface UserFields {
  tokenFile?: string;
  exec?: ExecConfig;
  'as-uid'?: string;
  'as-groups'?: string[];
  'as-user-extra'?: Record<string, string[]>;
}

interface RawConfig {
  users?: { user?: UserFields }[];
  clusters?: { cluster: { extensions?: { name: string; extension: unknown }[] } }[];
}

type FullUser = User & { fields?: UserFields };

/** One context, with the overrides applied. */
export interface Access {
  context?: string;
  namespace: string;
  cluster: ExecCluster;
  /** What is left for client-node to apply. */
  user: User;
  tokenFile?: string;
  exec?: ExecConfig;
  impersonation: Record<string, string | string[]>;
}

function readFile(file: string): KubeConfig {
  const config = new KubeConfig();
  const raw = yaml.load(readFileSync(file, 'utf8')) as RawConfig | undefined;
  if (!raw) return config;
  config.loadFromFile(file);
  const beside = (path: string): string => resolve(dirname(file), path);
  config.users = config.users.map((user, at): FullUser => {
    const fields = { ...raw.users?.[at]?.user };
    const { tokenFile, exec } = fields;
    if (tokenFile) fields.tokenFile = beside(tokenFile);
    // A bare name is looked up on the PATH.
    if (exec?.command && basename(exec.command) !== exec.command) exec.command = beside(exec.command);
    return { ...user, fields };
  });
  config.clusters = config.clusters.map((cluster, at): ExecCluster => {
    const extensions = raw.clusters?.[at]?.cluster.extensions;
    const forPlugin = extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec');
    return { ...cluster, execConfig: forPlugin?.extension };
  });
  return config;
}

/** Merges files as kubectl does: the first to define a name wins, and missing files are skipped. */
function loadConfig({ kubeconfig, server }: ClusterChoice): KubeConfig {
  const listed = (process.env.KUBECONFIG || join(homedir(), '.kube', 'config')).split(delimiter);
  const files = kubeconfig ? [kubeconfig] : listed.filter((file) => existsSync(file));
  const config = new KubeConfig();
  if (files.length || server) {
    const parts = files.map(readFile);
    config.loadFromOptions({
      clusters: parts.flatMap((part) => part.clusters),
      users: parts.flatMap((part) => part.users),
      contexts: parts.flatMap((part) => part.contexts),
      currentContext: parts.find((part) => part.currentContext)?.currentContext ?? '',
    });
  } else if (process.env.KUBERNETES_SERVICE_HOST) {
    config.loadFromCluster();
  } else {
    throw new Error(`no cluster is configured: there is no kubeconfig at ${listed.join(', ')}`);
  }
  return config;
}

function overrideCluster(
  cluster: Cluster,
  { server, caFile, insecure, tlsServerName }: ClusterChoice,
): Cluster {
  return {
    ...cluster,
    // The kubeconfig's TLS name belongs to the kubeconfig's server.
    ...((server || tlsServerName) && { tlsServerName }),
    ...(server && { server: server.includes('://') ? server : `https://${server}` }),
    ...((caFile || insecure) && { caFile, caData: undefined, skipTLSVerify: Boolean(insecure) }),
  };
}

function impersonationOf(
  { impersonateUser, fields = {} }: FullUser,
  choice: ClusterChoice,
): Access['impersonation'] {
  const extras = Object.entries(fields['as-user-extra'] ?? {});
  const headers = {
    'Impersonate-User': choice.asUser ?? impersonateUser,
    'Impersonate-Uid': fields['as-uid'],
    'Impersonate-Group': choice.asGroups ?? fields['as-groups'],
    ...Object.fromEntries(
      extras.map(([key, values]) => [`Impersonate-Extra-${encodeURIComponent(key)}`, values]),
    ),
  };
  return Object.fromEntries(
    Object.entries(headers).flatMap(([name, value]) => (value?.length ? [[name, value]] : [])),
  );
}

/** A credential plugin is asked only if there is no other credential. */
function credentialsOf(
  { fields = {}, ...given }: FullUser,
  token?: string,
): Pick<Access, 'user' | 'tokenFile' | 'exec'> {
  const user = { ...given, exec: undefined, impersonateUser: undefined };
  if (token) return { user: { ...user, token, authProvider: undefined } };
  const other = [user.token, fields.tokenFile, user.username, user.certFile, user.certData].some(Boolean);
  return { user, tokenFile: fields.tokenFile, exec: other ? undefined : fields.exec };
}

export function loadAccess(choice: ClusterChoice): Access {
  const config = loadConfig(choice);
  if (choice.context) config.setCurrentContext(choice.context);
  const context = config.getCurrentContext();
  const cluster = config.getCurrentCluster();
  if (!cluster && (context || !choice.server))
    throw new Error(`no cluster is configured: the kubeconfig has no context "${context}"`);
  const user: FullUser = config.getCurrentUser() ?? { name: 'none' };
  return {
    context,
    namespace: config.getContextObject(context)?.namespace || 'default',
    cluster: overrideCluster(cluster ?? { name: 'given', server: '', skipTLSVerify: false }, choice),
    ...credentialsOf(user, choice.token),
    impersonation: impersonationOf(user, choice),
  };
}
