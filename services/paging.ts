import { z } from 'zod'

export const pageQuery = {
  limit: z.int().min(1).max(200).default(50),
  after: z
    .string()
    .regex(/^\d{1,15}$/, 'must be the "next" of the page before')
    .optional(),
}

export const objectQuery = z
  .string()
  .min(1)
  .max(1000)
  .optional()
  .describe("A key's path, a job's ID or another object's name, in full")

/** For a list whose length has a bound, which comes whole unless `limit` is given. */
export const shortListQuery = z.strictObject({ ...pageQuery, limit: z.int().min(1).max(200).optional() })
