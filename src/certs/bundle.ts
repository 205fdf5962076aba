import { X509Certificate } from 'node:crypto';
import type { ClientConfig } from '../cluster/configurations.js';

export function serviceHosts(service: string, namespace: string): string[] {
  return [`${service}.${namespace}.svc`];
}

export function hostsOf({ url, service }: ClientConfig): string[] {
  if (service) return serviceHosts(service.name, service.namespace);
  return url ? [new URL(url).hostname.replace(/^\[|\]$/g, '')] : [];
}

/** The certificates in PEM text. Anything that does not parse is left out. */
function certificatesIn(pem: string): X509Certificate[] {
  return (pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).flatMap((block) => {
    try {
      return [new X509Certificate(block)];
    } catch {
      return [];
    }
  });
}

export function readBundle(caBundle = ''): X509Certificate[] {
  return certificatesIn(Buffer.from(caBundle, 'base64').toString());
}

export function trusts(caBundle: string | undefined, leaf: string, now: number): boolean {
  const certificate = new X509Certificate(leaf);
  const current = ({ validTo }: X509Certificate): boolean => Date.parse(validTo) > now;
  return (
    current(certificate) && readBundle(caBundle).some((ca) => current(ca) && certificate.verify(ca.publicKey))
  );
}

/** The bundle that a webhook should have, or nothing if it has it. During an overlap, old authorities stay. */
export function nextBundle(
  caBundle: string | undefined,
  authorities: string,
  overlap: boolean,
): string | undefined {
  const [present, wanted] = [readBundle(caBundle), certificatesIn(authorities)];
  const among =
    (list: X509Certificate[]) =>
    (cert: X509Certificate): boolean =>
      list.some((c) => c.raw.equals(cert.raw));
  if (wanted.every(among(present)) && (overlap || present.every(among(wanted)))) return undefined;
  const kept = overlap ? present.filter((cert) => !among(wanted)(cert)).slice(0, 4) : [];
  return Buffer.from([...wanted, ...kept].map((cert) => cert.toString()).join('')).toString('base64');
}
