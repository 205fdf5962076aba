import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { lists, readContents } from '../../src/helm/contents.js';
import {
  deflate,
  inflate,
  MAX_PAYLOAD_BYTES,
  OversizedRecord,
  peekStamps,
  UnreadableRecord,
} from '../../src/helm/payload.js';
import { DRIVERS, readRecord, recordName, UNLOCK_ANNOTATION } from '../../src/helm/record.js';
import { withStatus } from '../../src/helm/rewrite.js';
import { encode, errorOf, SECRET, SEEDED } from './fixtures.js';

const driver = fc.constantFrom(...DRIVERS);
const text = fc.string({ unit: 'grapheme' });
const payloadWith = (rest: object): string =>
  JSON.stringify({ name: 'web', info: { status: 'deployed' }, ...rest });
const read = (rest: object) => readContents(encode('secrets', gzipSync(payloadWith(rest))));

describe('readRecord', () => {
  const labels = { owner: 'helm', name: 'web', status: 'deployed', version: '99' };

  it('takes the release and revision from the name', () => {
    const names = fc.stringMatching(/^[a-z0-9][a-z0-9.-]{0,20}(\.v1)?$/);
    fc.assert(
      fc.property(driver, names, fc.integer({ min: 1 }), (kind, name, revision) => {
        const record = readRecord(kind, {
          name: recordName(name, revision),
          namespace: 'apps',
          labels: { ...labels, name },
        });
        expect(record).toMatchObject({
          id: { driver: kind, namespace: 'apps', name },
          revision: { revision, status: 'deployed' },
        });
      }),
      SEEDED,
    );
  });

  it.each([
    ['sh.helm.release.v1.web.v0', labels],
    ['sh.helm.release.v1.web.v01', labels],
    ['sh.helm.release.v1.web.v9007199254740993', labels],
    ['sh.helm.release.v1.other.v1', labels],
    ['sh.helm.release.v1.web.v1', { ...labels, owner: 'tiller' }],
    ['sh.helm.release.v1.web.v1', undefined],
    ['web.v1', labels],
  ])('does not take %s with %j for a record', (name, given) => {
    expect(readRecord('secrets', { name, labels: given })).toBeUndefined();
  });
});

describe('a damaged payload', () => {
  const sound = payloadWith({ config: { password: SECRET } });
  const cut = (bytes: Buffer) => fc.nat(bytes.length - 1).map((end) => bytes.subarray(0, end));
  const damaged = fc.oneof(
    fc.uint8Array(),
    fc.uint8Array().map((bytes) => Buffer.concat([Buffer.from([0x1f, 0x8b, 8]), bytes])),
    text.map((noise) => gzipSync(SECRET + noise)),
    fc.jsonValue().map((value) => JSON.stringify({ config: SECRET, info: [value] })),
    cut(Buffer.from(sound)),
    cut(gzipSync(sound)),
  );
  const encoded = fc.oneof(
    fc.tuple(driver, damaged).map(([kind, bytes]) => encode(kind, bytes)),
    fc.record({ driver, data: text }),
  );

  it('is unreadable to the reader and the rewriter, which do not quote it', () => {
    fc.assert(
      fc.property(encoded, (input) => {
        const record = { metadata: {}, data: { release: input.data } };
        for (const error of [
          errorOf(() => readContents(input)),
          errorOf(() => withStatus(input.driver, record, 'failed')),
        ]) {
          expect(error).toBeInstanceOf(UnreadableRecord);
          expect(error?.message).toMatch(
            /^its (gzip stream is damaged|payload is not base64 of JSON|payload has no info)$/,
          );
        }
        expect(errorOf(() => peekStamps(input))).toBeUndefined();
      }),
      { ...SEEDED, numRuns: 1000 },
    );
  });

  it('raises no other error when fields have the wrong types', () => {
    const any = fc.jsonValue({ maxDepth: 2 });
    const metadata = fc.record(
      { name: fc.oneof(text, any), generateName: any, labels: any },
      { requiredKeys: [] },
    );
    const object = fc.record({
      apiVersion: fc.constant('v1'),
      kind: fc.constant('Secret'),
      metadata,
      data: any,
    });
    const manifest = fc.oneof(
      any,
      object.map((value) => JSON.stringify(value)),
    );
    const hooks = fc.oneof(any, fc.array(fc.record({ manifest, events: any }), { maxLength: 2 }));
    fc.assert(
      fc.property(fc.record({ namespace: any, manifest, hooks }), (rest) => {
        expect(errorOf(() => read(rest)) ?? new UnreadableRecord()).toBeInstanceOf(UnreadableRecord);
      }),
      SEEDED,
    );
  });
});

