import { BlockList, isIP } from 'node:net';

// Helm and kubectl follow Go's rules. The npm packages for this know no address ranges, which clusters
// commonly put into NO_PROXY, and they send loopback addresses to the proxy.

const NEVER_PROXIED = ['127.0.0.0/8', '::1'];

function familyOf(address: string): 'ipv4' | 'ipv6' {
  return isIP(address) === 6 ? 'ipv6' : 'ipv4';
}

function inRange(host: string, network: string, bits: string | undefined): boolean {
  const width = isIP(network) === 6 ? 128 : 32;
  const prefix = Number(bits ?? width);
  if (!isIP(host) || prefix > width) return false;
  const range = new BlockList();
  range.addSubnet(network, prefix, familyOf(network));
  return range.check(host, familyOf(host));
}

function exempts(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, name = entry, onlyPort = port] =
    /^\[(.+)\]:(\d+)$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (onlyPort !== port) return false;
  const [, network = name, bits] = /^(.+)\/(\d+)$/.exec(name) ?? [];
  if (isIP(network)) return inRange(host, network, bits);
  const domain = name.replace(/^\*(?=\.)/, '');
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

/** The proxy that HTTPS_PROXY and NO_PROXY choose for an API server, if any. */
export function proxyFor(server: URL, env: NodeJS.ProcessEnv): string | undefined {
  const proxy = env.HTTPS_PROXY || env.https_proxy;
  const host = server.hostname.replace(/^\[|\]$/g, '');
  if (!proxy || server.protocol !== 'https:' || host === 'localhost') return undefined;
  const listed = (env.NO_PROXY || env.no_proxy || '').toLowerCase().split(',');
  const entries = [...NEVER_PROXIED, ...listed.map((entry) => entry.trim()).filter(Boolean)];
  if (entries.some((entry) => exempts(entry, host, server.port || '443'))) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}
