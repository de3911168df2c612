import { bulkhead } from '../../../policies/bulkhead/bulkhead.js';
import type { Notice } from '../news.js';
import { BEAT_MS, type Follower, type News } from '../pulse.js';

export interface Member {
  /** It knows of every change before this time on Redis's clock. */
  readonly seenAt: number;
  /** Whether it knows of any change, which Redis could lose. */
  readonly hasChanged: boolean;
  /** Whether it has outcomes or an order that the fleet has yet to hear of. */
  readonly owes: boolean;
  /** Reads the fleet's circuit. */
  sync(): void;
  notice(notice: Notice): void;
  /** Says whether it needs further beats. */
  beat(): boolean;
}

/** Thousands of partitions at once would queue in Redis for longer than each may take. */
const SYNCS_AT_ONCE = 32;

/**
 * The shared breakers of one process. Since partitions and commands come and go, each is held only while it owes the
 * fleet a word.
 */
export class Breakers implements Follower {
  /** Each breaker has at most two places in the queue. */
  readonly turns = bulkhead({ maxConcurrent: SYNCS_AT_ONCE, maxQueue: Infinity });
  readonly #byId = new Map<string, Set<WeakRef<Member>>>();
  /** Those with something to report or to wait for. The value keeps one that may owe from being collected. */
  readonly #active = new Map<WeakRef<Member>, Member | undefined>();
  readonly #collected = new FinalizationRegistry<() => void>((forget) => forget());
  #closed = false;

  get pollMs(): number {
    return this.#byId.size > 0 ? BEAT_MS : Infinity;
  }

  /** Gives the function with which the breaker asks for beats. */
  add(id: string, breaker: Member): () => void {
    const ref = new WeakRef(breaker);
    const peers = this.#byId.get(id) ?? new Set();
    this.#byId.set(id, peers.add(ref));
    this.#collected.register(breaker, this.#forgetter(id, ref));
    return () => void (this.#closed || this.#active.set(ref, breaker));
  }

  beat(): void {
    for (const ref of this.#active.keys()) {
      const breaker = ref.deref();
      if (!breaker?.beat()) this.#active.delete(ref);
      else if (!breaker.owes) this.#active.set(ref, undefined);
    }
  }

  /** No beat comes after this, so nothing may wait for one. */
  close(): void {
    this.#closed = true;
    this.#active.clear();
  }

  hear({ changed, interrupted }: News): void {
    if (!changed || interrupted)
      for (const id of this.#byId.keys())
        for (const each of this.#named(id)) if (!changed || each.hasChanged) each.sync();
    for (let index = 0; changed && index < changed.length; index += 2)
      for (const each of this.#named(changed[index] as string))
        if (Number(changed[index + 1]) >= each.seenAt) each.sync();
  }

  notice(notice: Notice): void {
    for (const each of this.#named(notice.breaker)) each.notice(notice);
  }

  #named(id: string): Member[] {
    return Array.from(this.#byId.get(id) ?? []).flatMap((ref) => ref.deref() ?? []);
  }

  #forgetter(id: string, ref: WeakRef<Member>): () => void {
    return () => {
      const peers = this.#byId.get(id);
      if (peers?.delete(ref) && peers.size === 0) this.#byId.delete(id);
    };
  }
}
