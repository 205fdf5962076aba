import { defineConfig } from 'vitest/config';

// Helm and Kubernetes use less CPU when Go collects garbage less often. The benchmarks keep Go's default.
process.env.GOGC ??= '400';

export default defineConfig({
  test: {
    projects: [
      { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: 60_000 } },
      {
        test: {
          name: 'e2e',
          include: ['test/e2e/**/*.test.ts'],
          globalSetup: ['test/harness/global-setup.ts'],
          setupFiles: ['test/harness/after-file.ts'],
          testTimeout: 90_000,
          hookTimeout: 120_000,
          maxConcurrency: 3,
          maxWorkers: 2,
          isolate: false,
          sequence: { groupOrder: 1 },
        },
      },
      {
        test: {
          name: 'clients',
          include: ['test/clients/*.test.ts'],
          globalSetup: ['test/harness/global-setup.ts'],
          setupFiles: ['test/harness/after-file.ts'],
          testTimeout: 180_000,
          hookTimeout: 600_000,
          maxConcurrency: 3,
        },
      },
      {
        test: {
          name: 'node',
          include: ['test/node/*.test.ts'],
          setupFiles: ['test/harness/after-file.ts'],
          testTimeout: 240_000,
          hookTimeout: 900_000,
        },
      },
      {
        test: {
          name: 'packaging',
          include: ['test/packaging/*.test.ts'],
          testTimeout: 240_000,
          hookTimeout: 120_000,
        },
      },
    ],
  },
});
