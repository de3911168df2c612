import { PRIORITIES, priorityRule } from '../core/call.js';
import { CircuitOpenError, OverloadError } from '../core/errors.js';
import type { Frame } from '../core/frame.js';
import { flag } from '../core/options.js';
import { SinglePolicy, type Spec } from '../core/single-policy.js';
import type { CommonOptions, Priority } from '../core/types.js';

export interface GateOptions extends CommonOptions {
  readonly open: boolean;
  readonly shedBelow: Priority;
}

const spec: Spec<GateOptions, object> = { kind: 'gate', defaults: {}, rules: { open: flag, shedBelow: priorityRule } };

/** Degrades on purpose. It stands apart from the breaker, whose own state is then still there afterwards. */
export class Gate extends SinglePolicy<GateOptions, object> {
  constructor(options: GateOptions) {
    super(spec, options);
  }

  enter(frame: Frame): void {
    const { open, shedBelow } = this.settings;
    const { priority = 'normal' } = frame.call.options;
    if (open) this.refuse(frame, CircuitOpenError, () => 'refused the call: the circuit is forced open');
    else if (PRIORITIES.indexOf(priority) <= PRIORITIES.indexOf(shedBelow)) frame.inward();
    else this.refuse(frame, OverloadError, () => `shed a call of priority ${priority}: shedBelow is ${shedBelow}`);
  }
}
