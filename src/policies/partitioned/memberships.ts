import type { PolicyEvent } from '../../engine/events.js';
import { combine } from '../../engine/options.js';
import type { Member } from '../../engine/single-policy.js';
import type { Unsubscribe } from '../../engine/types.js';

interface Membership {
  tenants: number;
  /** Unset once it has been in more than one. */
  partition: string | undefined;
  stop?: Unsubscribe | undefined;
}

/** The policies inside a family's partitions. The factory may put one shared policy into many, so they are counted. */
export class Memberships {
  readonly #all = new Map<Member, Membership>();
  #relay: ((event: PolicyEvent) => void) | undefined;

  get busy(): boolean {
    for (const member of this.#all.keys()) if (member.busy) return true;
    return false;
  }

  /** Whether something would be lost with the member, if one partition dropped it. */
  holds(member: Member): boolean {
    return this.#all.get(member)?.tenants === 1 && !!member.busy;
  }

  join(member: Member, partition: string | undefined): void {
    const membership = this.#all.get(member) ?? { tenants: 0, partition };
    if (++membership.tenants > 1) membership.partition = undefined;
    this.#all.set(member, membership);
    this.#listen(member, membership);
  }

  /** Says whether that was its last partition. */
  leave(member: Member): boolean {
    const membership = this.#all.get(member) as Membership;
    if (--membership.tenants > 0) return false;
    membership.stop?.();
    return this.#all.delete(member);
  }

  /** Passes on the members' events, or stops. A listener makes them build events, so there is none by default. */
  relayTo(relay: ((event: PolicyEvent) => void) | undefined): void {
    this.#relay = relay;
    for (const [member, membership] of this.#all) {
      membership.stop?.();
      membership.stop = undefined;
      this.#listen(member, membership);
    }
  }

  #listen(member: Member, membership: Membership): void {
    if (!this.#relay) return;
    membership.stop ??= member.on((event) =>
      this.#relay?.(membership.partition === undefined ? event : combine(event, { partition: membership.partition })),
    );
  }
}
