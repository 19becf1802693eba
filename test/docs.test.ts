import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { ERROR_STATUS } from '../core/errors.ts'
import { KEYS } from '../core/store/keys.ts'
import { ROUTES } from '../functions/app.ts'
import { DATA_SOURCES, RESOURCES } from '../stacks/catalog.ts'
import { fieldsToChange } from './conformance/fields.ts'
import { casesFor, resourceReference } from './support/resource-reference.ts'

const missingFrom = (page, names) => names.filter((name) => !readFileSync(`docs/${page}`, 'utf8').includes(name))

test('the resource reference matches the schemas', async () => {
  await expect(resourceReference()).toMatchFileSnapshot('../docs/resources.md')
})

test('every type has a case, and between them they change every input of a resource', () => {
  expect([...RESOURCES, ...DATA_SOURCES].filter((kind) => casesFor(kind).length === 0).map(({ type }) => type)).toEqual(
    [],
  )
  for (const resource of RESOURCES) {
    const changed = casesFor(resource).flatMap(({ leaves = [] }) => fieldsToChange(resource, leaves))
    expect(changed.sort()).toEqual(fieldsToChange(resource, []).sort())
  }
})

test('every error code and route is documented', () => {
  const codes = Object.keys(ERROR_STATUS).map((code) => `\`${code}\``)
  const routes = ROUTES.map(({ method, path }) => `\`${method.toUpperCase()} ${path}\``)
  expect(missingFrom('api.md', [...codes, ...routes])).toEqual([])
})

test('every Redis key is documented', () => {
  const names = Object.values(KEYS).map((key) => (typeof key === 'string' ? key : key('')).replace('stackhand:', '`'))
  expect(missingFrom('storage.md', names)).toEqual([])
})
