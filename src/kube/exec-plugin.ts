import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import { bufferFromFileOrString } from '@kubernetes/client-node/dist/config.js';
import type { Cluster } from '@kubernetes/client-node/dist/config_types.js';

/** The `exec` field of a kubeconfig's user. */
export interface ExecConfig {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  interactiveMode?: 'Never' | 'IfAvailable' | 'Always';
  provideClusterInfo?: boolean;
}

/** A cluster, with the extension that its kubeconfig holds for credential plugins. */
export type ExecCluster = Cluster & { execConfig?: unknown };

export interface Credential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

function execInfo(exec: ExecConfig, cluster: ExecCluster, interactive: boolean): string {
  const about = exec.provideClusterInfo && {
    server: cluster.server,
    'tls-server-name': cluster.tlsServerName,
    'insecure-skip-tls-verify': cluster.skipTLSVerify || undefined,
    'certificate-authority-data': bufferFromFileOrString(cluster.caFile, cluster.caData)?.toString('base64'),
    'proxy-url': cluster.proxyUrl,
    config: cluster.execConfig,
  };
  const spec = { interactive, cluster: about || undefined };
  return JSON.stringify({ kind: 'ExecCredential', apiVersion: exec.apiVersion, spec });
}

function readCredential(output: string): Credential | undefined {
  try {
    const { status } = JSON.parse(output) as { status?: Credential };
    return status?.token || status?.clientCertificateData ? status : undefined;
  } catch {
    // The parser's message would quote the output, which may hold a token.
    return undefined;
  }
}

async function ask(exec: ExecConfig, cluster: ExecCluster): Promise<Credential> {
  const { command, interactiveMode, installHint } = exec;
  const plugin = `the credential plugin ${command}`;
  const interactive = interactiveMode !== 'Never' && isatty(0);
  if (interactiveMode === 'Always' && !interactive)
    throw new Error(`${plugin} needs a terminal, and standard input is not one`);
  const env = {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: execInfo(exec, cluster, interactive),
  };
  const child = spawn(command, exec.args ?? [], {
    env,
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
  });
  const [output] = await Promise.all([text(child.stdout), once(child, 'close')]).catch((error: Error) => {
    throw new Error(`cannot start ${plugin} (${error.message})${installHint ? `\n${installHint}` : ''}`);
  });
  if (child.exitCode !== 0) throw new Error(`${plugin} ended with ${child.exitCode ?? child.signalCode}`);
  const credential = readCredential(output);
  if (!credential) throw new Error(`${plugin} printed no ExecCredential with a token or certificate`);
  return credential;
}

/** Runs a credential plugin on our own terminal. It may prompt, so its answer is kept until it expires. */
export class ExecPlugin {
  #credential?: Credential;
  #asking?: Promise<Credential>;

  async credential(exec: ExecConfig, cluster: ExecCluster): Promise<Credential> {
    const expired = Date.parse(this.#credential?.expirationTimestamp ?? '') <= Date.now();
    if (this.#credential && !expired) return this.#credential;
    this.#asking ??= ask(exec, cluster).finally(() => (this.#asking = undefined));
    return (this.#credential = await this.#asking);
  }

  forget(): void {
    this.#credential = undefined;
  }
}
