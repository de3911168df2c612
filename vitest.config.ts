import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['src/**/*.test.ts', 'test/**/*.test.ts'],
    testTimeout: 30_000,
    hookTimeout: 60_000,
    // Tests of what an idle policy holds on to need to collect garbage.
    execArgv: ['--expose-gc'],
    coverage: { include: ['src/**'] },
  },
});
