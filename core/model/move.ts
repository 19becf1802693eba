import { z } from 'zod'
import { NAME, NAME_RULE } from './identity.ts'

export const moveFields = {
  to: z.string().regex(NAME, NAME_RULE).optional().describe('For a move: the stack that takes the resource'),
  as: z.string().min(1).optional().describe("For a move: the resource's name there. By default, the name that it has"),
}

/** Hands one resource of the request's stack to another. */
export interface Move {
  resource: string
  to: string
  as?: string
}
