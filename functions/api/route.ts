import { z } from 'zod'
import type { Caller } from '../../services/access/caller.ts'
import type { UseCase } from '../../services/access/guard.ts'
import type { RouteTraits } from '../auth/authenticate.ts'
import type { HttpContext } from '../http/context.ts'

export interface Call extends Caller {
  http: HttpContext
  /** The path's parameter. */
  id: string
  idempotencyKey: string | undefined
}

interface Description<Input> extends RouteTraits {
  summary: string
  query?: z.ZodType<Input>
  headers?: Record<string, string>
  body?: z.ZodType<Input>
  /** The body may be left out, or else is left to `handle` to read. */
  bodyIs?: 'optional' | 'unread'
  status?: 202
  response: z.ZodType
}

/** `handle` gives the answer's body, or a whole response. */
type Handled<Input> = { useCase: UseCase<never>; handle(call: Call, input: Input): Promise<object> }

/** Without `handle`, the use case is called with the path's parameter, if any, and the checked query or body. */
type Direct<Path, Input> = {
  useCase: UseCase<Path extends `${string}:${string}` ? [string, Input] : [Input], object>
  handle?: undefined
}

/** A route that needs a token. The app and the OpenAPI document are both built from these. */
export type Route = { method: 'get' | 'post'; path: string } & Description<unknown> & Handled<unknown>

function routeFor(method: Route['method']) {
  return <Path extends string, Input = undefined>(
    path: Path,
    route: Description<Input> & (Handled<NoInfer<Input>> | Direct<Path, NoInfer<Input>>),
  ): Route => {
    const useCase = route.useCase as UseCase<unknown[], object>
    const direct: Route['handle'] = (call, input) => useCase(call, ...(call.id ? [call.id] : []), input)
    return { ...route, method, path, handle: route.handle ?? direct }
  }
}

export const get = routeFor('get')
export const post = routeFor('post')

export function pageOf(item: z.ZodType): z.ZodType {
  return z.object({ items: z.array(item), next: z.string().nullable().describe('Pass as `after` for the next page') })
}
