// Each case is a scenario as the simulator reads it, so that one description drives the sockets and the prediction.
import { cockatiel, opossum, seawall, unprotected } from './contestants.mjs';

const healthy = { latencyMs: { median: 20, p99: 80 } };
const traffic = { ratePerSecond: 50, deadlineMs: 1_000 };
const asAdvised = { 'no protection': unprotected(), cockatiel: cockatiel(), opossum: opossum(), seawall: seawall() };

/** The runs leave time for the longest break of any contestant, opossum's 30 s. */
export const CASES = {
  hang: {
    title: 'The dependency hangs from 5 s to 20 s, and then answers all that it was sent',
    scenario: {
      durationMs: 50_000,
      traffic,
      dependency: healthy,
      incidents: [{ fromMs: 5_000, toMs: 20_000, latencyMs: Infinity }],
    },
    contestants: { ...asAdvised, 'seawall, tuned': seawall({ timeoutMs: 2_000 }) },
  },
  down: {
    title: 'The dependency answers 503 from 5 s to 20 s',
    scenario: {
      durationMs: 45_000,
      traffic: { ...traffic, ratePerSecond: 200 },
      dependency: healthy,
      incidents: [{ fromMs: 5_000, toMs: 20_000, failureRate: 1 }],
    },
    contestants: asAdvised,
    mustPredict: true,
    maxSentInIncident: 1.2,
  },
  overload: {
    title: 'The dependency can serve about 40 a second and queues the rest; calls rise to 80 a second from 5 s to 25 s',
    scenario: {
      durationMs: 50_000,
      traffic: { ...traffic, ratePerSecond: 20 },
      dependency: { capacity: 4, latencyMs: { median: 95, p99: 190 } },
      incidents: [{ fromMs: 5_000, toMs: 25_000, ratePerSecond: 80 }],
    },
    contestants: { ...asAdvised, 'cockatiel, tuned': cockatiel({ bulkhead: [12, 4] }) },
    mustPredict: true,
    minTimesPeers: 2,
  },
  endpoint: {
    title: 'One of two endpoints dies at 5 s and resets every connection; recovery counts from then',
    scenario: { durationMs: 20_000, traffic, dependency: healthy, incidents: [{ fromMs: 5_000, toMs: 5_000 }] },
    contestants: asAdvised,
    secondEndpointDiesAtMs: 5_000,
  },
  tail: {
    title: 'Half of the requests take under 15 ms, and one in a hundred over 500 ms',
    scenario: {
      durationMs: 25_000,
      traffic: { ...traffic, deadlineMs: 250 },
      dependency: { latencyMs: { median: 15, p99: 500 } },
    },
    contestants: {
      ...asAdvised,
      // It has no hedge, so it retries early. Five such timeouts in a row are no outage, so it breaks on a rate.
      'cockatiel, tuned': cockatiel({ timeoutMs: 100, sampling: { threshold: 0.5, duration: 30_000 } }),
      'seawall, tuned': seawall({ hedge: { delayMs: 100 } }),
    },
    // A hedge adds load to a healthy dependency, so no default has one.
    needsTuning: true,
  },
  wide: {
    title: 'The dependency is healthy and takes 500 ms, so about 200 calls are under way at once',
    scenario: {
      durationMs: 15_000,
      traffic: { ratePerSecond: 400, deadlineMs: 3_000 },
      dependency: { latencyMs: 500 },
    },
    contestants: asAdvised,
  },
  burst: {
    title: 'All calls come at once to a healthy dependency, whose 50 workers need about 6 s for them',
    scenario: {
      durationMs: 10,
      traffic: { ratePerSecond: 300_000, deadlineMs: 15_000 },
      dependency: { capacity: 50, latencyMs: { median: 95, p99: 190 } },
    },
    contestants: asAdvised,
    isBurst: true,
  },
};
