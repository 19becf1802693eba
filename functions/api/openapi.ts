import { z } from 'zod'
import { shapeOf } from '../../core/input/shape.ts'
import { errorSchema, recordSchema, stackSchema } from '../../core/model/record.ts'
import { requestSchema } from '../../core/model/request.ts'
import manifest from '../../package.json' with { type: 'json' }
import { BUILT_IN } from '../../stacks/built-in.ts'
import { requestJsonSchema, tidy } from '../../stacks/document/json-schema.ts'
import type { Route } from './route.ts'

const NAMED = new Map<z.ZodType, string>([
  [requestSchema, 'Request'],
  [recordSchema, 'Record'],
  [stackSchema, 'Stack'],
  [errorSchema, 'Error'],
])

const OPEN_ROUTES = {
  '/healthz': 'Says that the process runs',
  '/readyz': 'Says that a request would be accepted now',
  '/openapi.json': 'This document',
}

export function openApiDocument(routes: Route[]): object {
  const paths: Record<string, Record<string, object>> = {}
  for (const route of routes) {
    const path = route.path.replace(/:(\w+)/g, '{$1}')
    paths[path] = { ...paths[path], [route.method]: operation(route) }
  }
  for (const [path, summary] of Object.entries(OPEN_ROUTES)) {
    paths[path] = { get: { summary, security: [], responses: { 200: { description: 'Yes' } } } }
  }
  const metrics = { description: "Prometheus's text format", content: { 'text/plain': { schema: { type: 'string' } } } }
  const summary = 'Gives the metrics, to whoever may read every stack'
  paths['/metrics'] = { get: { operationId: 'getMetrics', summary, responses: { 200: metrics } } }
  const schemas = Object.fromEntries([...NAMED].map(([schema, name]) => [name, tidy(shapeOf(schema))]))
  return {
    openapi: '3.1.0',
    info: { title: 'stackhand', version: manifest.version, license: { name: 'Apache-2.0', identifier: 'Apache-2.0' } },
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      schemas: { ...schemas, Request: requestJsonSchema(BUILT_IN) },
    },
  }
}

function operation(route: Route): object {
  const content = (schema: z.ZodType, ...types: string[]): object => {
    const name = NAMED.get(schema)
    const described = name ? { $ref: `#/components/schemas/${name}` } : tidy(shapeOf(schema))
    return Object.fromEntries(types.map((type) => [type, { schema: described }]))
  }
  const text = { type: 'string' }
  const query = Object.entries(shapeOf(route.query ?? z.object({})).properties ?? {})
  return {
    operationId: route.useCase.operation,
    summary: route.summary,
    description: route.useCase.permission && `Needs the permission \`${route.useCase.permission}\`.`,
    parameters: [
      ...[...route.path.matchAll(/:(\w+)/g)].map(([, name]) => ({ name, in: 'path', required: true, schema: text })),
      ...query.map(([name, shape]) => ({ name, in: 'query', schema: tidy(shape) })),
      ...Object.entries(route.headers ?? {}).map(([name, description]) => ({
        name,
        in: 'header',
        description,
        schema: text,
      })),
    ],
    requestBody: route.body && { required: true, content: content(route.body, 'application/json', 'application/yaml') },
    responses: {
      [route.status ?? 200]: {
        description: route.status ? 'Accepted' : 'Done',
        content: content(route.response, route.streams ? 'text/event-stream' : 'application/json'),
      },
      default: { description: 'An error', content: content(errorSchema, 'application/json') },
    },
  }
}
