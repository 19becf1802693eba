import { z } from 'zod'

/** The name of a namespace or policy, which is also its ID. */
export const nomadName = z
  .string()
  .regex(/^[a-zA-Z0-9-]{1,128}$/, "must be up to 128 letters, digits or '-'")
  .optional()
  .meta({ naming: true, replaces: true, sticky: true })
