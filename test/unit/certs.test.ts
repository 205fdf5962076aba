import { X509Certificate } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import {
  BACKDATE,
  createAuthority,
  DAY,
  isDue,
  isKeyPair,
  issueLeaf,
  validity,
  type KeyPair,
} from '../../src/certs/authority.js';
import { hostsOf, nextBundle, trusts } from '../../src/certs/bundle.js';

const now = Date.UTC(2025, 0, 1);
const [old, fresh] = await Promise.all([createAuthority(now, DAY / 2), createAuthority(now)]);
const leaf = await issueLeaf(fresh, ['guard.ns.svc', '127.0.0.1', '::1'], now);
const bundle = (...authorities: KeyPair[]): string =>
  Buffer.from(authorities.map(({ cert }) => new X509Certificate(cert).toString()).join('')).toString(
    'base64',
  );

describe('a leaf', () => {
  it('serves its hosts and signs nothing', () => {
    const cert = new X509Certificate(leaf.cert);
    expect([cert.checkHost('guard.ns.svc'), cert.checkIP('127.0.0.1'), cert.checkIP('::1')]).toEqual([
      'guard.ns.svc',
      '127.0.0.1',
      '::1',
    ]);
    expect(cert.checkHost('other.ns.svc')).toBeUndefined();
    expect([cert.ca, cert.checkIssued(new X509Certificate(fresh.cert))]).toEqual([false, true]);
  });

  it('lasts a day, and is due in its last third', () => {
    expect(validity(leaf.cert)).toEqual({ from: now - BACKDATE, to: now + DAY });
    expect([0.6, 0.7, 2].map((days) => isDue(leaf.cert, now + days * DAY))).toEqual([false, true, true]);
  });

  it('pairs only with its own key', () => {
    expect([leaf.key, fresh.key, 'junk'].map((key) => isKeyPair({ ...leaf, key }))).toEqual([
      true,
      false,
      false,
    ]);
  });

  it.each([
    ['its authority among others', bundle(old, fresh), now, true],
    ['another authority', bundle(old), now, false],
    ['no bundle', undefined, now, false],
    ['its authority, too late', bundle(fresh), now + DAY, false],
  ])('against %s', (_name, caBundle, at, trusted) => {
    expect(trusts(caBundle, leaf.cert, at)).toBe(trusted);
  });

  it('is not trusted once its authority has expired', async () => {
    const { cert } = await issueLeaf(old, ['a'], now);
    expect([0.4, 0.6].map((days) => trusts(bundle(old), cert, now + days * DAY))).toEqual([true, false]);
  });
});

describe('nextBundle', () => {
  const junk = Buffer.from('-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----').toString('base64');

  it.each([
    ['fills an empty bundle', undefined, false, bundle(fresh)],
    ['replaces junk', junk, true, bundle(fresh)],
    ['leaves a right one', bundle(fresh), false, undefined],
    ['keeps the old authority during an overlap', bundle(old), true, bundle(fresh, old)],
    ['leaves an overlap alone', bundle(old, fresh), true, undefined],
    ['drops the old authority afterwards', bundle(fresh, old), false, bundle(fresh)],
  ])('%s', (_name, present, overlap, next) => {
    expect(nextBundle(present, fresh.cert, overlap)).toBe(next);
  });
});

it.each([
  [{ service: { name: 'guard', namespace: 'ns' } }, ['guard.ns.svc']],
  [{ url: 'https://127.0.0.1:8443/validate' }, ['127.0.0.1']],
  [{ url: 'https://[::1]:8443' }, ['::1']],
  [{}, []],
])('the hosts of %j are %j', (config, hosts) => {
  expect(hostsOf(config)).toEqual(hosts);
});
