import { createPrivateKey, randomBytes, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { generate } from 'selfsigned';

/** A certificate and its private key, both as PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

export const DAY = 86_400_000;
/** Certificates start this much in the past, for API servers whose clocks are behind. */
export const BACKDATE = 300_000;

type Options = NonNullable<Parameters<typeof generate>[1]>;

async function sign(commonName: string, now: number, lifetime: number, options: Options): Promise<KeyPair> {
  const pems = await generate([{ name: 'commonName', value: commonName }], {
    keyType: 'ec',
    curve: 'P-256',
    algorithm: 'sha256',
    notBeforeDate: new Date(now - BACKDATE),
    notAfterDate: new Date(now + lifetime),
    ...options,
  });
  return { cert: pems.cert, key: pems.private };
}

export function createAuthority(now: number, lifetime = 365 * DAY): Promise<KeyPair> {
  // Authorities that overlap in a bundle need different names.
  return sign(`helm-guard-ca-${randomBytes(4).toString('hex')}`, now, lifetime, {
    extensions: [
      { name: 'basicConstraints', cA: true, pathLenConstraint: 0, critical: true },
      { name: 'keyUsage', keyCertSign: true, critical: true },
    ],
  });
}

export function issueLeaf(
  authority: KeyPair,
  hosts: string[],
  now: number,
  lifetime = DAY,
): Promise<KeyPair> {
  return sign('helm-guard', now, lifetime, {
    ca: authority,
    extensions: [
      { name: 'basicConstraints', cA: false, critical: true },
      { name: 'keyUsage', digitalSignature: true, critical: true },
      { name: 'extKeyUsage', serverAuth: true },
      {
        name: 'subjectAltName',
        altNames: hosts.map((host) => (isIP(host) ? { type: 7, ip: host } : { type: 2, value: host })),
      },
    ],
  });
}

export function validity(cert: string): { from: number; to: number } {
  const { validFrom, validTo } = new X509Certificate(cert);
  return { from: Date.parse(validFrom), to: Date.parse(validTo) };
}

/** Whether the two parse and belong together. */
export function isKeyPair({ cert, key }: KeyPair): boolean {
  try {
    return new X509Certificate(cert).checkPrivateKey(createPrivateKey(key));
  } catch {
    return false;
  }
}

/** True in the last third of a certificate's life. */
export function isDue(cert: string, now: number): boolean {
  const { from, to } = validity(cert);
  return now > to - (to - from) / 3;
}
