import { z } from 'zod'
import type { Caller } from '../../services/access/caller.ts'

export interface ToolCall extends Caller {
  /** Fires when the client has gone. */
  signal: AbortSignal
}

export interface Answer {
  text: string
  isError?: boolean
}

export interface Tool<Input = unknown> {
  description: string
  inputSchema: z.ZodType<Input>
  /** Clients ask their user before they call a tool that is not read-only. */
  annotations: { readOnlyHint: boolean }
  run(call: ToolCall, input: Input): Promise<Answer>
}

function toolThat(annotations: Tool['annotations']) {
  return <Fields extends z.ZodRawShape>(
    description: string,
    fields: Fields,
    run: Tool<z.output<z.ZodObject<Fields>>>['run'],
  ): Tool => ({ description, inputSchema: z.strictObject(fields), annotations, run })
}

export const readingTool = toolThat({ readOnlyHint: true })
export const changingTool = toolThat({ readOnlyHint: false })

export const stack = z.string().describe("The stack's name")
export const requestId = z.string().describe("The request's ID, such as req_…")
export const from = z.int().min(1).default(1).describe('The line to start at, to read on in a long answer')

/** Most clients give up on a call after a minute. */
export const USUAL_WAIT_S = 45