describe('the inflate limit', () => {
  it('admits exactly the limit', () => {
    fc.assert(
      fc.property(driver, fc.integer({ min: 2, max: 200_000 }), (kind, size) => {
        const encoded = encode(kind, gzipSync(Buffer.alloc(size, 'a')));
        expect(inflate(encoded, size)).toHaveLength(size);
        expect(() => inflate(encoded, size - 1)).toThrow(OversizedRecord);
      }),
      { ...SEEDED, numRuns: 50 },
    );
  });

  it('stops a bomb by default', () => {
    const member = gzipSync(Buffer.alloc(MAX_PAYLOAD_BYTES / 32));
    const bomb = Buffer.concat(Array.from({ length: 500 }, () => member));
    expect(() => readContents(encode('secrets', bomb))).toThrow('it inflates past 32 MiB');
  });
});

describe('readContents', () => {
  const manifest = `apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: ${SECRET}}\n`;
  const hook = {
    events: ['pre-delete'],
    manifest: 'apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: bye-}',
  };
  const contents = read({ namespace: 'apps', config: { password: SECRET }, manifest, hooks: [hook] });

  it('keeps names and no values', () => {
    expect(contents).toMatchObject({
      target: 'apps',
      status: 'deployed',
      objects: [{ kind: 'Secret', name: 'db', keys: ['password'] }],
      hooks: [{ kind: 'Job', generateName: 'bye-', events: ['pre-delete'] }],
    });
    expect(JSON.stringify(contents)).not.toContain(SECRET);
  });

  it.each([
    [{ namespace: 'apps' }, true],
    [{ namespace: 'other' }, false],
    [{ namespace: 'apps', apiVersion: 'example.com/v1' }, false],
  ])('lists %j: %s', (live, listed) => {
    expect(lists(contents, { apiVersion: 'v1', kind: 'Secret', name: 'db', ...live })).toBe(listed);
  });

  it('names a document that it cannot read, and reads the others', () => {
    expect(read({ manifest: `${SECRET}\n---\n${manifest}` })).toMatchObject({
      objects: [{ name: 'db' }],
      incomplete: 'its manifest is invalid at document 1, line 1: this is not a Kubernetes object',
    });
  });

  const header = 'apiVersion: v1\nkind: ConfigMap\n';
  it.each([
    ['an escaped single quote', `${header}metadata: {name: odd, annotations: {a: "it\\'s"}}\n`],
    ['a comment right after a bar', `${header}x: |# note\n  a\nmetadata: {name: odd}\n`],
    ['a dash in a flow list', `${header}x: [-, a]\nmetadata: {name: odd}\n`],
    ['deep nesting', `${header}x: ${'['.repeat(300)}${']'.repeat(300)}\nmetadata: {name: odd}\n`],
    ['text after JSON', '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"odd"}} and more\n'],
    ['a typed list', 'apiVersion: v1\nkind: ConfigMapList\nitems: [{metadata: {name: odd}}]\n'],
  ])('reads %s, as Helm does', (_name, odd) => {
    const { objects, incomplete } = read({ manifest: `${odd}---\n${manifest}` });
    expect([objects.map(({ kind, name }) => `${kind} ${name}`), incomplete]).toEqual([
      ['ConfigMap odd', 'Secret db'],
      undefined,
    ]);
  });

  it('counts an object that is listed twice', () => {
    expect(read({ manifest: `${manifest}---\n${manifest}` }).objects).toMatchObject([
      { name: 'db', copies: 2 },
    ]);
  });
});

