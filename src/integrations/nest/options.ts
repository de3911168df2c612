import type { FactoryProvider, ModuleMetadata, Provider, Type } from '@nestjs/common';
import type { RegistryOptions } from '../../commands/registry/registry-types.js';
import { checkOptions } from '../../engine/options.js';
import { anything, callback, clockRule, flag, list, nonNegative, object } from '../../engine/rules.js';
import type { Configuration } from '../../settings/types.js';

/** The options of `SeawallModule.forRoot`. */
export interface SeawallOptions extends RegistryOptions {
  /** A document of settings, as for `registry.configure`. */
  readonly config?: Configuration | undefined;
  /** How long requests and calls may go on once the application's port closes. Default: 10,000. */
  readonly graceMs?: number | undefined;
}

/** A provider that gives `SeawallModule.forRootAsync` its options. */
export interface SeawallOptionsFactory {
  createSeawallOptions(): SeawallOptions | Promise<SeawallOptions>;
}

/** The options of `SeawallModule.forRootAsync`. Give one of `useFactory`, `useClass` and `useExisting`. */
export interface SeawallAsyncOptions extends Pick<ModuleMetadata, 'imports'>, Pick<FactoryProvider, 'inject'> {
  readonly useFactory?: ((...dependencies: never[]) => SeawallOptions | Promise<SeawallOptions>) | undefined;
  readonly useClass?: Type<SeawallOptionsFactory> | undefined;
  readonly useExisting?: Type<SeawallOptionsFactory> | undefined;
}

export const OPTIONS = Symbol('SeawallOptions');

export function checked(owner: string, options: SeawallOptions): SeawallOptions {
  checkOptions(owner, options, { config: object, graceMs: nonNegative, clock: clockRule, allowChaos: flag });
  return options;
}

/** The providers that end in `OPTIONS`. */
export function providersOf(options: SeawallAsyncOptions): Provider[] {
  const owner = 'SeawallModule.forRootAsync';
  const makers = { useFactory: callback, useClass: callback, useExisting: callback };
  checkOptions(owner, options, { imports: list(anything), inject: list(anything), ...makers });
  const { useFactory, useClass, useExisting, inject = [] } = options;
  if ([useFactory, useClass, useExisting].filter(Boolean).length !== 1)
    throw new TypeError(`${owner}: give one of useFactory, useClass and useExisting`);
  const make = useFactory ?? ((factory: SeawallOptionsFactory) => factory.createSeawallOptions());
  const Factory = useClass ?? useExisting;
  return [
    ...(useClass ? [useClass] : []),
    {
      provide: OPTIONS,
      inject: Factory ? [Factory] : inject,
      useFactory: async (...dependencies: unknown[]) =>
        checked(owner, await Reflect.apply(make, undefined, dependencies)),
    },
  ];
}
