import { VirtualClock } from '../testing/virtual-clock.js';

const settled = Promise.resolve();
const afterMicrotasks = (resolve: () => void): void => void settled.then(() => process.nextTick(resolve));

/** A simulation does no I/O, so between timers only promises need to settle, which takes no turn of the event loop. */
export class SimulationClock extends VirtualClock {
  protected override settle(): Promise<void> {
    return new Promise(afterMicrotasks);
  }
}