describe('peekStamps', () => {
  it('agrees with the whole reader, for a chart of any size', () => {
    const stamp = fc.date({ noInvalidDate: true }).map((date) => date.toISOString());
    const chart = fc.base64String({ maxLength: 5000, size: 'max' });
    fc.assert(
      fc.property(
        driver,
        fc.boolean(),
        stamp,
        fc.option(stamp, { nil: undefined }),
        chart,
        fc.string({ unit: fc.constantFrom('a', '"', '\\', '\n', '\u0001', 'é'), maxLength: 40, size: 'max' }),
        (kind, zip, last, deleted, files, description) => {
          const info = {
            first_deployed: last,
            last_deployed: last,
            deleted,
            description,
            status: 'failed',
          };
          const json = payloadWith({ info, chart: files });
          const encoded = encode(kind, zip ? gzipSync(json) : json);
          expect(peekStamps(encoded)).toEqual({
            lastDeployed: last,
            deleted: deleted ?? '',
            summary: description.slice(0, 24),
          });
          expect(readContents(encoded).stamps).toEqual(peekStamps(encoded));
        },
      ),
      SEEDED,
    );
  });

  it('is not misled by stamps in the values', () => {
    const config = { name: 'web', info: { last_deployed: 'x', status: 'y' } };
    expect(peekStamps(encode('secrets', JSON.stringify({ config, info: {} })))).toBeUndefined();
  });
});

describe('withStatus', () => {
  const literal = fc.oneof(
    fc.json({ maxDepth: 2, stringUnit: 'grapheme' }),
    fc.bigInt().map(String),
    fc.constantFrom(
      '1.0',
      '1e999',
      '-0',
      '0.10000000000000000001',
      '"\\u003c\\/"',
      '{"info":{"status":"x"}}',
    ),
  );

  it('changes status and description, and keeps every other byte', () => {
    fc.assert(
      fc.property(
        driver,
        literal,
        literal,
        text,
        fc.constantFrom('', ' ', '\n\t'),
        (kind, before, after, why, gap) => {
          const json = (status: string, description: string): string =>
            `{"x":${before},${gap}"info":{"description":${JSON.stringify(description)},"y":${after},"status":${gap}"${status}"},"config":${after}}`;
          const record = {
            metadata: {},
            data: { release: deflate(kind, json('pending-upgrade', 'Preparing')) },
          };
          const { data } = withStatus(kind, record, 'failed', why);
          expect(inflate({ driver: kind, data: data!.release! })).toBe(json('failed', why));
        },
      ),
      SEEDED,
    );
  });

  it('adds a missing description, sets the label and drops only the unlock request', () => {
    const record = {
      metadata: {
        resourceVersion: '7',
        labels: { status: 'uninstalling', team: 'a' },
        annotations: { [UNLOCK_ANNOTATION]: 'true', note: 'b' },
      },
      data: { release: encode('configmaps', '{"info":{"status":"uninstalling"},"n":1.0}').data, extra: 'c' },
    };
    const { metadata, data } = withStatus('configmaps', record, 'failed', 'why');
    expect(metadata).toEqual({
      resourceVersion: '7',
      labels: { status: 'failed', team: 'a' },
      annotations: { note: 'b' },
    });
    expect(data?.extra).toBe('c');
    expect(inflate({ driver: 'configmaps', data: data!.release! })).toBe(
      '{"info":{"status":"failed","description": "why"},"n":1.0}',
    );
  });
});
