import type { DynamicModule, Provider } from '@nestjs/common';
import { ApplicationConfig, HttpAdapterHost } from '@nestjs/core';
import { Observable } from 'rxjs';
import { expectObservables } from '../../commands/decorators/returns.js';
import type { Registry } from '../../commands/registry/registry-types.js';
import { SeawallFilter } from './filter.js';
import { HandlerInterceptor } from './handler.js';
import { SeawallHealthIndicator } from './health.js';
import { ApplicationHome } from './home.js';
import { withContainer } from './instances.js';
import { Lifecycle } from './lifecycle.js';
import { checked, OPTIONS, providersOf, type SeawallAsyncOptions, type SeawallOptions } from './options.js';

/**
 * The application's registry, as a type and as the token that injects it.
 * @example
 * constructor(private readonly registry: SeawallRegistry) {}
 */
export const SeawallRegistry = { SeawallRegistry: class {} }.SeawallRegistry as unknown as abstract new () => Registry;
export type SeawallRegistry = Registry;

function start(
  home: ApplicationHome,
  registry: Registry,
  { graceMs }: SeawallOptions,
  // Before Nest 11, an application without a server has none.
  config: ApplicationConfig | undefined,
  host: HttpAdapterHost,
  filter: SeawallFilter,
): Lifecycle {
  home.open(registry);
  // `APP_FILTER` and `APP_INTERCEPTOR` would come after those of the root module. The first filter is the last to be
  // asked, and the first interceptor is the outermost.
  config?.addGlobalFilter(filter);
  config?.addGlobalInterceptor(new HandlerInterceptor());
  return new Lifecycle(registry, host, graceMs);
}

/** Every provider is made anew for each application, however many are built from one module. */
function moduleWith(providers: Provider[], known?: SeawallOptions): DynamicModule {
  expectObservables(Observable);
  return {
    module: SeawallModule,
    global: true,
    providers: [
      { provide: ApplicationHome, useFactory: withContainer((container) => new ApplicationHome(container, known)) },
      ...providers,
      {
        provide: SeawallRegistry,
        inject: [ApplicationHome, OPTIONS],
        useFactory: (home: ApplicationHome, options: SeawallOptions) => home.configured(options),
      },
      {
        provide: SeawallHealthIndicator,
        inject: [SeawallRegistry],
        useFactory: (registry: Registry) => new SeawallHealthIndicator(registry),
      },
      SeawallFilter,
      {
        provide: Lifecycle,
        inject: [ApplicationHome, SeawallRegistry, OPTIONS, ApplicationConfig, HttpAdapterHost, SeawallFilter],
        useFactory: start,
      },
    ],
    exports: [SeawallRegistry, SeawallHealthIndicator],
  };
}

/**
 * Gives an application a registry of its own for the `@Command` methods of its providers, answers their errors, and
 * shuts the registry down with the application. Import it once, in the root module.
 * @example
 * \@Module({ imports: [SeawallModule.forRoot()] })
 * class AppModule {}
 */
// biome-ignore lint/complexity/noStaticOnlyClass: a Nest module is a class.
export class SeawallModule {
  /** @throws {TypeError} If an option is invalid. */
  static forRoot(options: SeawallOptions = {}): DynamicModule {
    checked('SeawallModule.forRoot', options);
    return moduleWith([{ provide: OPTIONS, useFactory: () => options }], options);
  }

  /** Takes the options from other providers. */
  static forRootAsync(options: SeawallAsyncOptions): DynamicModule {
    return { ...moduleWith(providersOf(options)), imports: options.imports ?? [] };
  }
}
