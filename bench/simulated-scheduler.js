// A scheduler that runs nothing, and says at once how each job ended. It shows what bulkflow itself costs.
// The job's command is the period of failures: with ["100"], every hundredth job fails its first attempt.
export default function simulatedScheduler() {
  const unreported = new Set();
  const ended = ({ key, slots }) => slots.map((slot) => ({ key, slot, state: 'ended' }));
  const nothing = async () => undefined;
  return {
    name: 'simulated',
    supportsBulk: true,
    prepare: async ({ key }) => key,
    start: async ({ key }) => void unreported.add(key),
    query: async (submissions) => submissions.flatMap(ended),
    glance: async (submissions) =>
      submissions
        .filter(({ key }) => unreported.delete(key))
        .flatMap(({ key, indices }) => ended({ key, slots: [...indices.keys()] })),
    resultOf: async ({ spec }, { job, attempt }) => ({
      exitCode: attempt === 1 && job % Number(spec.command[0]) === 0 ? 1 : 0,
    }),
    cancel: nothing,
    discard: nothing,
  };
}
