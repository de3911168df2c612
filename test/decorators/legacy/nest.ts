// A NestJS application on a loopback port. It calls its own routes and prints what they gave.

import 'reflect-metadata';
import {
  applyDecorators,
  type CanActivate,
  Controller,
  Get,
  Header,
  HttpCode,
  Injectable,
  Module,
  NotFoundException,
  Param,
  ParseIntPipe,
  UseGuards,
} from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { handle, retry } from 'seawall';
import { registry } from 'seawall/commands';
import { Command, CommandDefaults, currentCall, UsePolicy } from 'seawall/decorators';

// The linter reads only standard decorators, so those of parameters are applied by hand.
const IdParam: MethodDecorator = (target, key) => Param('id', ParseIntPipe)(target, key, 0);

@Injectable()
class Database {
  find(id: number): string {
    if (id === 404) throw new NotFoundException();
    if (id === 500) throw new Error('down');
    return `user ${id}`;
  }
}

@Injectable()
@CommandDefaults({ timeoutMs: 20_000, ignore: handle(NotFoundException) })
class Users {
  constructor(private readonly database: Database) {}

  @Command({ fallback: 'guest' })
  async getById(id: number): Promise<string> {
    return this.database.find(id);
  }

  guest(id: number): string {
    return `guest ${id}`;
  }
}

class Deny implements CanActivate {
  canActivate = (): boolean => false;
}

@CommandDefaults({ timeoutMs: 20_000, ignore: handle(NotFoundException) })
@Controller()
class Routes {
  constructor(private readonly users: Users) {}

  @Get('above/:id')
  @IdParam
  @Command()
  async above(id: number): Promise<string> {
    return this.users.getById(id);
  }

  @Command()
  @Get('below/:id')
  @HttpCode(202)
  @Header('x-kept', 'yes')
  @IdParam
  async below(id: number): Promise<string> {
    return this.users.getById(id);
  }

  @Command()
  @Get('guarded')
  @UseGuards(Deny)
  async guarded(): Promise<void> {}

  @applyDecorators(Get('composed'), Command({ fallback: () => 'spare' }))
  async composed(): Promise<string> {
    throw new Error('down');
  }

  @UsePolicy(retry({ delay: 0 }))
  @Get('retried')
  async retried(): Promise<string> {
    if (currentCall().attempt < 2) throw new Error('down');
    return 'second attempt';
  }
}

@Module({ controllers: [Routes], providers: [Users, Database] })
class App {}

const app = await NestFactory.create(App, { logger: false });
await app.listen(0, '127.0.0.1');
const results: Record<string, unknown> = { commands: Object.keys(registry.snapshot().commands).sort() };
for (const path of ['above/1', 'above/500', 'above/404', 'above/x', 'below/2', 'guarded', 'composed', 'retried']) {
  const response = await fetch(`${await app.getUrl()}/${path}`);
  const text = await response.text();
  results[path] = [response.status, response.ok && text, response.headers.get('x-kept')].filter(Boolean);
}
results.outcomes = registry.snapshot().commands['Users.getById']?.totals.outcomes;
await app.close();
console.log(JSON.stringify(results));
