const seed = Number(process.env.SEED ?? 1)

/** The settings of a property test: the same cases each time, unless `SEED` or `RUNS` asks for others. */
export const runs = (usual) => ({ seed, numRuns: Number(process.env.RUNS ?? usual) })
