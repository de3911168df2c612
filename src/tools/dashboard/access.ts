import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { HttpError } from './protocol.js';
import { type Identify, userOf } from './who.js';

export const isLoopback = (host: string): boolean => /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
const parse = (url: string): URL | undefined => (URL.canParse(url) ? new URL(url) : undefined);
const hostOf = ({ headers }: IncomingMessage): URL | undefined =>
  parse(`http://${headers.host ?? headers[':authority']}`);

export interface AccessRules {
  readonly token: string | undefined;
  /** Names under which the dashboard is reached. */
  readonly hosts: readonly string[] | undefined;
  /** Whether only this machine can connect, so that reading needs no token. */
  readonly loopback: boolean;
  readonly operator: Identify | undefined;
}

/** Decides who may read and who may act. */
export class Access {
  readonly #rules: AccessRules;

  constructor(rules: AccessRules) {
    this.#rules = rules;
  }

  get hasControls(): boolean {
    return this.#rules.token !== undefined;
  }

  /** @throws {HttpError} If another site's page has sent it, or has pointed its own name at this machine. */
  checkSite(request: IncomingMessage, isPage: boolean): void {
    const { headers } = request;
    const { hosts, loopback } = this.#rules;
    const host = hostOf(request);
    const listed = (url: URL | undefined): boolean =>
      !!hosts?.some((each) => [url?.host, url?.hostname].includes(each.toLowerCase()));
    const known = listed(host) || (loopback ? isLoopback(host?.hostname ?? '') : !hosts);
    if (!host || !known)
      throw new HttpError(403, 'This host name is not allowed; add it to the hosts option, or to --allow-host');
    const origin = headers.origin === undefined ? undefined : parse(headers.origin);
    // A proxy may change `Host`, but no page can forge the browser's own word that it is the same origin.
    const sameOrigin =
      headers['sec-fetch-site'] === 'same-origin' ||
      (origin && (origin.host === host.host || !!hosts?.some((each) => each.toLowerCase() === origin.host)));
    // A link from elsewhere may open the page, which holds no data.
    const crossSite = !isPage && ['cross-site', 'same-site'].includes(String(headers['sec-fetch-site']));
    if (crossSite || (headers.origin !== undefined && !sameOrigin))
      throw new HttpError(
        403,
        'Requests from another site are not allowed. Behind a proxy, add its name and port to the hosts option, or to --allow-host',
      );
  }

  /** Hystrix's dashboard and Turbine cannot send a header, so for reading the token may be in the query. */
  mayRead(request: IncomingMessage, query: URLSearchParams): boolean {
    // What comes under another name has come through a proxy, and may be from anywhere.
    const local = this.#rules.loopback && (!this.hasControls || isLoopback(hostOf(request)?.hostname ?? ''));
    return local || this.#matches(bearerOf(request) ?? query.get('token'));
  }

  checkControl(request: IncomingMessage): void {
    if (!this.hasControls)
      throw new HttpError(403, 'The dashboard is read-only; start it with a token to use the controls');
    if (!this.#matches(bearerOf(request))) throw new HttpError(401, 'The token is missing or wrong');
  }

  userOf(request: IncomingMessage): Promise<string | undefined> {
    return userOf(request, this.#rules.operator);
  }

  #matches(given: string | null | undefined): boolean {
    const { token } = this.#rules;
    return token !== undefined && typeof given === 'string' && timingSafeEqual(digest(given), digest(token));
  }
}

const bearerOf = ({ headers }: IncomingMessage): string | undefined =>
  /^Bearer (.+)$/i.exec(headers.authorization ?? '')?.[1];
