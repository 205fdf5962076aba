import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createAuthority, DAY, isKeyPair, issueLeaf, validity, type KeyPair } from '../certs/authority.js';
import { serviceHosts } from '../certs/bundle.js';
import { INSTALLATION } from '../policy/settings.js';
import { print } from './support/output.js';

interface CertsOptions {
  namespace: string;
  host?: string[];
  lifetime: number;
}

function save(directory: string, name: string, { cert, key }: KeyPair): void {
  writeFileSync(join(directory, `${name}.key`), key, { mode: 0o600 });
  writeFileSync(join(directory, `${name}.crt`), cert);
}

/** An authority that is there is kept, so that renewing a certificate changes no `caBundle`. */
async function authorityIn(directory: string, now: number): Promise<KeyPair> {
  const [cert, key] = [join(directory, 'ca.crt'), join(directory, 'ca.key')];
  if (!existsSync(cert) && !existsSync(key)) save(directory, 'ca', await createAuthority(now, 3650 * DAY));
  const authority = { cert: readFileSync(cert, 'utf8'), key: readFileSync(key, 'utf8') };
  if (!isKeyPair(authority)) throw new Error(`${cert} and ${key} are not a matching pair in PEM`);
  return authority;
}

export async function certs(directory: string, { namespace, host, lifetime }: CertsOptions): Promise<void> {
  const now = Date.now();
  mkdirSync(directory, { recursive: true });
  const authority = await authorityIn(directory, now);
  if (validity(authority.cert).to < now + lifetime)
    throw new Error(`the CA in ${directory} would expire first; shorten --lifetime or use a new directory`);
  const hosts = host ?? serviceHosts(INSTALLATION, namespace);
  save(directory, 'tls', await issueLeaf(authority, hosts, now, lifetime));
  print([`Wrote tls.crt and tls.key for ${hosts.join(', ')} to ${directory}, signed by its ca.crt.`]);
}
