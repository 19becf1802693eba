import { z } from 'zod'
import { shapeOf } from '../../core/input/shape.ts'
import { duration } from '../../core/util/duration.ts'
import { flag, listBy, objectName, text } from '../provider/fields.ts'
import { fromWire, toWire, type WireNames } from '../provider/wire.ts'
import type { CatalogCheck } from './catalog-api.ts'

export const check = z
  .strictObject({
    checkId: objectName,
    name: z.string().min(1),
    notes: text,
    status: z
      .enum(['passing', 'warning', 'critical'])
      .optional()
      .describe('Its status at first; later ones are no drift'),
    http: text,
    tcp: text,
    method: z.string().default('GET'),
    headers: listBy('name', z.strictObject({ name: z.string(), values: z.array(z.string()) })),
    tlsSkipVerify: flag,
    interval: duration,
    timeout: duration,
    deregisterCriticalServiceAfter: duration.default('30s'),
  })
  .refine(({ http, tcp }) => !(http && tcp), { path: ['tcp'], message: 'a check has http or tcp, not both' })

export type Check = z.output<typeof check>

const DEFINITION: WireNames = {
  http: 'HTTP',
  tcp: 'TCP',
  method: 'Method',
  tlsSkipVerify: 'TLSSkipVerify',
  interval: 'Interval',
  timeout: 'Timeout',
  deregisterCriticalServiceAfter: 'DeregisterCriticalServiceAfter',
}

export function fromCatalog({ CheckID, Name, Notes, Definition: live = {} }: CatalogCheck, declared?: Check): Check {
  const definition = fromWire<Check>(DEFINITION, shapeOf(check), { Interval: '0s', Timeout: '0s', ...live })
  const headers = Object.entries(live.Header ?? {}).map(([name, values]) => ({ name, values }))
  return { ...definition, checkId: CheckID, name: Name, notes: Notes, status: declared?.status, headers }
}

/** `now` keeps the result that a monitor has reported, unless the declared status has just changed. */
export function toCatalog(declared: Check, serviceId: string, now?: CatalogCheck): CatalogCheck {
  return {
    CheckID: declared.checkId,
    ServiceID: serviceId,
    Name: declared.name,
    Notes: declared.notes,
    Status: now?.Status ?? declared.status ?? 'critical',
    Output: now?.Output ?? '',
    Definition: {
      ...(toWire(DEFINITION, shapeOf(check), declared) as object),
      Header: Object.fromEntries(declared.headers.map(({ name, values }) => [name, values])),
    },
  }
}
