import { type CommandSnapshot, createRegistry, type Registry, type RegistryEvent } from '../../src/commands/index.js';
import { test as base } from './core.js';

/** Gives each test a registry of its own, on the test's virtual clock. */
export const test = base.extend<{ registry: Registry }>({
  registry: ({ clock }, use) => use(createRegistry({ clock })),
});

export const statsOf = (registry: Registry, name: string): CommandSnapshot =>
  registry.snapshot().commands[name] as CommandSnapshot;

const nonZero = (counts: object): object => Object.fromEntries(Object.entries(counts).filter(([, count]) => count > 0));

/** A command's outcomes in the window, without those that did not occur. */
export const outcomesOf = (registry: Registry, name: string): object => nonZero(statsOf(registry, name).outcomes);
export const fallbacksOf = (registry: Registry, name: string): object => nonZero(statsOf(registry, name).fallbacks);

/** Collects a registry's events of one type from now on. */
export function heard<Type extends RegistryEvent['type']>(registry: Registry, type: Type) {
  const events: (RegistryEvent & { type: Type })[] = [];
  registry.on(type, (event) => events.push(event));
  return events;
}

/** Makes calls one after another, whatever becomes of them. */
export async function times(count: number, call: () => Promise<unknown>): Promise<void> {
  for (let made = 0; made < count; made++) await call().catch(() => {});
}
