// Cases of the same kinds as the fixed ones, and mixes of them, with figures drawn from a seed.

const warm = (fields) => ({ s: 10, warmUp: true, ...fields });
/** Keeps a case to some tens of thousands of calls. */
const MAX_RATE = 1_500;

function drawing(random) {
  const between = (least, most) => least * (most / least) ** random();
  const whole = (least, most) => Math.round(between(least, most));
  const pick = (...choices) => choices[Math.floor(random() * choices.length)];
  /** Half the cases have one process. Each process has at least `each` of what they share. */
  const processes = (shared, each) =>
    random() < 0.5 ? 1 : Math.max(1, Math.min(whole(2, 50), Math.floor(shared / each)));
  const shape = () => pick('lognormal', 'lognormal', 'narrow', 'heavy');
  /** Far enough out that the dependency's own spread misses hardly any. */
  const deadline = (ms, spread) =>
    Math.max(500, Math.round(ms * (spread === 'heavy' ? between(30, 50) : between(10, 20))));

  /** A dependency with slots, lightly loaded, and a rate that is `times` too much for it. */
  function limited(times) {
    const ms = whole(20, 400);
    const slots = Math.max(2, Math.min(whole(4, 120), Math.floor((MAX_RATE * ms) / 1_000 / times)));
    const capacity = (slots * 1_000) / ms;
    const spread = ms < 200 ? shape() : 'lognormal';
    const usual = { slots, ms, shape: spread, rate: Math.round(capacity * between(0.3, 0.65)) };
    const common = { deadlineMs: deadline(ms, spread), processes: processes(slots, 1.5) };
    return { usual, common, rate: Math.round(capacity * times) };
  }

  /** One with room for any load. */
  function roomy(leastRate = 20) {
    const [rate, ms] = [whole(leastRate, 600), whole(10, 300)];
    const spread = ms < 150 ? shape() : 'lognormal';
    const deadlineMs = Math.max(1_000, deadline(ms, spread));
    return { usual: { rate, ms, shape: spread }, common: { deadlineMs, processes: processes(rate, 15) } };
  }
  return { between, whole, pick, processes, deadline, limited, roomy };
}

const incident = (usual, trouble, cure, s = 20) => [warm(usual), { s, ...trouble }, { s: 10, ...cure }];

function surge({ limited }, times, fields = {}, trouble = {}) {
  const { usual, common, rate } = limited(times);
  const cure = Object.fromEntries(Object.keys(trouble).map((name) => [name, 0]));
  return { ...common, phases: incident({ ...usual, ...fields }, { rate, ...trouble }, { rate: usual.rate, ...cure }) };
}

function quota({ whole, between, pick, processes }, trouble = {}) {
  const [quota, times] = [whole(20, 300), between(1.3, 5)];
  const usual = { rate: Math.round(quota / 2), ms: whole(10, 200), quota, retryAfter: pick(true, false) };
  return {
    deadlineMs: whole(2_500, 5_000),
    processes: processes(quota, 10),
    maxRequests: times >= 3 ? 0.5 : 1.25,
    phases: [warm(usual), { s: 30, rate: Math.round(quota * times), ...trouble }],
  };
}

function faulty({ roomy }, trouble) {
  const { usual, common } = roomy();
  return { ...common, phases: [warm(usual), { s: 30, ...trouble }] };
}

