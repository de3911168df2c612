// Replays one scenario recorded from Polly. It imports nothing and touches no global timer, so it runs on any runtime.
// README.md describes the format.

/** How long to go on watching after the last expected event, to catch stray attempts. */
const GRACE_MS = 60_000;
const CALL_FIELDS = ['attemptsAt', 'error', 'value', 'settledAt', 'cancelledAt'];
const BREAKER_FIELDS = ['breaksAt', 'halfOpensAt', 'resetsAt', 'states'];

function toPredicate({ errors = [], results = [] }) {
  return (outcome) =>
    outcome.ok ? results.includes(outcome.value) : errors.some((name) => name === '*' || name === outcome.error?.name);
}

function watchBreaker(breaker, { controls = [] }, clock, trace) {
  Object.assign(trace, { breaksAt: [], halfOpensAt: [], resetsAt: [] });
  const mark = (times) => () => times.push(clock.now());
  breaker.update({ onBreak: mark(trace.breaksAt), onHalfOpen: mark(trace.halfOpensAt), onReset: mark(trace.resetsAt) });
  for (const control of controls) {
    clock.setTimer(control.at, () => {
      if (control.do === 'state') trace.states = [...(trace.states ?? []), breaker.state];
      else breaker[control.do]();
    });
  }
}

function scriptedWork(steps, record, clock) {
  return async ({ signal }) => {
    const run = record.attemptsAt.push(clock.now()) - 1;
    const step = steps[run] ?? steps.at(-1);
    const noteAbort = () => {
      record.cancelledAt ??= [];
      record.cancelledAt[run] = clock.now();
    };
    if (signal.aborted) noteAbort();
    signal.addEventListener('abort', noteAbort);
    try {
      await clock.sleep(step.ms, step.ignoresSignal ? undefined : signal);
    } finally {
      signal.removeEventListener('abort', noteAbort);
    }
    if ('throw' in step) throw Object.assign(new Error('scripted'), { name: step.throw });
    return step.return;
  };
}

function scheduleCall(policy, call, clock) {
  const record = { attemptsAt: [] };
  const reason = new Error('the caller gave up');
  const options = { key: call.key };
  if ('abortAt' in call) {
    const controller = new AbortController();
    options.signal = controller.signal;
    clock.setTimer(call.abortAt, () => controller.abort(reason));
  }
  clock.setTimer(call.at, async () => {
    try {
      record.value = await policy.execute(scriptedWork(call.attempts, record, clock), options);
    } catch (error) {
      record.error = error === reason ? 'Aborted' : (error?.name ?? String(error));
    }
    record.settledAt = clock.now();
  });
  return record;
}

async function play(api, clock, scenario) {
  const policies = scenario.policies.map(({ type, handle, ...options }) =>
    api[type]({ ...options, ...(handle && { handle: toPredicate(handle) }), clock }),
  );
  const policy = policies.length === 1 ? policies[0] : api.wrap(...policies);
  const trace = { calls: scenario.calls.map((call) => scheduleCall(policy, call, clock)) };
  const breaker = policies[scenario.policies.findIndex(({ type }) => type === 'circuitBreaker')];
  if (breaker) watchBreaker(breaker, scenario, clock, trace);

  const lastEventAt = Math.max(
    ...scenario.calls.map((call) => call.abortAt ?? 0),
    ...(scenario.controls ?? []).map((control) => control.at),
    ...scenario.expect.calls.flatMap((call) => [call.settledAt, ...call.attemptsAt]),
  );
  await clock.advance(lastEventAt + GRACE_MS);
  for (const record of trace.calls) {
    record.cancelledAt &&= record.attemptsAt.map((_, run) => record.cancelledAt[run] ?? null);
  }
  return trace;
}

function* differences(prefix, expected, actual, fields) {
  for (const field of fields) {
    const [want, got] = [expected, actual].map((trace) => JSON.stringify(trace[field]) ?? 'nothing');
    if (want !== got) yield `${prefix}${field}: expected ${want}, got ${got}`;
  }
}

/**
 * @param api The exports of `seawall`.
 * @param VirtualClock The class from `seawall/testing`.
 * @param scenario One parsed line of `traces.jsonl`.
 * @returns {Promise<string | undefined>} The first difference from what Polly did, if there is one.
 */
export async function replay(api, VirtualClock, scenario) {
  const trace = await play(api, new VirtualClock(), scenario);
  return [
    ...scenario.expect.calls.flatMap((call, index) => [
      ...differences(`calls[${index}].`, call, trace.calls[index], CALL_FIELDS),
    ]),
    ...differences('', scenario.expect, trace, BREAKER_FIELDS),
  ][0];
}
