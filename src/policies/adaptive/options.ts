import type { Description, Fields } from '../../engine/description.js';
import type { HoldEvent, Hooks, ReleaseEvent } from '../../engine/events.js';
import { count, hooks, optional } from '../../engine/rules.js';
import type { CommonOptions } from '../../engine/types.js';
import { LONGEST_QUEUE } from '../backlog/backlog.js';
import { type BulkheadEvent, type BulkheadOptions, bulkheadDescription, slotTraits } from '../bulkhead/bulkhead.js';

export type AdaptiveLimitEvent = BulkheadEvent | HoldEvent | ReleaseEvent;

/** The options of `adaptiveLimit`. */
export interface AdaptiveLimitOptions
  extends CommonOptions,
    Hooks<AdaptiveLimitEvent>,
    Pick<BulkheadOptions, 'reclaimMs'> {
  /** The limit never falls below this. */
  readonly min?: number | undefined;
  /**
   * The limit never rises above this. Cancelled work that is still running counts toward it until `reclaimMs` has
   * passed.
   */
  readonly max?: number | undefined;
  /** How many calls may wait. With 0, calls over the limit are refused at once. */
  readonly maxQueue?: number | undefined;
  /** The longest that a call may wait: a number, or `(remainingMs) => ms`. */
  readonly queueTimeoutMs?: BulkheadOptions['queueTimeoutMs'];
}

const { maxConcurrent: _, ...shared } = bulkheadDescription.fields;
const fields = {
  min: optional(count(1), 1),
  max: optional(count(1), Infinity),
  ...shared,
  maxQueue: optional(count(0), LONGEST_QUEUE),
  ...hooks('onHold', 'onRelease'),
} satisfies Fields<AdaptiveLimitOptions>;

export const adaptiveDescription: Description<AdaptiveLimitOptions, typeof fields> = {
  kind: 'adaptiveLimit',
  fields,
  conflict: ({ min = fields.min.default, max = fields.max.default }) =>
    min > max && `min (${min}) must be at most max (${max})`,
  traits: (settings) => ({ ...slotTraits(settings), summary: 'finds its limit from latency' }),
};
