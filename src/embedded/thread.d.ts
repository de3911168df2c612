/** `workers/thread.ts` as one ES module. The build writes it. */
export declare const THREAD_SCRIPT: string;