const KINDS = {
  steady({ whole, pick, processes }) {
    const [rate, shape] = [whole(5, 1_200), pick('narrow', 'lognormal', 'heavy', 'mixed')];
    const ms = whole(5, { narrow: 6_000, lognormal: 1_500, heavy: 200, mixed: 600 }[shape]);
    const deadlineMs = Math.max(1_000, ms * { narrow: 5, lognormal: 10, heavy: 50, mixed: 25 }[shape]);
    return { healthy: true, deadlineMs, processes: processes(rate, 1), phases: [{ s: 20, rate, ms, shape }] };
  },
  'busy but coping'({ limited, between }) {
    const { usual, common, rate } = limited(between(0.5, 0.8));
    return { ...common, healthy: true, deadlineMs: 2 * common.deadlineMs, phases: [{ ...usual, s: 30, rate }] };
  },
  batch({ whole, between, processes }) {
    const [slots, ms] = [whole(5, 300), whole(10, 400)];
    const burst = Math.min(8_000, Math.round((between(1, 20) * slots * 1_000) / ms));
    return {
      healthy: true,
      deadlineMs: 60_000,
      processes: processes(slots, 25),
      phases: [{ s: 1, rate: 1, burst, slots, ms }],
    };
  },
  'slower for good'({ roomy, between, deadline }) {
    const { usual, common } = roomy();
    const ms = Math.round(Math.min(usual.shape === 'heavy' ? 200 : 1_200, usual.ms * between(2, 20)));
    return {
      ...common,
      healthy: true,
      deadlineMs: Math.max(2_000, deadline(ms, usual.shape)),
      phases: [warm(usual), { s: 30, ms }],
    };
  },
  'flash crowd'({ roomy, whole }) {
    const { usual, common } = roomy();
    return {
      ...common,
      healthy: true,
      phases: [warm({ ...usual, rate: whole(5, 60) }), { s: 10, rate: whole(500, 2_500) }],
    };
  },
  'further away'({ roomy, whole }) {
    const [{ usual, common }, awayMs] = [roomy(), whole(50, 800)];
    const deadlineMs = common.deadlineMs + 8 * awayMs;
    return { ...common, healthy: true, deadlineMs, phases: [warm(usual), { s: 30, awayMs }] };
  },
  'a crowd of slow calls'({ roomy, whole, between }) {
    const { usual, common } = roomy();
    const crowd = { s: 15, rate: whole(200, 1_000), ms: Math.round(Math.min(1_000, usual.ms * between(2, 20))) };
    const phases = [warm({ ...usual, shape: 'lognormal', rate: whole(10, 100) }), crowd];
    return { ...common, healthy: true, deadlineMs: Math.max(2_000, 12 * crowd.ms), phases };
  },
  overload: (draw) => surge(draw, draw.between(1.2, 6)),
  thrashing: (draw) => surge(draw, draw.between(1.5, 4), { thrash: draw.between(0.03, 0.2) }),
  'overloaded from the start'({ limited, between }) {
    const { usual, common, rate } = limited(between(1.5, 4));
    return { ...common, phases: [{ ...usual, s: 30, rate }] };
  },
  'capacity drops'({ limited, between }) {
    const { usual, common } = limited(1);
    const slots = Math.max(2, Math.round((usual.rate * usual.ms) / 1_000 / between(1.5, 4)));
    const processes = Math.max(1, Math.min(common.processes, Math.floor(slots / 1.5)));
    return { ...common, processes, phases: incident(usual, { slots }, { slots: usual.slots }, 15) };
  },
  'quick 503s'(draw) {
    const times = draw.between(1.5, 6);
    const drawn = surge(draw, times);
    drawn.phases[0].backlog = Math.max(2, Math.round(drawn.phases[0].slots * draw.between(0.3, 3)));
    return { ...drawn, maxRequests: times >= 3.5 ? 0.5 : 1.25 };
  },
  quota: (draw) => quota(draw),
  'batch under a quota'({ whole, between, pick }) {
    const quota = whole(20, 400);
    const batch = { s: 1, rate: 1, burst: Math.round(quota * between(3, 15)), ms: whole(10, 200) };
    return { deadlineMs: 30_000, phases: [{ ...batch, quota, retryAfter: pick(true, false) }] };
  },
  down({ roomy, whole }) {
    const { usual, common } = roomy();
    return { ...common, phases: incident(usual, { down: true }, { down: false }, whole(10, 30)) };
  },
  hangs({ roomy, whole }) {
    const { usual, common } = roomy();
    return { ...common, phases: incident(usual, { swallows: 1 }, { swallows: 0 }, whole(20, 40)) };
  },
  'quiet outage'({ between, whole, pick }) {
    const [trouble, cure] = pick([{ swallows: 1 }, { swallows: 0 }], [{ down: true }, { down: false }]);
    const usual = { s: 60, rate: between(1, 5), ms: whole(20, 300) };
    return { deadlineMs: 5_000, phases: [warm(usual), { s: 120, ...trouble }, { s: 60, ...cure }] };
  },
  flapping({ roomy, whole }) {
    const [{ usual, common }, s] = [roomy(60), whole(2, 6)];
    const phases = Array.from({ length: 10 }, (_, index) => ({ s, down: index % 2 === 0 }));
    return { ...common, processes: Math.ceil(common.processes / 4), phases: [warm(usual), ...phases] };
  },
  flaky: (draw) => faulty(draw, { flaky: draw.between(0.02, 0.2) }),
  'broken keys': (draw) =>
    faulty(draw, {
      brokenKeys: draw.between(0.15, 0.8),
      brokenStatus: draw.pick(500, 500, 503, 429, 404),
      retryAfter: draw.pick(true, false),
    }),
  'some hang': (draw) => faulty(draw, { swallows: draw.between(0.01, 0.3) }),
  'overload with faults': (draw) => surge(draw, draw.between(1.5, 4), {}, { flaky: draw.between(0.03, 0.2) }),
  'overload with hangs': (draw) => surge(draw, draw.between(1.5, 4), {}, { swallows: draw.between(0.01, 0.1) }),
  'quota with faults': (draw) => quota(draw, { flaky: draw.between(0.03, 0.15) }),
  'down, then a crowd'({ limited, between }) {
    const { usual, common, rate } = limited(between(1.5, 3));
    const phases = [warm(usual), { s: 15, down: true }, { s: 20, down: false, rate }];
    return { ...common, processes: Math.max(1, Math.min(common.processes, Math.floor(usual.rate / 15))), phases };
  },
};

/** Gives `count` cases by name, the kinds in turn. */
export function randomCases(count, random) {
  const kinds = Object.entries(KINDS);
  const draw = drawing(random);
  return Object.fromEntries(
    Array.from({ length: count }, (_, index) => {
      const [kind, make] = kinds[index % kinds.length];
      return [`${kind} #${index + 1}`, make(draw)];
    }),
  );
}
