import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { compare } from '../../integrations/git/history.ts'

/** Commits 0, 1, 2 and so on, where `parents[n]` are those of n. Several may be made in one second. */
function hostOf(parents, { page = 3, perSecond = 1, mostPages = 1000 } = {}) {
  const ancestry = (sha) => {
    const found = new Set([Number(sha)])
    for (const one of found) for (const parent of parents[one]) found.add(parent)
    return [...found].sort((a, b) => b - a).map(String)
  }
  const commitOf = (sha) => ({ sha, parents: parents[sha].map(String), time: Math.floor(sha / perSecond) })
  const host = {
    ancestry,
    pagesRead: 0,
    async *history(sha) {
      const all = parents[sha] ? ancestry(sha).map(commitOf) : []
      for (let at = 0; at < all.length && at < page * mostPages; at += page) {
        host.pagesRead++
        yield all.slice(at, at + page)
      }
    },
  }
  return host
}

const line = (length) => Array.from({ length }, (_, index) => (index === 0 ? [] : [index - 1]))

test('the commits between two are those that a walk of the whole history finds', async () => {
  const graphs = fc
    .array(fc.array(fc.nat(6), { minLength: 1, maxLength: 2 }), { minLength: 1, maxLength: 40, size: 'max' })
    .map((steps) => [[], ...steps.map((back, index) => back.map((step) => Math.max(0, index - step)))])
  const property = fc.asyncProperty(
    graphs,
    fc.nat(),
    fc.nat(),
    fc.integer({ min: 1, max: 5 }),
    async (parents, a, b, perSecond) => {
      const host = hostOf(parents, { perSecond })
      const [from, to] = [a, b].map((index) => String(index % parents.length))
      const [base, head] = [host.ancestry(from), host.ancestry(to)]
      const span = await compare(host, from, to)
      expect(span.isWhole).toBe(true)
      expect(span.commits.map(({ sha }) => sha)).toEqual(head.filter((sha) => !base.includes(sha)).reverse())
      const common = head.filter((sha) => base.includes(sha))
      expect(common.filter((sha) => host.ancestry(sha).includes(span.fork))).toEqual([span.fork])
      const status =
        from === to ? 'identical' : base.includes(to) ? 'behind' : head.includes(from) ? 'ahead' : 'diverged'
      expect(span.status).toBe(status)
    },
  )
  await fc.assert(property, { seed: 1, numRuns: 2000 })
})

test('a long history is not read to its end', async () => {
  const host = hostOf(line(10_000), { page: 100 })
  expect((await compare(host, '9990', '9999')).commits).toHaveLength(9)
  expect(host.pagesRead).toBe(2)
})

test('more commits than a host lists are not whole', async () => {
  const host = hostOf(line(100), { mostPages: 4 })
  expect(await compare(host, '1', '99')).toMatchObject({ isWhole: false })
})

test('there is no span to a commit that is gone, or that shares no history', async () => {
  const host = hostOf([[], [0], [], [2]])
  expect(await compare(host, '1', '3')).toBeUndefined()
  expect(await compare(host, '7', '3')).toBeUndefined()
})
