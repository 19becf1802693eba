import { shapeOf } from '../../core/input/shape.ts'
import { requestSchema } from '../../core/model/request.ts'
import { ANSWERED, RECORDED } from '../../core/util/error-codes.ts'
import { ROUTES } from '../../functions/app.ts'
import { code, table } from './markdown.ts'

const PAGING = ['limit', 'after']

function takes({ query, body }) {
  const fields = (schema) => Object.keys(shapeOf(schema).properties)
  const parameters = query ? fields(query).filter((name) => !PAGING.includes(name)) : []
  if (body === requestSchema) return 'A [request](../guides/documents.md)'
  return body ? code(`{ ${fields(body).join(', ')} }`) : parameters.map(code).join(', ')
}

export function apiBlocks() {
  const rows = ROUTES.map((route) => {
    const { method, path, summary } = route
    const { permission } = route.useCase
    return [code(`${method.toUpperCase()} ${path}`), permission && code(permission), summary, takes(route)]
  })
  return { routes: table(['Route', 'Permission', 'Does', 'Body or query'], rows) }
}

export function errorBlocks() {
  const answered = Object.entries(ANSWERED).map(([name, [status, meaning]]) => [code(name), status, meaning])
  const recorded = Object.entries(RECORDED).map(([name, [, meaning]]) => [code(name), meaning])
  return { answered: table(['Code', 'Status', 'Meaning'], answered), recorded: table(['Code', 'Meaning'], recorded) }
}
