import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

// Bundling leaves out the parts of our libraries that are never used, which are most of them. That keeps the
// image small, and makes every command start sooner.

rmSync('dist', { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: {
    main: 'src/cli/main.ts',
    helm: 'src/cli/helm.ts',
    'record-worker': 'src/server/record-worker.ts',
  },
  outdir: 'dist/cli',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  metafile: true,
  // Piscina starts its threads from a file in its own package.
  external: ['piscina'],
  alias: {
    // Its default build loads its parts in a way that no bundler can follow.
    'jsonc-parser': 'jsonc-parser/lib/esm/main.js',
    // node-fetch wants only its URL class. Loading it makes Node 24 print a deprecation warning.
    'whatwg-url': 'node:url',
  },
  // The CommonJS libraries load Node's own modules with `require`, which an ES module lacks.
  banner: {
    js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
  },
  plugins: [
    {
      name: 'unused-api-clients',
      // client-node does not declare that its generated API clients can be dropped when nothing calls them.
      setup: (plugin): void =>
        plugin.onResolve({ filter: /^\.\.?\// }, ({ path, resolveDir }) => {
          const file = join(resolveDir, path);
          return /client-node.dist.gen./.test(file) ? { path: file, sideEffects: false } : undefined;
        }),
    },
  ],
});
for (const program of ['main', 'helm']) chmodSync(`dist/cli/${program}.js`, 0o755);

const packages = new Set(
  Object.keys(metafile.inputs).flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []),
);
const notices = [...packages].toSorted().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  const texts = files.map((file) => readFileSync(join(folder, file), 'utf8'));
  return [`${name} ${version} (${license})`, ...texts].join('\n\n');
});
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', notices.join('\n\n----\n\n'));
