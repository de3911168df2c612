import type { Context } from '../../engine/types.js';
import { type Terms, writeTerms } from '../propagation.js';
import { Exchange } from './exchange.js';
import { Interruption } from './interruption.js';
import type { Leg } from './leg.js';
import type { Stop } from './messages.js';
import type { Outgoing, Sending } from './outgoing.js';
import { canFollowByHand, follow, follows, isRedirect } from './redirects.js';
import { denoNeverSent, onlyOnce } from './resends.js';

const MANUAL = { redirect: 'manual' } as const;

/** One call of fetch. */
export class FetchExchange extends Exchange<Sending, Response, Outgoing> {
  protected async deliver(
    url: URL,
    { input, init, upload, portable, signal }: Sending,
    given: Terms | undefined,
    leg: Leg | undefined,
  ): Promise<Response> {
    const { copyable, bound, transport } = this.outgoing;
    // fetch itself would take the terms and an endpoint's key along to wherever a redirect leads.
    const steerable = !bound && (copyable || !!init.body) && canFollowByHand(init);
    const terms = steerable || !follows(init) ? given : undefined;
    const keepsHome = leg?.credentials?.keepsHome;
    if (keepsHome) {
      init.headers = leg.headersFor(init.headers);
      if (!steerable && follows(init)) init.redirect = 'manual';
    }
    if (given) {
      init.headers = new Headers(init.headers);
      writeTerms(init.headers, terms ?? { remainingMs: Infinity, priority: undefined });
    }
    const byHand = steerable && (!!terms || !!keepsHome || (!this.safe && portable && copyable));
    if (!this.safe) {
      // Where fetch must follow redirects itself, a body that it has not read shows that there was none.
      const body = !portable && !byHand && copyable && this.nature.writes && (init.body ?? new Blob());
      if (body instanceof Blob) init.body = upload.witness(body);
      if (copyable) Object.assign(init, onlyOnce(this.outgoing, init.body));
    }
    let response: Response | undefined;
    try {
      response = await transport(input, byHand ? Object.assign({}, init, MANUAL) : init);
      return byHand && isRedirect(response)
        ? await follow(transport, response, url, init, { terms, keepsHome })
        : response;
    } catch (error) {
      if (!response) this.traceable = byHand || !follows(init) || !!upload.unread;
      // To fetch, an interruption is a fault of the network.
      throw signal instanceof Interruption && signal.aborted ? signal.reason : error;
    }
  }

  protected override signalOf(context: Context): Stop {
    return this.outgoing.stoppable ? new Interruption(context) : context.signal;
  }

  protected override neverSent(thrown: unknown, { init }: Sending): boolean {
    return denoNeverSent(thrown, init);
  }
}
