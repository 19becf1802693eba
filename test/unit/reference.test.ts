import { existsSync, globSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { BUILT_IN } from '../../stacks/built-in.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { fieldsToChange } from '../providers/conformance/fields.ts'
import { apiBlocks, errorBlocks } from '../reference/api.ts'
import { cliBlocks } from '../reference/cli.ts'
import { configBlocks, SETTINGS } from '../reference/config.ts'
import { withBlocks } from '../reference/markdown.ts'
import { casesFor, resourceReference } from '../reference/resources.ts'

const missingFrom = (page, names) =>
  names.filter((name) => !readFileSync(`docs/reference/${page}`, 'utf8').includes(name))

test('the resource reference matches the schemas', async () => {
  await expect(resourceReference()).toMatchFileSnapshot('../../docs/reference/resources.md')
})

test('every type has a case, and between them they change every input of a resource', () => {
  expect(
    [...BUILT_IN.resources, ...BUILT_IN.dataSources]
      .filter((kind) => casesFor(kind).length === 0)
      .map(({ type }) => type),
  ).toEqual([])
  for (const resource of BUILT_IN.resources) {
    const changed = casesFor(resource).flatMap(({ leaves = [] }) => fieldsToChange(resource, leaves))
    expect(changed.sort()).toEqual(fieldsToChange(resource, []).sort())
  }
})

test.for([
  ['api.md', apiBlocks],
  ['cli.md', cliBlocks],
  ['config.md', configBlocks],
  ['errors.md', errorBlocks],
])('the tables in %s match the code', async ([page, blocks]) => {
  await expect(withBlocks(readFileSync(`docs/reference/${page}`, 'utf8'), blocks())).toMatchFileSnapshot(
    `../../docs/reference/${page}`,
  )
})

test('every setting has a meaning', () => {
  expect(SETTINGS.filter(({ shape }) => !shape.description).map(({ path }) => path)).toEqual([])
})

test('every link leads to a file, and to a heading in it', () => {
  const pages = globSync(['*.md', 'docs/**/*.md'])
  const anchorOf = ([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-')
  const anchorsIn = (file) => [...readFileSync(file, 'utf8').matchAll(/^#+ (.*)/gm)].map(anchorOf)
  const broken = pages.flatMap((page) =>
    [...readFileSync(page, 'utf8').matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, path, anchor]) => {
      const file = path ? join(dirname(page), path) : page
      return existsSync(file) && (!anchor || anchorsIn(file).includes(anchor)) ? [] : `${page} ${link}`
    }),
  )
  expect(broken).toEqual([])
})

test('every Redis key is documented', () => {
  const names = Object.values(KEYS).map((key) => (typeof key === 'string' ? key : key('')).replace('stackhand:', '`'))
  expect(missingFrom('storage.md', names)).toEqual([])
})
