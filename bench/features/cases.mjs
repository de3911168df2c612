// A case makes `calls` calls, `width` at a time, and each counts as `items`. A contestant gives the function to call.
// It imports what it needs by itself, so that no process loads or compiles another's code.
import { exporters } from './exporters.mjs';
import { grpc } from './grpc.mjs';
import { http } from './http.mjs';
import { methods } from './methods.mjs';
import { policies } from './policies.mjs';

export const GROUPS = {
  'HTTP clients': http,
  'Single jobs': policies,
  gRPC: grpc,
  'Decorators and workers': methods,
  Exporters: exporters,
};
