import type { BasePolicy } from '../../engine/base-policy.js';
import { type Route, routeThrough } from '../../engine/layer.js';
import type { Member } from '../../engine/single-policy.js';

/** One partition's policy. */
export interface Tenant {
  readonly policy: BasePolicy;
  readonly members: readonly Member[];
  /** What calls go through. It differs from `members` where live settings have turned one off or added one. */
  active: readonly Member[];
  wiring: number;
  /** Through `active`, and on to the `rest` that the last call had ahead of it. */
  route: Route | undefined;
  rest: Route | undefined;
  calls: number;
}

export function routeOf(tenant: Tenant, rest: Route | undefined): Route | undefined {
  if (!tenant.route || tenant.rest !== rest) {
    tenant.route = routeThrough(tenant.active, rest);
    tenant.rest = rest;
  }
  return tenant.route;
}

const building: (string | undefined)[] = [];

/** The partitions whose policy is being built now, outermost first. State kept elsewhere needs them in its key. */
export const partitionsBeingBuilt = (): readonly (string | undefined)[] => [...building];

export function buildFor<T>(partition: string | undefined, build: (partition: string | undefined) => T): T {
  building.push(partition);
  try {
    return build(partition);
  } finally {
    building.pop();
  }
}

/** Counts a call as the tenant's until its answer has come. Not with `finally`, which takes three more promises. */
export function counted(tenant: Tenant, answer: Promise<unknown>): Promise<unknown> {
  tenant.calls++;
  return answer.then(
    (value) => {
      tenant.calls--;
      return value;
    },
    (error) => {
      tenant.calls--;
      throw error;
    },
  );
}
