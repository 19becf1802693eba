import { expect, test } from 'vitest'
import { CallSlots, MOST_CALLS } from '../../workers/outbox/call-slots.ts'
import { listen } from '../support/listeners.ts'
import { startStackhand } from '../support/stackhand.ts'

test.each([
  ['/hooks/slow/build/N', '/hooks/healthy'],
  ['/hooks/slow/build/N', '/hooks/slow/other'],
  ['/hooks/a/b/c/slow/N', '/hooks/a/b/c/healthy'],
  ['/hooks/build/N', '/hooks/build/healthy'],
  ['/hooks/slow/build/N', '/hooks/slow/build'],
  ['/hooks/ci/team/slow-N', '/hooks/ci/team/healthy'],
  ['/hooks/a/b/c/d/e/f/g/h/i/j/k/slow/N', '/hooks/a/b/c/d/e/f/g/h/i/j/k/healthy'],
  ['/hooks/build-N', '/hooks/healthy'],
  ['/hooks/N/slow', '/hooks/healthy/1'],
  ['/hooks/slow?build=N', '/hooks/slow/other'],
  ['/hooks/one?to=slow', '/hooks/one?to=healthy'],
])('200 open calls to %s leave a slot for %s', (slow, healthy) => {
  for (const entry of ['https://ci.example', 'https://ci.example/hooks/']) {
    const slots = new CallSlots()
    const take = (path) => slots.take(entry, `https://ci.example${path}`)
    for (let count = 0; count < 200; count++) take(slow.replace('N', count))
    expect(take(healthy)).toBeDefined()
  }
})

test('two receivers side by side that hang on any number of URLs leave a slot at each step of their paths', () => {
  const slots = new CallSlots()
  const take = (path) => slots.take('https://ci.example', `https://ci.example${path}`)
  for (const slow of ['/a/b/c/slow', '/a/b/c/stuck']) for (let n = 0; n < 2000; n++) take(`${slow}/${n}`)
  for (const healthy of ['/a/b/c/ok', '/a/b/ok', '/a/ok', '/ok']) expect(take(healthy), healthy).toBeDefined()
})

test('open calls are bounded, and a slot that is freed can be taken again', () => {
  const slots = new CallSlots()
  const takeAll = (path) =>
    Array.from({ length: 2000 }, (_, n) => slots.take('https://a.example/', `https://a.example${path(n)}`) ?? []).flat()
  for (const [path, most] of [
    [() => '/one', MOST_CALLS.url],
    [(n) => `/one?${n}`, MOST_CALLS.path],
    [(n) => `/slow/${n}`, MOST_CALLS.entry - 64],
    [(n) => `/${n}`, MOST_CALLS.entry],
  ]) {
    const taken = takeAll(path)
    expect(taken).toHaveLength(most)
    for (const free of taken) free()
  }
})

test('a call that waits for a slot gets the next that is freed, or else none', async () => {
  const slots = new CallSlots()
  const take = (ms) => slots.takeWithin('https://a.example/', 'https://a.example/one', ms)
  const [free] = await Promise.all(Array.from({ length: MOST_CALLS.url }, () => take(0)))
  const [first, second] = [take(60_000), take(1)]
  free()
  expect(await Promise.all([first, second])).toEqual([expect.any(Function), undefined])
})

test('a callback arrives while 200 to other paths of its host hang, and those arrive in the end', async () => {
  const [hanging, arrived] = [[], new Set()]
  let isHanging = true
  const origin = await listen(({ url }, _body, response) => {
    arrived.add(url)
    if (isHanging && url.includes('/slow/')) hanging.push(response)
    else response.writeHead(204).end()
  })
  const app = await startStackhand({ callbacks: { allow: [`${origin}/hooks/`], timeout: '5m' } })
  const send = (path, n) =>
    app.run({ stack: `hanging-${n}`, action: 'plan', resources: {}, callback: { url: origin + path } })
  await Promise.all(Array.from({ length: 200 }, (_, n) => send(`/hooks/slow/build/${n}`, n)))
  await send('/hooks/healthy', 200)
  await expect.poll(() => arrived.has('/hooks/healthy')).toBe(true)
  isHanging = false
  for (const response of hanging) response.writeHead(204).end()
  await expect.poll(() => arrived.size).toBe(201)
})
