import { Controller, Get } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { rateLimit } from 'seawall';
import { guard, SeawallRegistry } from 'seawall/nest';
import { expect, test } from 'vitest';
import { PLATFORMS, serve } from './support.js';

@Controller()
class Hello {
  @Get() get(): string {
    return 'hello';
  }
}

test.for(PLATFORMS)('on %s a watched guard follows its settings', async (platform) => {
  const useFactory = (registry: SeawallRegistry) =>
    guard(registry.watch(rateLimit({ name: 'door', rate: 1, perMs: 3_600_000 })));
  const providers = [{ provide: APP_GUARD, inject: [SeawallRegistry], useFactory }];
  const { get, registry } = await serve(platform, { controllers: [Hello], providers });
  const told = async (): Promise<unknown[]> => {
    const { status, headers } = await get('/');
    return [status, headers.get('ratelimit-policy')];
  };
  expect(await told()).toEqual([200, '"default";q=1;w=3600']);
  registry.override({ command: 'door' }, { rateLimit: { rate: 2 } });
  expect(await told()).toEqual([200, '"default";q=2;w=3600']);
  registry.override({ command: 'door' }, { force: 'open' });
  expect(await told()).toEqual([503, '"default";q=2;w=3600']);
});
